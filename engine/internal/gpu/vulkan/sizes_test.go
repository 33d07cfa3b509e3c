package vulkan

import (
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

func TestSizesThatVarySoonNeedNoNewPipelinesOrWeights(t *testing.T) {
	t.Setenv("EDGED_CACHE_DIR", t.TempDir())
	d, _ := openValidated(t, "fp16")
	a := d.accelerator(true)
	a.FixedSizes = true // as where the driver compiles quickly
	m := enginetest.New(1)
	x := m.Op("MatMul", nil, m.Input(1, 4, 32), m.Random(-0.3, 0.3, 32, 32))
	scores := m.Op("Softmax", nil, m.Op("MatMul", nil, x, m.Transpose(x, 0, 2, 1)))
	m.Output(m.Op("ReduceMean", graph.Attrs{"axes": []int{1}}, m.Op("MatMul", nil, scores, x)))
	runner := &plan.Runner{Source: &m.Graph}
	defer runner.Close()

	// Plans on the CPU use up the sizes that would get pipelines of their own.
	for length := range plan.MaxPlans {
		if err := runner.Prepare(nil, []tensor.Tensor{{Shape: tensor.Shape{1, 1 + length, 32}}}); err != nil {
			t.Fatal(err)
		}
	}
	runner.Accelerator = &Budget{Accelerator: a, Bytes: 1 << 30, ManyShapes: true}

	var weights *sharedWeights
	compiled := 0
	for i := range 12 {
		m.Feed = []tensor.Tensor{m.Random(-1, 1, 1, 40+8*i, 32).Tensor}
		c, err := m.Case()
		if err != nil {
			t.Fatal(err)
		}
		before := d.pipelines.created.Load()
		got, err := runner.Run(m.Feed)
		if err == nil {
			err = enginetest.Compare(got[0], c.Want[0], a.tolerance(1))
		}
		if err != nil || runner.OutOfRange() {
			t.Fatalf("size %d: %v, out of range %t", i, err, runner.OutOfRange())
		}
		if i > 1 && d.pipelines.created.Load() > before {
			compiled++
		}
		own := runner.Programs()[0].(*Program).weights
		if weights != nil && own != weights {
			t.Errorf("size %d has weights of its own", i)
		}
		weights = own
	}
	if compiled > 3 {
		t.Errorf("%d of the last 10 sizes compiled pipelines", compiled)
	}
}
