package enginetest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/format/onnx"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
	"edged/internal/npy"
	"edged/internal/testenv"
)

// quickModels are recorded with ONNX Runtime by scripts/reference_models.py and scripts/reference_zoo.py.
var quickModels = []string{"mnist", "ultraface-rfb-320", "ultraface-slim-320", "mobilenet_v2", "resnet18", "resnet50",
	"minilm", "mobilenet_v3", "vit_small_random", "resnet18_qdq", "resnet18_qlinear"}

// modelsVariable names a folder of cases, all of which are to run in place of the quick ones.
const modelsVariable = "EDGED_TEST_MODELS"

// RealModels compares an accelerator, or with nil the CPU, with ONNX Runtime, and checks that it takes every heavy operator.
// It runs the quick models that are named, or all of them.
func RealModels(t *testing.T, accelerator plan.Accelerator, tolerance Tolerance, quick ...string) {
	if dir := os.Getenv(modelsVariable); dir != "" {
		inputs, _ := filepath.Glob(dir + "/*/input.npy")
		if len(inputs) == 0 {
			t.Fatalf("%s holds no models", dir)
		}
		for _, path := range inputs {
			t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) { checkModel(t, filepath.Dir(path), accelerator, tolerance) })
		}
		return
	}
	if len(quick) == 0 {
		quick = quickModels
	}
	for _, name := range quick {
		t.Run(name, func(t *testing.T) {
			testenv.Shared(t, "images") // the cases are recorded only where these are
			scores := checkModel(t, filepath.Dir(testenv.Tool(t, "models/"+name+"/input.npy")), accelerator, tolerance)
			const firstCat, lastCat = 281, 285 // ImageNet's tabby to Egyptian cat
			if best := slices.Index(scores, slices.Max(scores)); strings.HasPrefix(name, "resnet") && (best < firstCat || best > lastCat) {
				t.Errorf("the photograph of a cat is called ImageNet class %d", best)
			}
		})
	}
}

func checkModel(t *testing.T, dir string, accelerator plan.Accelerator, tolerance Tolerance) (firstOutput []float32) {
	g, err := onnx.ReadFile(filepath.Join(dir, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	read := func(name string) tensor.Tensor {
		a, err := npy.ReadFile(filepath.Join(dir, name+".npy"))
		if err != nil {
			t.Fatal(err)
		}
		return tensor.Tensor{Type: tensor.Type(a.Type), Shape: a.Shape, Data: a.Data}
	}
	c := Case{Graph: g, Feed: []tensor.Tensor{read("input")}, Slow: true}
	for i := 1; i < len(g.Inputs); i++ {
		c.Feed = append(c.Feed, read(fmt.Sprint("input", i)))
	}
	for i := range g.Outputs {
		c.Want = append(c.Want, read(fmt.Sprint(i)))
	}
	for _, n := range g.Nodes {
		if strings.HasSuffix(n.Op, "QuantizeLinear") {
			tolerance = Cosine(0.99)
		}
	}
	got, err := c.Check(everyHeavyNode(t, accelerator), tolerance)
	if err != nil {
		t.Fatal(err)
	}
	t.Log(describeError(got[0], c.Want[0]))
	return got[0].Floats()
}

func describeError(got, want tensor.Tensor) string {
	if err := Compare(got, want, RelativeL2(0)); err != nil {
		return strings.TrimSuffix(err.Error(), ", above 0")
	}
	return "exact"
}
