package cpu_test

import (
	"bytes"
	"runtime"
	"testing"
	"weak"

	"edged/engine/internal/cpu"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/kernel"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
	"edged/internal/testenv"
)

func needKernels(t *testing.T) {
	if kernel.Best() == nil {
		testenv.Missing(t, "this processor has no vector kernels")
	}
}

// backbone has most kinds of step, each large enough to be shared between threads.
func backbone(batch int) model {
	m := enginetest.New(1)
	x := m.Input(1) // the weights must not depend on how many numbers it takes
	m.Feed[0] = enginetest.New(2).Random(-1, 1, batch, 3, 64, 64).Tensor
	x.Shape = m.Feed[0].Shape
	x = m.Op("Relu", nil, m.Conv(x, 32, 3, attrs{"strides": []int{2, 2}}))
	x = m.Op("Add", nil, x, m.SiLU(m.Conv(m.Conv(x, 32, 3, attrs{"group": 32}), 32, 3, nil)))
	x = m.Op("MaxPool", attrs{"kernel_shape": []int{3, 3}, "strides": []int{3, 3}}, m.QuantizedConv(m.Requantize(x, 0.02, 128), 64, 1, 1))
	x = m.Transpose(m.Reshape(x, batch, 64, -1), 0, 2, 1)
	x = m.LayerNorm(m.Gelu(m.SelfAttention(x, 2, 32, nil)))
	return m.Output(m.Op("Softmax", nil, m.Op("ReduceMean", attrs{"axes": []int{1}}, x)))
}

func TestARequestAllocatesNothingAndThreadsChangeNoAnswer(t *testing.T) {
	needKernels(t)
	m := backbone(1)
	runner := plan.Runner{Source: &m.Graph}
	run := func() []byte {
		out, err := runner.Run(m.Feed)
		if err != nil {
			t.Fatal(err)
		}
		return out[0].Data
	}
	together := bytes.Clone(run())
	if allocations := testing.AllocsPerRun(5, func() { run() }); allocations > 0 {
		t.Errorf("%v allocations a request", allocations)
	}
	workers.Limit(1)
	defer workers.Limit(0)
	if !bytes.Equal(run(), together) {
		t.Error("one thread gives another answer")
	}
}

func TestPlansShareWeightsAndKeepNoOriginals(t *testing.T) {
	needKernels(t)
	var programs []*cpu.Program
	var originals []weak.Pointer[byte]
	var counts []int
	shared := map[any]int{}
	for batch := 1; batch <= 2; batch++ {
		m := backbone(batch)
		g, err := enginetest.Optimized(&m.Graph, m.Feed)
		if err != nil {
			t.Fatal(err)
		}
		for _, v := range g.Reads() {
			if v.IsConstant() && v.Type == tensor.Float32 && len(v.Shape) > 1 {
				originals = append(originals, weak.Make(&v.Data[0]))
			}
		}
		p, err := cpu.CompileWithin(g, nil, true, nil)
		if err != nil {
			t.Fatal(err)
		}
		p.Memory(shared)
		working, _ := p.Working()
		delete(shared, working)
		programs, counts = append(programs, p), append(counts, len(shared))
	}
	if counts[0] == 0 || counts[1] != counts[0] {
		t.Errorf("one plan has %d packed weights and two have %d", counts[0], counts[1])
	}
	runtime.GC()
	for i, original := range originals {
		if original.Value() != nil {
			t.Errorf("weights %d of %d are still in memory as they were read", i, len(originals))
		}
	}
	runtime.KeepAlive(programs)
}

func TestWithoutKernelsTheReferenceServes(t *testing.T) {
	for seed := range uint64(30) {
		if err := enginetest.RandomNetwork(seed).Check(using{t, nil}, enginetest.ToleranceFP32); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}
