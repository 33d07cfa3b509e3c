package decoder

import "edged/engine/internal/ops"

// qwen3 normalises each head of its queries and keys.
func qwen3(n *network) {
	rotary := n.rotary(n.ropeBase, n.ropeStretch, pairHalves)
	x := n.embed(1)
	for l := range n.layers() {
		attended := l.attend(l.norm(x, "attn_norm"), attention{rotary: rotary, normHeads: true})
		x = l.addProjected(x, attended, "attn_output")
		x = l.addProjected(x, l.gated(l.norm(x, "ffn_norm"), ops.SiLUGate), "ffn_down")
	}
	n.predict(x)
}
