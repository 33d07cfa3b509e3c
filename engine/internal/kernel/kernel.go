// Package kernel holds the CPU's assembly routines. The program in gen describes each once, and
// writes it for AVX2, AVX-512 and NEON.
//
// They check nothing, and read and write whole vectors: the caller pads its rows. Pitches, steps and offsets
// are in bytes, and counts are at least one. Arguments pass by value, so a call allocates nothing.
package kernel

import "unsafe"

//go:generate go run ./gen

// Set is the routines for one instruction set.
type Set struct {
	Name  string
	Lanes int // float32s in a vector
	// WordsPerFetch is the depth that a product covers between two prefetches.
	WordsPerFetch int
	// ByteOffset is what the integer product wants added to the int8s of its A: 128 if it takes them unsigned.
	ByteOffset int
	// ByteSize is the room that each int8 takes, in tensors and weights alike. AVX2 keeps them as int16s,
	// because its only product of bytes saturates.
	ByteSize int

	// Products of floats and of bytes, by the tile's vectors and then its rows, each less one. Not every processor has the latter.
	Multiply, MultiplyBytes [][]func(Product)

	Depthwise, DepthwiseBytes, Blend, Largest, LargestBytes func(Window)
	// DepthwiseRows are for windows whose whole width lies within the input. Each of their taps is the first of a row.
	DepthwiseRows map[RowShape]func(Window)

	// F(2×2, 3×3) and F(4×4, 3×3).
	Into2, OutOf2, Into4, OutOf4 func(Transform)
	// F(2×2, 3×3) from int16s and to int32s, with no clamp, where ByteSize is 2.
	IntoBytes, OutOfBytes func(Transform)

	Softmax, Norm func(Rows)

	// Of In and Other.
	Add, Sub, Mul, Div, Max, Min, Leak func(Map)
	// LeakByChannel is Leak with its slopes in Scale. AddToRows adds to each row of int32s the one vector that Other has for it.
	LeakByChannel, AddToRows func(Map)
	// Of In, with A, B and C as in ops.Activation.
	Clamp, Affine, Divide, Quantize, LeakyRelu, HardSwish, Sqrt, Abs, Exp, Sigmoid, SiLU, Tanh, Gelu, GeluTanh func(Map)
	// ToBytes stores clamp(round(In/A), B, C) + Zero, and FromBytes gives (In + B) * A.
	ToBytes, FromBytes func(Map)
	// Rescale gives In*Scale + Bias for int32s. Requantize stores q + Zero, where q is that rounded and
	// clamped to between B and C. RequantizeSum stores clamp(round(q*A + Other*D + E), F, G) + Zero.
	Rescale, Requantize, RequantizeSum func(Map)
}

// Best returns the widest set that this processor runs, or nil.
func Best() *Set {
	if sets := Supported(); len(sets) > 0 {
		return sets[0]
	}
	return nil
}

// Product computes C = clamp(Start + A·B + Residual) for Tiles tiles, each below the last.
// A word is a float, or as many int8s as fit in four bytes. A product of bytes gives int32s, has no clamp, and only fetches the residual into the cache.
//
// A row of A begins at its offset in Rows, and is in runs of Depth words, each at one of the Jumps from there.
// A convolution therefore reads its input where it lies.
type Product struct {
	A, Rows, Jumps, LastJump unsafe.Pointer // the tables hold uint32s
	B, C, Start, Residual    unsafe.Pointer // Residual may be nil
	Ahead                    uintptr        // is fetched into the cache meanwhile, for the next call

	Tiles, Depth                              int
	BPitch, CPitch, StartPitch, ResidualPitch int
	AheadStep                                 int
	Low, High                                 float32
}

// Tap is one position under a window. Weight is an offset into Weights for Depthwise, and a float's bits for Blend.
type Tap struct{ Offset, Weight uint32 }

// Window combines the same taps for each of a run of pixels, channel by channel. Count may be zero.
type Window struct {
	In, Out, Taps                           unsafe.Pointer
	Weights, Bias                           unsafe.Pointer // for Depthwise
	Count, Pixels, Vectors, InStep, OutStep int
	InColumn, WeightColumn                  int // from one tap of a row to the next, for DepthwiseRows
	Low, High                               float32
	// A depthwise routine of bytes adds Shift to each that it reads, and Zero to each rounded sum.
	Shift float32
	Zero  int32
}

// RowShape is a window's width and stride, and whether the pixels that it reads and writes are bytes.
type RowShape struct {
	Width, Stride int
	Bytes         bool
}

// Transform takes one tile into Winograd's domain, or out of it. The tile's pixels
// are at Offsets (int64s, row by row) from Pixels, and its terms are Step apart.
type Transform struct {
	Pixels, Offsets, Terms unsafe.Pointer
	Scratch                unsafe.Pointer // a vector for each term
	Bias                   unsafe.Pointer // with Low and High, only on the way out
	Step, Vectors          int
	Ahead                  int // from Pixels to the next tile, which is fetched meanwhile
	Low, High              float32
}

// Rows normalises rows of Whole vectors and one more, of which the lanes set in Keep count.
type Rows struct {
	In, Out, Keep                   unsafe.Pointer
	Scale, Shift                    unsafe.Pointer // for Norm
	Count, Whole, InPitch, OutPitch int
	// Share is one over a row's length.
	Share, Epsilon float32
	// MeanMask has every bit set to take the mean away, and none to leave it in.
	MeanMask uint32
}

// Map applies a function to each element of some rows. Out may be In.
type Map struct {
	In, Other, Out                unsafe.Pointer
	Scale, Bias                   unsafe.Pointer // one row, for all
	Rows, Vectors                 int
	InPitch, OtherPitch, OutPitch int
	A, B, C, D, E, F, G           float32
	Zero                          int32
}
