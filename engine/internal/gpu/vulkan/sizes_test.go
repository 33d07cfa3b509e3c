package vulkan

import (
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

func TestSizesThatVarySoonNeedNoNewPipelinesOrWeights(t *testing.T) {
	t.Setenv("EDGED_CACHE_DIR", t.TempDir())
	d, _ := openValidated(t, "fp16")
	a := d.accelerator(true)
	a.FixedSizes = true // as where the driver compiles quickly
	m := enginetest.New(1)
	x := m.BatchNorm(m.Conv(m.Input(1, 16, 4, 4), 16, 3, nil))
	m.Output(m.Dense(m.Transpose(x, 0, 2, 3, 1), 64))
	runner := &plan.Runner{Source: &m.Graph, Accelerator: &Budget{Accelerator: a, Bytes: 1 << 30, ManyShapes: true}}
	defer runner.Close()

	var weights *sharedWeights
	compiled := 0
	for i := range plan.MaxPlans + 12 {
		m.Feed = []tensor.Tensor{m.Random(-1, 1, 1, 16, 4, 40+i).Tensor}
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
		if i > plan.MaxPlans && d.pipelines.created.Load() > before {
			compiled++
		}
		own := runner.Programs()[0].(*Program).weights
		if weights != nil && own != weights {
			t.Errorf("size %d has weights of its own", i)
		}
		weights = own
	}
	if compiled > 3 {
		t.Errorf("%d of the last 11 sizes compiled pipelines", compiled)
	}
}
