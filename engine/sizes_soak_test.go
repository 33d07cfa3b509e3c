//go:build soak

package engine

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"edged/engine/internal/tensor"
	"edged/internal/testenv"
)

var (
	sizeCount    = flag.Int("sizes", 1000, "how many random sizes TestBenchSizes tries for each model")
	sizeBackend  = flag.String("sizes-backend", "cpu", "where it runs them")
	sizesBusy    = flag.Bool("sizes-busy", false, "use one thread and count its processor time, for a machine that has other work")
	sizesProfile = flag.Bool("sizes-cold", false, "leave out the warm runs, for a profile")
)

func noise(r *rand.Rand, shape ...int) Tensor {
	values := make([]float32, tensor.Shape(shape).Count())
	for i := range values {
		values[i] = 2*r.Float32() - 1
	}
	return floats(shape, values...)
}

// varying lists real models, each with a maker of requests of random sizes.
var varying = []struct {
	name, path string
	request    func(r *rand.Rand) []Tensor
}{
	{"reader", "ocr/models/PP-OCRv6_rec_small.onnx", func(r *rand.Rand) []Tensor {
		return []Tensor{noise(r, 1, 3, 48, 48+r.IntN(1232))}
	}},
	{"finder", "ocr/models/PP-OCRv6_det_small.onnx", func(r *rand.Rand) []Tensor {
		return []Tensor{noise(r, 1, 3, 32*(4+r.IntN(27)), 32*(4+r.IntN(27)))}
	}},
	{"sound", "silero/silero_vad/data/silero_vad_16k_sequence.onnx", func(r *rand.Rand) []Tensor {
		return []Tensor{noise(r, 15+r.IntN(925), 576), noise(r, 1, 1, 128), noise(r, 1, 1, 128)}
	}},
	{"sentences", "models/minilm/model.onnx", func(r *rand.Rand) []Tensor {
		length := 4 + r.IntN(252)
		ones := Tensor{Type: "int64", Shape: []int{1, length}, Data: tensor.AsBytes(slices.Repeat([]int64{1}, length))}
		return []Tensor{ones, ones, ones}
	}},
}

func TestBenchSizes(t *testing.T) {
	if *sizesBusy {
		LimitThreads(1)
		defer LimitThreads(0)
	}
	for _, model := range varying {
		t.Run(model.name, func(t *testing.T) {
			m := open(t, testenv.Tool(t, model.path), *sizeBackend)
			m.LimitMemory(func(bool) int64 { return 1 << 40 }) // as a worker does
			r := rand.New(rand.NewPCG(1, 2))
			var ratios, warmTimes, planning []float64
			var resident []int
			for range *sizeCount {
				inputs := model.request(r)[:len(m.Inputs())]
				first := timeRun(t, m, inputs)
				planning = append(planning, m.Compiling().Seconds())
				warm := first
				if !*sizesProfile {
					warm = timeRun(t, m, inputs)
				}
				ratios = append(ratios, first/warm)
				warmTimes = append(warmTimes, warm)
				resident = append(resident, residentBytes(t)/mib)
			}
			var peaks []int
			for quarter := range slices.Chunk(resident, (len(resident)+3)/4) {
				peaks = append(peaks, slices.Max(quarter))
			}
			fmt.Printf("RESULT %-9s on %s: a new size takes %.2f times a warm run (90th percentile %.2f); median warm run %.1f ms, planning %.2f ms; most MiB resident in each quarter %v\n",
				model.name, m.Backend(), quantile(ratios, 0.5), quantile(ratios, 0.9), 1000*quantile(warmTimes, 0.5), 1000*quantile(planning, 0.5), peaks)
		})
		debug.FreeOSMemory()
	}
}

func timeRun(t *testing.T, m *Model, inputs []Tensor) (seconds float64) {
	began := clock(t)
	mustRun(t, m, inputs)
	return (clock(t) - began).Seconds()
}

func clock(t *testing.T) time.Duration {
	kind := int32(unix.CLOCK_MONOTONIC)
	if *sizesBusy {
		kind = unix.CLOCK_PROCESS_CPUTIME_ID
	}
	var now unix.Timespec
	if err := unix.ClockGettime(kind, &now); err != nil {
		t.Fatal(err)
	}
	return time.Duration(now.Nano())
}

func quantile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)))]
}

func residentBytes(t *testing.T) int {
	var mapped, resident int
	pages, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(pages), &mapped, &resident)
	}
	if err != nil {
		t.Fatal(err)
	}
	return resident * os.Getpagesize()
}
