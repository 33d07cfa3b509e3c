package vulkan

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/ops"
	"edged/internal/testenv"
)

func smallConv(t *testing.T, d *Device) *dispatch.Plan {
	m := enginetest.New(1)
	plan := planOf(t, m.Output(m.Conv(m.Input(1, 8, 3, 3), 4, 1, nil)), d.Target(false))
	plan.Steps[1].Alternatives = plan.Steps[1].Alternatives[:2]
	return plan
}

func TestTuningIsKeptForTheNextProcess(t *testing.T) {
	t.Setenv("EDGED_CACHE_DIR", t.TempDir())
	d, _ := openValidated(t, "pi")
	plan := smallConv(t, d)
	key, rival := layerKey(plan.Steps[1]), plan.Steps[1].Alternatives[1].Form
	if err := load(t, d, plan).Tuner()(t.Context()); err != nil || d.tuning.stored()[key] == "" {
		t.Fatalf("stored %v, %v", d.tuning.stored(), err)
	}

	content, _ := json.Marshal(map[string]string{key: rival})
	d.tuning.file.Write(content)
	next, _ := openValidated(t, "pi")
	if p := load(t, next, smallConv(t, next)); p.steps[1].Form != rival || len(p.untuned) != 0 {
		t.Errorf("it runs %q, not %q", p.steps[1].Form, rival)
	}
	if p := load(t, d, smallConv(t, d)); p.steps[1].Form == rival {
		t.Error("a running process changed its kernel")
	}
	other, _ := openValidated(t, "fp16")
	if p := load(t, other, smallConv(t, other)); len(p.untuned) != 1 {
		t.Error("another device took the choice")
	}
}

func TestAKernelThatAnswersWronglyIsNeverChosen(t *testing.T) {
	d, _ := openValidated(t, "pi")
	conv := smallConv(t, d).Steps[1]
	wrong := conv.Alternatives[0]
	wrong.Settings = slices.Clone(wrong.Settings)
	wrong.Settings[8]++ // the padding at the top
	times, err := d.race(*conv, []dispatch.Kernel{conv.Kernel, wrong, conv.Alternatives[0]})
	if err != nil || times[0] == disqualified || times[1] != disqualified || times[2] == disqualified {
		t.Errorf("got %v, %v", times, err)
	}
}

// BenchmarkKernels times every kernel on each distinct layer of the models in EDGED_TEST_MODELS, and prints a line
// for each, the default first. The estimates in dispatch/matrix.go and dispatch/tiled.go are fitted to these.
func BenchmarkKernels(b *testing.B) {
	d, err := Open(nil)
	if err != nil {
		testenv.Missing(b, "%v", err)
	}
	b.Cleanup(d.Close)
	d.pace.Store(1e12)
	paths, _ := filepath.Glob(os.Getenv("EDGED_TEST_MODELS") + "/*/model.onnx")
	seen := map[string]bool{}
	var layers []string
	var steps, forms []*dispatch.Step
	for _, path := range paths {
		source, err := onnx.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		g, err := enginetest.Optimized(source, ops.Operands(source.Inputs))
		if err != nil {
			b.Fatal(err)
		}
		for _, s := range dispatch.Build(g, d.Target(true)).Steps {
			layer := fmt.Sprint(s.Shader, "\t", s.Product, "\t", s.Settings[2])
			if len(s.Alternatives) == 0 || seen[layer] {
				continue
			}
			seen[layer], steps = true, append(steps, s)
			layers = append(layers, filepath.Base(filepath.Dir(path))+"\t"+layer)
			forms = append(forms, isolate(*s, append([]dispatch.Kernel{s.Kernel}, s.Alternatives...)).Steps...)
		}
	}
	held, err := d.pipelines.acquire(d, forms, nil) // all at once, or the GPU would idle and lower its clocks
	defer d.pipelines.release(d, held)
	for i := 0; err == nil && i < len(steps); i++ {
		kernels := append([]dispatch.Kernel{steps[i].Kernel}, steps[i].Alternatives...)
		var times []time.Duration
		times, err = d.race(*steps[i], kernels)
		for k, took := range times {
			fmt.Printf("%s\t%s\t%d\t%d\n", layers[i], kernels[k].Form, kernels[k].SharedQuads, took.Nanoseconds())
		}
	}
	if err != nil {
		b.Fatal(err)
	}
}
