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

	"edged/engine/internal/enginetest"
)

var (
	sizeCount   = flag.Int("sizes", 1000, "how many random sizes TestBenchSizes tries for each model")
	sizeBackend = flag.String("sizes-backend", "cpu", "where it runs them")
	sizesBusy   = flag.Bool("sizes-busy", false, "use one thread and count its processor time, for a machine that has other work")
	sizeShare   = flag.Float64("sizes-share", 1, "how much of each range of sizes to draw from")
)

func TestBenchSizes(t *testing.T) {
	if *sizesBusy {
		LimitThreads(1)
		defer LimitThreads(0)
	}
	for _, model := range enginetest.VaryingModels(t) {
		t.Run(model.Name, func(t *testing.T) {
			m := open(t, model.Path, *sizeBackend)
			m.LimitMemory(func(bool) int64 { return 1 << 40 }) // as a worker does
			r := rand.New(rand.NewPCG(1, 2))
			var ratios, warmTimes, planning []float64
			var resident []int
			for range *sizeCount {
				var inputs []Tensor
				for _, t := range model.Request(r, *sizeShare) {
					inputs = append(inputs, Tensor{Type: DataType(t.Type), Shape: t.Shape, Data: t.Data})
				}
				first := timeRun(t, m, inputs)
				planning = append(planning, m.Compiling().Seconds())
				warm := timeRun(t, m, inputs)
				ratios = append(ratios, first/warm)
				warmTimes = append(warmTimes, warm)
				resident = append(resident, residentBytes(t)/mib)
			}
			var peaks []int
			for quarter := range slices.Chunk(resident, (len(resident)+3)/4) {
				peaks = append(peaks, slices.Max(quarter))
			}
			fmt.Printf("RESULT %-11s on %s: a new size takes %.2f times a warm run (90th percentile %.2f); median warm run %.1f ms, planning %.2f ms; most MiB resident in each quarter %v\n",
				model.Name, m.Backend(), quantile(ratios, 0.5), quantile(ratios, 0.9), 1000*quantile(warmTimes, 0.5), 1000*quantile(planning, 0.5), peaks)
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
