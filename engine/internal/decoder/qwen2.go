package decoder

// qwen2 is Qwen2 and 2.5: a Llama with biases on its queries, keys and values.
func qwen2(n *network) {
	rotary := n.rotary(n.ropeBase, n.ropeStretch, pairHalves)
	x := n.embed(1)
	for l := range n.layers() {
		q, k, v := l.queriesKeysValues(l.norm(x, "attn_norm"))
		attended := l.attend(l.rotate(q, rotary), l.rotate(k, rotary), v, attention{})
		x = l.add(x, l.linear(attended, "attn_output", n.width))
		x = l.add(x, l.feedForward(l.norm(x, "ffn_norm"), l.silu))
	}
	n.predict(x)
}
