package decoder

// llama is Llama 2 and 3, SmolLM2 and their kin. GGUF orders its query and key rows so that neighbours rotate together.
func llama(n *network) {
	rotary := n.rotary(n.ropeBase, n.ropeStretch, pairNeighbours)
	x := n.embed(1)
	for l := range n.layers() {
		q, k, v := l.queriesKeysValues(l.norm(x, "attn_norm"))
		attended := l.attend(l.rotate(q, rotary), l.rotate(k, rotary), v, attention{})
		x = l.add(x, l.linear(attended, "attn_output", n.width))
		x = l.add(x, l.feedForward(l.norm(x, "ffn_norm"), l.silu))
	}
	n.predict(x)
}
