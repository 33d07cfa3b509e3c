package quant_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/kernel/guard"
	"edged/engine/internal/ops"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

func TestFormatsMeanWhatTheGGUFPackageSays(t *testing.T) {
	file, err := gguf.Open("testdata/formats.gguf") // from bench/llm_fixtures.py
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, format := range quant.Formats {
		m, want := file.Tensors[format.String()], tensor.View[float32](file.Tensors[format.String()+".values"].Data)
		if m.Format != format || len(want) != 512 || !slices.Equal(m.Floats(), want) {
			t.Errorf("%v decodes to %v, want %v", format, m.Floats()[:8], want[:8])
		}
	}
}

func normal(random *rand.Rand, count int) []float32 {
	x := make([]float32, count)
	for i := range x {
		x[i] = float32(random.NormFloat64())
	}
	return x
}

func TestProducts(t *testing.T) {
	quant.EachSet(t, func(t *testing.T, rounds bool) {
		random := rand.New(rand.NewPCG(1, 1))
		for _, format := range quant.Formats {
			for i, blocks := range []int{1, 1, 2, 3, 3, 8, 8, 56, 56} {
				const rows = 9
				atStart := i%2 == 1
				m := decodertest.Matrix(random, format, rows, blocks*format.BlockWeights())
				x, data := quant.Guarded(t, normal(random, m.Columns), atStart), quant.Guarded(t, m.Data, atStart)
				if len(x) > 64 {
					clear(x[32:64])
				}
				in := quant.GuardedInput(t, len(x), atStart)
				if in.Set(x, !format.IsFloat()); !format.IsFloat() {
					if distance := decodertest.Distance(in.Rounded(), x); !(distance < 0.01) {
						t.Fatalf("rounding the input moved it by %.2g", distance)
					} else if rounds {
						x = in.Rounded()
					}
				}
				got, want := guard.Slice[float32](t, rows, atStart), make([]float32, rows)
				for i, w := range m.Floats() {
					want[i/m.Columns] += w * x[i%m.Columns]
				}
				if format.Multiply(got, data, &in); !(decodertest.Distance(got, want) < 2e-5) {
					t.Errorf("%v in rows of %d blocks gives %v, want %v", format, blocks, got, want)
				}
			}
		}
	})
}

func TestCacheLines(t *testing.T) {
	quant.EachSet(t, func(t *testing.T, fast bool) {
		const count, width = 5, 96
		if quant.HasLineRoutines(width) != fast || quant.HasLineRoutines(40) {
			t.Fatal("the routines are offered for the wrong widths")
		}
		random := rand.New(rand.NewPCG(1, 1))
		for i := 0; fast && i < 4; i++ {
			c, atStart := &ops.Cache{Slots: 1, Context: count, Heads: 1, Width: width, Int8: i%2 == 1}, i >= 2
			c.Host = tensor.Alloc(c.Bytes())
			query, weights, line := normal(random, width), normal(random, count), make([]float32, width)
			wantScores, wantBlend := make([]float32, count), make([]float32, width)
			for at := range count {
				c.Store(at, normal(random, width))
				c.Load(line, at)
				for j, v := range line {
					wantScores[at], wantBlend[j] = wantScores[at]+v*query[j], wantBlend[j]+v*weights[at]
				}
			}
			scores, blend := guard.Slice[float32](t, count, atStart), guard.Slice[float32](t, width, atStart)
			lines := c.Lines(0)
			if c.Int8 {
				lines.Data, lines.Scales = quant.Guarded(t, lines.Data[:count*width], atStart), quant.Guarded(t, lines.Scales[:count*width/32], atStart)
			} else {
				lines.Data = quant.Guarded(t, lines.Data[:2*count*width], atStart)
			}
			lines.Score(scores, quant.Guarded(t, query, atStart))
			lines.Blend(blend, quant.Guarded(t, weights, atStart))
			if !(decodertest.Distance(scores, wantScores)+decodertest.Distance(blend, wantBlend) < 1e-5) {
				t.Errorf("int8 %v: got %v and %v, want %v and %v", c.Int8, scores, blend[:4], wantScores, wantBlend[:4])
			}
		}
	})
}
