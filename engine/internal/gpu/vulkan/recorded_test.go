package vulkan

import (
	"errors"
	"math"
	"testing"

	"edged/engine/internal/admit"
	"edged/engine/internal/budget"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/plan"
)

// sharingPlan gives every workgroup as much shared memory as the device allows.
func sharingPlan(t *testing.T, d *Device, rows int) (*enginetest.Model, *dispatch.Plan) {
	m := enginetest.New(1)
	m.Output(m.Op("Relu", nil, m.Input(rows, 128)))
	built := planOf(t, m, d.Target(false))
	for _, s := range built.Steps {
		s.SharedQuads = d.limits().SharedBytes / dispatch.QuadBytes
	}
	return m, built
}

func TestV3DVHoldsLittleForRecordedCommands(t *testing.T) {
	d, _ := openValidated(t, "pi")
	d.pace.Store(1e12)
	const rows = 8192
	answer := func(p *Program, m *enginetest.Model) []byte {
		copy(p.Inputs()[0].Data, m.Feed[0].Data)
		clear(p.Outputs()[0].Data)
		if err := p.Run(); err != nil {
			t.Fatal(err)
		}
		return p.Outputs()[0].Clone().Data
	}
	m, built := sharingPlan(t, d, rows)
	want := answer(load(t, d, built), m)

	d.driver.id = vk.DriverIdMesaV3dv
	_, built = sharingPlan(t, d, rows)
	if all := d.limits().Recorded(built.Steps); all < 3*dispatch.MostRecordedBytes {
		t.Fatalf("recorded at once, the plan would take only %d bytes", all)
	}
	p := load(t, d, built)
	for _, pieces := range p.cut(math.Inf(1)) {
		held := 0
		for _, part := range pieces {
			held += part.count * p.steps[part.step].SharedQuads * dispatch.QuadBytes
		}
		if held > dispatch.MostRecordedBytes {
			t.Errorf("the driver would hold %d bytes for the submission %v", held, pieces)
		}
	}
	idle := d.objects.Load()
	for run := range 2 {
		if got := answer(p, m); string(got) != string(want) || d.objects.Load() != idle {
			t.Errorf("run %d answers otherwise, or leaves %d objects", run, d.objects.Load()-idle)
		}
	}

	_, small := sharingPlan(t, d, 8)
	p = load(t, d, small)
	if err := p.Run(); err != nil || len(p.schedule.batches) == 0 {
		t.Errorf("a small program does not keep its commands: %v", err)
	}
}

func TestWhatV3DVHoldsForCommandsIsBudgetedAndAdmitted(t *testing.T) {
	d, _ := openValidated(t, "pi")
	m := enginetest.New(1)
	m.Output(m.Op("LayerNormalization", nil, m.Input(4096, 256), m.Random(-1, 1, 256)))
	try := func(bytes, spare int) (held int, err error) {
		runner := &plan.Runner{Source: &m.Graph, Accelerator: &Budget{Accelerator: d.accelerator(false), Bytes: bytes, Fixed: &budget.Layout{}},
			Guard: &plan.Guard{Spare: func() int { return spare }}}
		defer runner.Close()
		err = runner.Prepare(nil, m.Feed)
		_, held = runner.Memory()
		return held, err
	}
	asked := func() int {
		_, err := try(math.MaxInt32, 0)
		short, _ := errors.AsType[admit.Shortage](err)
		return short.Need
	}
	elsewhere, err := try(math.MaxInt32, math.MaxInt32)
	if err != nil {
		t.Fatal(err)
	}
	askedElsewhere := asked()

	d.driver.id = vk.DriverIdMesaV3dv
	shared := 0
	for _, s := range planOf(t, m, d.Target(false)).Steps {
		shared += s.Workgroups * s.SharedQuads * dispatch.QuadBytes
	}
	held, err := try(math.MaxInt32, math.MaxInt32)
	if err != nil || shared < 32<<10 || held < elsewhere+shared || asked() < askedElsewhere+shared {
		t.Errorf("with %d bytes of shared memory it holds %d for %d, and asks for %d for %d: %v", shared, held, elsewhere, asked(), askedElsewhere, err)
	}
	if _, err := try(elsewhere+shared/2, math.MaxInt32); !errors.Is(err, plan.ErrOverBudget) {
		t.Errorf("within a budget that has no room for the commands: %v", err)
	}
}
