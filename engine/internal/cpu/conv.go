package cpu

import (
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

func (b *builder) conv(n *graph.Node, k ops.Conv) bool {
	const mostPadding = 64 // times the input and output, beyond which the reference needs far less memory
	x, weights := n.Inputs[ops.ConvInput], n.Inputs[ops.ConvWeights]
	padded := paddedShape(&k, x.Shape)
	if !graph.AllConstant([]value{weights, n.Input(ops.ConvBias)}) ||
		padded.Check() != nil || padded.Count() > mostPadding*(x.Shape.Count()+n.Outputs[0].Shape.Count()) {
		return false
	}
	if !b.transposedConv(n, k) && !b.depthwise(n, k) && !b.convOfBytes(n, k) && !b.winograd(n, k) {
		b.directConv(n, k)
	}
	return true
}

// filters are a convolution's weights, divided into panels of output channels.
type filters struct {
	weights                         []float32
	taps, groupInputs, groupOutputs int
	panels                          []panel
	// A panel reads span input channels from its start on. Where it covers several groups, the rest of its weights are zeros.
	span   int
	starts []int
}

func (b *builder) filters(weights value, groups int) *filters {
	channels := weights.Shape[0]
	f := &filters{weights: weights.Floats(), taps: weights.Shape[2:].Count(), groupInputs: weights.Shape[1], groupOutputs: channels / groups}
	switch {
	case groups == 1 || f.groupOutputs%b.lanes == 0:
		for group := range groups {
			for _, p := range b.panels(f.groupOutputs) {
				f.panels = append(f.panels, panel{group*f.groupOutputs + p.first, p.vectors})
			}
		}
	default:
		for first := 0; first < channels; first += b.lanes {
			f.panels = append(f.panels, panel{first, 1})
		}
	}
	for _, p := range f.panels {
		last := min(p.first+p.vectors*b.lanes, channels) - 1
		f.span = max(f.span, (last/f.groupOutputs-p.first/f.groupOutputs+1)*f.groupInputs)
	}
	for _, p := range f.panels {
		f.starts = append(f.starts, min(p.first/f.groupOutputs*f.groupInputs, groups*f.groupInputs-f.span))
	}
	return f
}

// packFilters lays each panel out word by word of depth, and within that channel by channel.
func packFilters[T float32 | int8 | int16](to []T, f *filters, terms []term, lanes int, convert func(channel int, filter []float32, into []T) []T) {
	perWord, length := 4/int(unsafe.Sizeof(T(0))), f.groupInputs*f.taps
	workers.Do(len(f.panels), func(_, i int) {
		p, width := f.panels[i], f.panels[i].vectors*lanes
		panel, spare := to[p.first*len(terms):][:width*len(terms)], make([]T, length)
		for column := range min(width, len(f.weights)/length-p.first) {
			channel := p.first + column
			filter := convert(channel, f.weights[channel*length:][:length], spare)
			shift := f.starts[i] - channel/f.groupOutputs*f.groupInputs
			for at, t := range terms {
				if input := int(t.channel) + shift; t.tap >= 0 && input >= 0 && input < f.groupInputs {
					panel[(at/perWord*width+column)*perWord+at%perWord] = filter[input*f.taps+int(t.tap)]
				}
			}
		}
	})
}

func (b *builder) directConv(n *graph.Node, k ops.Conv) {
	weights, v := n.Inputs[ops.ConvWeights], n.Outputs[0]
	f, axis := b.filters(weights, k.Groups), k.ChannelAxis(v.Shape)
	in := b.patches(b.floats(n.Inputs[ops.ConvInput]), &k, f.span)
	p, columns := b.product(b.kernels.Multiply, in.rows, in.jumps, in.depth), ceilDiv(v.Shape[axis], b.lanes)*b.lanes
	packed := b.pack(weights, 4*columns*p.words, func(to []byte) {
		packFilters(tensor.View[float32](to), f, in.terms, b.lanes, func(_ int, filter, _ []float32) []float32 { return filter })
	}, "floats", k.Groups, in.format())
	bias := channelList(n.Input(ops.ConvBias), v.Shape[axis], 0)

	then, addsFirst := k.Then, len(k.Then) > 0 && k.Then[0].Kind == ops.Residual
	if addsFirst {
		then = then[1:]
	}
	low, high, then := takeClamp(then)
	out := b.target(v, n.Input(ops.ConvResidual), axis, then)

	x, panels, starts := in.x, f.panels, f.starts
	t := p.tile(4*x.shape.Count(), len(weights.Data), panels)
	b.loop(t.blocks*t.panels, t.rows*p.words*columns/b.lanes, func(_, item int) {
		row, rows, i := t.item(item)
		first, vectors := panels[i].first, panels[i].vectors
		area := out.area(row, rows, first, vectors)
		c := kernel.Product{A: x.at(4 * starts[i]), B: unsafe.Add(packed, 4*first*p.words), C: area.Out, CPitch: area.OutPitch,
			Start: pointer(bias[first:]), Low: low, High: high}
		if addsFirst {
			c.Residual, c.ResidualPitch = area.Other, area.OtherPitch
		}
		p.run(&c, row, rows, vectors)
		out.then.apply(area)
	}, x, out.y, out.residual)
}
