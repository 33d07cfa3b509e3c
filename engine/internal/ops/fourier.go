package ops

import (
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"

	"edged/engine/internal/tensor"
)

// Both take and give complex numbers along a last axis of two, or take real ones along an axis of one.
func init() {
	define("DFT", 1, 3, discreteFourier, 1, 2)
	define("STFT", 2, 4, shortTimeFourier, 1, 3)
}

func discreteFourier(c *call) value {
	x := c.Inputs[0]
	rank := len(x.Shape)
	c.needRank(x, 2, tensor.MaxRank)
	axis := c.intAttr("axis", 1)
	if c.Opset >= 20 {
		axis = int(c.number(2, -2))
	}
	axis = c.axis(axis, rank)
	c.need(axis < rank-1, "its last axis holds the parts of a number, and cannot be transformed")
	k := Fourier{Inverse: c.flag("inverse"), OneSided: c.flag("onesided")}
	length := x.Shape[axis]
	if k.Inverse && k.OneSided {
		length = 2 * (length - 1)
	}
	k.Length = int(c.number(1, float64(length)))
	order := span(0, rank)
	order[axis], order[rank-2] = order[rank-2], order[axis]
	return c.transpose(c.fourier(k, c.transpose(x, order...)), order...)
}

func shortTimeFourier(c *call) value {
	signal, window := c.Inputs[0], c.Input(2)
	if len(signal.Shape) == 2 { // as PyTorch exports it
		signal = c.reshape(signal, shape{signal.Shape[0], signal.Shape[1], 1})
	}
	c.needRank(signal, 3, 3)
	samples := signal.Shape[1]
	length := samples
	if window != nil {
		length = window.Shape.Count()
	}
	length = int(c.number(3, float64(length)))
	step := int(c.number(1, 0))
	c.need(step > 0 && length > 0 && length <= samples, "it cannot cut %d samples into frames of %d, %d apart", samples, length, step)
	frames := (samples-length)/step + 1
	positions := c.constant(tensor.Int64, shape{frames * length})
	for i := range positions.Int64s() {
		positions.Int64s()[i] = int64(i/length*step + i%length)
	}
	x := c.reshape(c.gather(signal, positions, 1), shape{signal.Shape[0], frames, length, signal.Shape[2]})
	if window != nil {
		x = c.binary(Mul, x, c.reshape(window, shape{length, 1}))
	}
	return c.fourier(Fourier{Length: length, OneSided: c.intAttr("onesided", 1) != 0}, x)
}

// mostFourierWork bounds a transform's length times its largest prime factor, to which its time is proportional.
const mostFourierWork = 1 << 30

func (c *call) fourier(k Fourier, x value) value {
	rank := len(x.Shape)
	parts := x.Shape[rank-1]
	c.need(x.Type.IsFloat() && (parts == 1 || parts == 2), "%s%v holds neither real nor complex numbers", x.Type, x.Shape)
	c.need(k.Length > 0 && k.Length <= tensor.MaxElements, "its length is %d, but must be from 1 to %d", k.Length, tensor.MaxElements)
	c.need(k.Length*largestPrimeFactor(k.Length) <= mostFourierWork,
		"its length, %d, times that number's largest prime factor is beyond the limit of %d: pad it to a power of two", k.Length, mostFourierWork)
	s := slices.Concat(x.Shape[:rank-2], shape{k.Length, 2})
	switch {
	case k.OneSided && k.Inverse:
		s[rank-1] = 1
	case k.OneSided:
		s[rank-2] = k.Length/2 + 1
	}
	return c.emit(k, x.Type, s, x)
}

func largestPrimeFactor(n int) int {
	for factor := 2; factor*factor <= n; {
		if n%factor == 0 {
			n /= factor
		} else {
			factor++
		}
	}
	return n
}

// Fourier transforms [..., samples, parts] along the samples, which it first cuts or pads with zeros to Length.
// A OneSided spectrum leaves out the half that mirrors the other, as a real signal's does.
type Fourier struct {
	Length            int
	Inverse, OneSided bool
}

// Run implements graph.Kernel.
func (k Fourier) Run(in, out []tensor.Tensor) {
	batch, samples, parts := in[0].Shape.Matrices()
	_, results, resultParts := out[0].Shape.Matrices()
	x := widened[float64](in[0])
	fill(out[0], func(y []float64) {
		split(batch.Count(), func(first, end int) {
			transform := fourier.NewCmplxFFT(k.Length)
			line := make([]complex128, k.Length)
			for row := first; row < end; row++ {
				k.load(line, x[row*samples*parts:][:samples*parts], parts)
				scale := 1.0
				if k.Inverse {
					transform.Sequence(line, line)
					scale /= float64(k.Length)
				} else {
					transform.Coefficients(line, line)
				}
				for i, number := range line[:results] {
					at := (row*results + i) * resultParts
					y[at] = scale * real(number)
					if resultParts == 2 {
						y[at+1] = scale * imag(number)
					}
				}
			}
		})
	})
}

func (k Fourier) load(line []complex128, x []float64, parts int) {
	clear(line)
	for i := range min(len(line), len(x)/parts) {
		line[i] = complex(x[i*parts], 0)
		if parts == 2 {
			line[i] = complex(x[2*i], x[2*i+1])
		}
	}
	if k.Inverse && k.OneSided {
		for i := len(line)/2 + 1; i < len(line); i++ {
			mirrored := line[len(line)-i]
			line[i] = complex(real(mirrored), -imag(mirrored))
		}
	}
}
