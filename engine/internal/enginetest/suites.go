package enginetest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/graph"
	"edged/engine/internal/onnx"
	"edged/engine/internal/passes"
	"edged/engine/internal/tensor"
	"edged/internal/npy"
	"edged/internal/testenv"
)

const conformanceDir = "/usr/share/libonnx-testdata/data"

// Conformance runs ONNX's own cases for the supported operators. Each must pass
// or be refused as unsupported; it returns the operators of those that passed.
// Real models hold shapes and weights as constants, so all inputs but the first become constants.
func Conformance(t *testing.T, compile Compiler, tolerance float64) (passed map[string]int) {
	models, _ := filepath.Glob(conformanceDir + "/[np]*/*/model.onnx") // node and pytorch-*
	if len(models) == 0 {
		testenv.Missing(t, "%s is missing: install Debian's libonnx-testdata", conformanceDir)
	}
	passed = map[string]int{}
	for _, path := range models {
		g, err := onnx.ReadFile(path)
		if g == nil {
			t.Errorf("%s: %v", path, err)
			continue
		}
		if err != nil || passes.Check(g) != nil {
			continue
		}
		c, err := conformanceCase(g, filepath.Dir(path))
		if err == nil {
			_, err = c.Check(compile, tolerance)
		}
		switch {
		case err == nil:
			for _, n := range g.Nodes {
				passed[n.Op]++
			}
		case errors.Is(err, errors.ErrUnsupported):
			t.Logf("%s: %v", c.Name, err)
		default:
			t.Errorf("%s: %v", c.Name, err)
		}
	}
	return passed
}

func conformanceCase(g *graph.Graph, dir string) (Case, error) {
	c := Case{Name: filepath.Base(dir), Graph: g}
	read := func(kind string, count int, into *[]tensor.Tensor) error {
		for i := range count {
			data, err := os.ReadFile(fmt.Sprintf("%s/test_data_set_0/%s_%d.pb", dir, kind, i))
			if err != nil {
				return err
			}
			t, err := onnx.ReadTensor(data)
			if *into = append(*into, t); err != nil {
				return err
			}
		}
		return nil
	}
	if err := errors.Join(read("input", len(g.Inputs), &c.Feed), read("output", len(g.Outputs), &c.Want)); err != nil {
		return c, err
	}
	for i := 1; i < len(g.Inputs); i++ {
		g.Inputs[i].Tensor = c.Feed[i]
	}
	kept := min(1, len(g.Inputs))
	g.Inputs, c.Feed = g.Inputs[:kept], c.Feed[:kept]
	return c, nil
}

// RealModels are the cases that scripts/reference_models.py records with ONNX Runtime.
var RealModels = []string{"mnist", "ultraface-rfb-320", "ultraface-slim-320", "mobilenet_v2", "resnet18", "resnet50"}

// CheckRealModel compares a back end with ONNX Runtime. The ResNets are
// pretrained and their input is a photograph of a cat, so they must also say so.
func CheckRealModel(t *testing.T, name string, compile Compiler, tolerance float64) {
	testenv.Shared(t, "images") // the cases are recorded only where these are
	dir := filepath.Dir(testenv.Tool(t, "models/"+name+"/input.npy"))
	g, err := onnx.ReadFile(filepath.Join(dir, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	read := func(file string) tensor.Tensor {
		a, err := npy.ReadFile(filepath.Join(dir, file))
		if err != nil {
			t.Fatal(err)
		}
		return tensor.Tensor{Type: tensor.Type(a.Type), Shape: a.Shape, Data: a.Data}
	}
	c := Case{Graph: g, Feed: []tensor.Tensor{read("input.npy")}, Slow: true}
	for i := range g.Outputs {
		c.Want = append(c.Want, read(fmt.Sprint(i, ".npy")))
	}
	got, err := c.Check(compile, tolerance)
	if err != nil {
		t.Fatal(err)
	}
	const firstCat, lastCat = 281, 285 // ImageNet's tabby to Egyptian cat
	scores := got[0].Floats()
	if best := slices.Index(scores, slices.Max(scores)); strings.HasPrefix(name, "resnet") && (best < firstCat || best > lastCat) {
		t.Errorf("the cat is called ImageNet class %d", best)
	}
}
