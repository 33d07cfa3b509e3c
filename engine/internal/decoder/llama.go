package decoder

import "edged/engine/internal/ops"

// llama is Llama 2 and 3, SmolLM2 and their kin. GGUF orders its query and key rows so that neighbours rotate together.
func llama(n *network) {
	rotary := n.rotary(n.ropeBase, n.ropeStretch, pairNeighbours)
	x := n.embed(1)
	for l := range n.layers() {
		attended := l.attend(l.norm(x, "attn_norm"), attention{rotary: rotary})
		x = l.addProjected(x, attended, "attn_output")
		x = l.addProjected(x, l.gated(l.norm(x, "ffn_norm"), ops.SiLUGate), "ffn_down")
	}
	n.predict(x)
}
