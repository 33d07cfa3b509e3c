package decoder

// gemma3 normalises what each block adds as well as what it reads, and most layers
// see only a window of positions. GGUF has already added one to each norm's gain.
func gemma3(n *network) {
	const globalEvery, layersIn27B = 6, 62
	var global attention
	if n.layerCount == layersIn27B { // the file does not record this
		global.scale = 1 / sqrt(n.width/n.heads)
	}
	local := attention{scale: global.scale, window: n.integer("attention.sliding_window", 0)}
	globalRotary := n.rotary(n.ropeBase, n.ropeStretch, pairHalves)
	localRotary := n.rotary(n.number("rope.freq_base_swa", 10_000), 1, pairHalves)
	windowed := n.windowedLayers(globalEvery)

	x := n.embed(sqrt(n.width))
	for l := range n.layers() {
		kind, rotary := global, globalRotary
		if windowed[l.index] && local.window > 0 {
			kind, rotary = local, localRotary
		}
		q, k, v := l.queriesKeysValues(l.norm(x, "attn_norm"))
		q = l.normHeads(q, "attn_q_norm")
		k = l.normHeads(k, "attn_k_norm")
		attended := l.attend(l.rotate(q, rotary), l.rotate(k, rotary), v, kind)
		x = l.add(x, l.norm(l.linear(attended, "attn_output", n.width), "post_attention_norm"))
		hidden := l.feedForward(l.norm(x, "ffn_norm"), l.geluTanh)
		x = l.add(x, l.norm(hidden, "post_ffw_norm"))
	}
	n.predict(x)
}

// windowedLayers says which layers see only a window. A file gives a flag for each layer,
// or a period whose last layer sees everything. A period of zero has no such layer.
func (w *weights) windowedLayers(defaultPeriod int) []bool {
	const key = "attention.sliding_window_pattern"
	if flags, ok := w.setting(key).([]bool); ok && len(flags) == w.layerCount {
		return flags
	}
	period := w.integer(key, defaultPeriod)
	windowed := make([]bool, w.layerCount)
	for i := range windowed {
		windowed[i] = period == 0 || i%period < period-1
	}
	return windowed
}
