package engine

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

const mib = 1 << 20

// pairs multiplies a column of open length by itself, and then squares the n by n result so many times.
func pairs(t *testing.T, squarings int) string {
	m := enginetest.New(1)
	x := m.Input(2, 1)
	y := m.Op("MatMul", nil, x, m.Op("Transpose", nil, x))
	for range squarings {
		y = m.Op("MatMul", nil, y, y)
	}
	x.Shape = tensor.Shape{-1, 1}
	return m.Output(y).File(t)
}

func column(n int) []Tensor { return []Tensor{floats([]int{n, 1}, make([]float32, n)...)} }

func mustRun(t *testing.T, m *Model, inputs []Tensor) {
	t.Helper()
	_, err := m.Run(inputs)
	if err != nil {
		t.Fatal(err)
	}
}

func held(m *Model) int64 {
	host, gpu := m.Memory()
	return host + gpu
}

// expectRefusal also checks that the memory was not taken first.
func expectRefusal(t *testing.T, m *Model, inputs []Tensor) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := m.Run(inputs)
	runtime.ReadMemStats(&after)
	if !errors.Is(err, ErrInput) || !errors.Is(err, ErrOutOfMemory) || !strings.Contains(err.Error(), "the device can spare 20 MiB") {
		t.Errorf("got %v, want the caller blamed with the figures", err)
	}
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 20*mib || held(m) > 20*mib {
		t.Errorf("it took %d MiB, and holds %d", taken/mib, held(m)/mib)
	}
}

func TestAShapeThatCannotFitIsRefusedBeforeItsMemoryIsTaken(t *testing.T) {
	for _, backend := range []string{"cpu", "vulkan", "auto"} {
		m := open(t, pairs(t, 0), backend)
		m.LimitMemory(func(bool) int64 { return 20 * mib })
		mustRun(t, m, column(8))
		was := m.Backend()
		expectRefusal(t, m, column(4000))
		mustRun(t, m, column(1000))
		if m.Backend() != was {
			t.Errorf("%s: it moved from %s to %s", backend, was, m.Backend())
		}
	}
}

func TestValuesThatAskForTooMuchAreRefused(t *testing.T) {
	scalar := func(m *enginetest.Model, v int64) *graph.Value { return m.Op("Squeeze", nil, m.Ints(v)) }
	for name, grow := range map[string]func(m *enginetest.Model, x, n *graph.Value) *graph.Value{
		"Expand":          func(m *enginetest.Model, x, n *graph.Value) *graph.Value { return m.Op("Expand", nil, x, n) },
		"Tile":            func(m *enginetest.Model, x, n *graph.Value) *graph.Value { return m.Op("Tile", nil, x, n) },
		"ConstantOfShape": func(m *enginetest.Model, _, n *graph.Value) *graph.Value { return m.Op("ConstantOfShape", nil, n) },
		"Range": func(m *enginetest.Model, _, n *graph.Value) *graph.Value {
			return m.Op("Range", nil, scalar(m, 0), m.Op("Squeeze", nil, n), scalar(m, 1))
		},
		"NonZero": func(m *enginetest.Model, x, n *graph.Value) *graph.Value {
			return m.Op("NonZero", nil, m.Op("Expand", nil, x, n))
		},
	} {
		for _, backend := range []string{"cpu", "vulkan"} {
			t.Run(name+" on "+backend, func(t *testing.T) {
				model := enginetest.New(1)
				x := model.Input(1)
				m := open(t, model.Output(grow(model, x, model.Op("Cast", graph.Attrs{"to": 7}, x))).File(t), backend)
				m.LimitMemory(func(bool) int64 { return 20 * mib })
				expectRefusal(t, m, []Tensor{floats([]int{1}, 30e6)})
				mustRun(t, m, []Tensor{floats([]int{1}, 5)})
				if m.Size() != m.OrdinarySize() {
					t.Errorf("a small request has the size %d, not %d", m.Size(), m.OrdinarySize())
				}
			})
		}
	}
}

func TestAModelWithNoRoomForAnOrdinaryShapeIsToBlame(t *testing.T) {
	model := enginetest.New(1)
	x := model.Input(1, 1)
	y := model.Op("Expand", nil, x, model.Ints(1<<20, 32))
	x.Shape = tensor.Shape{1, -1}
	m := open(t, model.Output(y).File(t), "cpu")
	m.LimitMemory(func(ordinary bool) int64 {
		if !ordinary {
			t.Error("32 tokens are not taken as ordinary")
		}
		return 20 * mib
	})
	_, err := m.Run([]Tensor{floats([]int{1, 32}, make([]float32, 32)...)})
	if !errors.Is(err, ErrOutOfMemory) || errors.Is(err, ErrInput) {
		t.Errorf("got %v", err)
	}
}

func TestOtherPlansMakeRoomForOneThatFitsAlone(t *testing.T) {
	m := open(t, pairs(t, 0), "cpu")
	m.LimitMemory(func(bool) int64 { return 24*mib - held(m) })
	for _, n := range []int{2000, 2016, 2000} {
		mustRun(t, m, column(n))
		if held(m) > 24*mib {
			t.Fatalf("it holds %d MiB", held(m)/mib)
		}
	}
}

func TestPlansLevelOffAndShrink(t *testing.T) {
	const side, one = 4096, 64 * mib
	m := open(t, pairs(t, 0), "cpu")
	m.LimitMemory(func(bool) int64 { return 1 << 40 })
	for i := range 7 {
		mustRun(t, m, column(side+16*i))
	}
	if held(m) > 3*one || m.placed.Plans() < 6 { // they share their working memory
		t.Errorf("after large shapes it holds %d MiB in %d plans", held(m)/mib, m.placed.Plans())
	}
	for range 20 {
		mustRun(t, m, column(4))
	}
	if held(m) > mib {
		t.Errorf("after small requests it holds %d MiB", held(m)/mib)
	}
}

func TestALargeShapeThatRecursKeepsItsPlanUntilItStops(t *testing.T) {
	LimitThreads(1) // the pool's threads must not start inside the bubble
	defer LimitThreads(0)
	m := open(t, pairs(t, 0), "cpu")
	mustRun(t, m, column(3200))
	synctest.Test(t, func(t *testing.T) {
		for range 3 {
			mustRun(t, m, column(3200))
			if m.Compiling() != 0 || held(m) < 32*mib {
				t.Fatal("it was compiled again")
			}
			for range 40 {
				mustRun(t, m, column(4))
			}
			if held(m) < 32*mib {
				t.Fatal("its plan was dropped")
			}
			time.Sleep(time.Second)
		}
		time.Sleep(time.Minute)
		mustRun(t, m, column(4))
		if held(m) > mib {
			t.Errorf("it holds %d MiB", held(m)/mib)
		}
	})
}

func TestTrimFreesALargePlanUnlessItsShapeRecurs(t *testing.T) {
	for _, backend := range []string{"cpu", "vulkan"} {
		m := open(t, pairs(t, 0), backend)
		mustRun(t, m, column(3000))
		if m.Trim(false) || held(m) > mib {
			t.Errorf("%s: it holds %d MiB", backend, held(m)/mib)
		}
		mustRun(t, m, column(3000))
		if !m.Trim(false) || held(m) < 32*mib {
			t.Errorf("%s: a shape that came back was dropped again", backend)
		}
		if m.Trim(true) || held(m) > mib {
			t.Errorf("%s: when memory is short it holds %d MiB", backend, held(m)/mib)
		}
	}
}

func TestInterruptEndsARunAndNotTheNext(t *testing.T) {
	for _, backend := range []string{"cpu", "vulkan"} {
		m := open(t, pairs(t, 12), backend)
		done := make(chan struct{})
		var interrupter sync.WaitGroup
		interrupter.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(20 * time.Millisecond):
					m.Interrupt()
				}
			}
		})
		_, err := m.Run(column(3000))
		close(done)
		interrupter.Wait()
		if !errors.Is(err, ErrInterrupted) {
			t.Errorf("%s: got %v", backend, err)
		}
		out, err := m.Run([]Tensor{floats([]int{1, 1}, 1)})
		if err != nil || tensor.View[float32](out[0].Data)[0] != 1 {
			t.Errorf("%s: afterwards got %v, %v", backend, out, err)
		}
	}
}

func TestWhatValuesMakeAModelFoldCountsAsSizeAndIsGivenBack(t *testing.T) {
	model := enginetest.New(1)
	x := model.Input(1)
	filled := model.Op("ConstantOfShape", nil, model.Op("Cast", graph.Attrs{"to": 7}, x))
	m := open(t, model.Output(model.Op("ReduceSum", nil, filled)).File(t), "cpu")
	m.LimitMemory(func(bool) int64 { return 1 << 40 })
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	mustRun(t, m, []Tensor{floats([]int{1}, 16e6)})
	runtime.ReadMemStats(&after)
	if m.Size() < 16e6 || after.HeapAlloc > before.HeapAlloc+8*mib {
		t.Errorf("the size is %d, and the heap went from %d to %d MiB", m.Size(), before.HeapAlloc/mib, after.HeapAlloc/mib)
	}
	_, err := m.Run([]Tensor{floats([]int{1}, 200e6)})
	if !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), "it makes 763 MiB") {
		t.Errorf("got %v", err)
	}
}
