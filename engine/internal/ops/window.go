package ops

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Sweep is how a window moves along one axis.
type Sweep struct {
	In, Out             int
	Size                int
	Stride, Dilation    int
	PadBefore, PadAfter int
}

// At returns the input position under one tap of the window for an output
// position. Padding lies outside [0, In).
func (s Sweep) At(out, tap int) int { return out*s.Stride + tap*s.Dilation - s.PadBefore }

// Window slides over height and width. An axis that a tensor lacks has size one.
type Window struct{ Y, X Sweep }

// PointWindow covers a tensor that has only batch and channel axes.
func PointWindow() Window {
	point := Sweep{In: 1, Out: 1, Size: 1, Stride: 1, Dilation: 1}
	return Window{point, point}
}

// Taps returns the number of positions in the window.
func (w Window) Taps() int { return w.Y.Size * w.X.Size }

const maxWindowSetting = 1 << 16

// windowOf reads the attributes that Conv and the pools share, and returns the output's spatial sizes too.
func windowOf(n *graph.Node, sizes []int) (Window, tensor.Shape, error) {
	input := n.Inputs[0].Shape
	rank := len(input) - 2
	if rank < 1 {
		return Window{}, nil, fmt.Errorf("its input %v needs batch, channel and spatial axes", input)
	}
	if rank > 2 {
		return Window{}, nil, graph.Unsupportedf("%s in %d dimensions", n.Op, rank)
	}
	strides := graph.Attr(n, "strides", slices.Repeat([]int{1}, rank))
	dilations := graph.Attr(n, "dilations", slices.Repeat([]int{1}, rank))
	pads := graph.Attr(n, "pads", make([]int, 2*rank))
	if len(sizes) != rank || len(strides) != rank || len(dilations) != rank || len(pads) != 2*rank {
		return Window{}, nil, fmt.Errorf("its kernel_shape, strides, dilations or pads do not fit the input %v", input)
	}
	positive := slices.Concat(sizes, strides, dilations)
	if slices.Min(positive) < 1 || slices.Min(pads) < 0 || max(slices.Max(positive), slices.Max(pads)) > maxWindowSetting {
		return Window{}, nil, fmt.Errorf("its kernel_shape, strides, dilations or pads are not between 1 (0 for pads) and %d", maxWindowSetting)
	}

	w := PointWindow()
	var out tensor.Shape
	for axis, s := range []*Sweep{&w.Y, &w.X}[2-rank:] {
		*s = Sweep{In: input[2+axis], Size: sizes[axis], Stride: strides[axis], Dilation: dilations[axis],
			PadBefore: pads[axis], PadAfter: pads[rank+axis]}
		if err := s.fit(graph.Attr(n, "auto_pad", "NOTSET"), graph.Attr(n, "ceil_mode", 0) != 0); err != nil {
			return Window{}, nil, err
		}
		out = append(out, s.Out)
	}
	return w, out, nil
}

// fit settles the padding and the output size.
func (s *Sweep) fit(autoPad string, roundUp bool) error {
	reach := (s.Size-1)*s.Dilation + 1
	switch autoPad {
	case "NOTSET", "":
	case "VALID":
		s.PadBefore, s.PadAfter = 0, 0
	case "SAME_UPPER", "SAME_LOWER":
		steps := (s.In + s.Stride - 1) / s.Stride
		total := max(0, (steps-1)*s.Stride+reach-s.In)
		s.PadBefore, s.PadAfter = total/2, total-total/2
		if autoPad == "SAME_LOWER" {
			s.PadBefore, s.PadAfter = s.PadAfter, s.PadBefore
		}
	default:
		return fmt.Errorf("auto_pad %q does not exist", autoPad)
	}
	room := s.In + s.PadBefore + s.PadAfter - reach
	if roundUp {
		room += s.Stride - 1
	}
	if room < 0 || s.In == 0 {
		return fmt.Errorf("its window of %d does not fit an input of size %d", reach, s.In)
	}
	s.Out = room/s.Stride + 1
	if roundUp && s.At(s.Out-1, 0) >= s.In {
		s.Out-- // no window may start beyond the input
	}
	return nil
}
