package quant_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/quant"
)

// BenchmarkProducts times weights that stay in the cache, and weights that come from memory.
// It reports the quickest tenth of many short runs, which other work on the machine hardly changes.
func BenchmarkProducts(b *testing.B) {
	const rows, strip = 256, 32
	random := rand.New(rand.NewPCG(1, 1))
	for _, format := range quant.Formats {
		columns := 576
		if format.BlockWeights() > strip {
			columns = 2048
		}
		m, out := decodertest.Matrix(random, format, rows, columns), make([]float32, strip)
		var in quant.Input
		in.Set(normal(random, columns), !format.IsFloat())
		for _, mebibytes := range []int{0, 128} {
			b.Run(fmt.Sprintf("%v/%dMiB", format, mebibytes), func(b *testing.B) {
				copies := mebibytes<<20/len(m.Data) + 1
				data := slices.Repeat(m.Data, copies)
				var times []time.Duration
				for b.Loop() {
					weights, start := data[len(times)%copies*len(m.Data):], time.Now()
					for row := 0; row < rows; row += strip {
						format.Multiply(out, weights[row*m.RowBytes():], &in)
					}
					times = append(times, time.Since(start))
				}
				slices.Sort(times)
				quick := float64(times[len(times)/10])
				b.ReportMetric(quick, "ns/op")
				b.ReportMetric(float64(len(m.Data))/quick, "GB/s")
				b.ReportMetric(float64(rows*columns)/quick, "weights/ns")
			})
		}
	}
}
