package selftest

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
)

func tensor(t engine.DataType, values ...float32) engine.Tensor {
	out := engine.Tensor{Type: t, Shape: []int{len(values)}}
	for _, v := range values {
		out.Data = appendElement(out.Data, t, v)
	}
	return out
}

func values(t engine.Tensor) (all []float32) {
	for i := range len(t.Data) / t.Type.Size() {
		all = append(all, element(t, i))
	}
	return all
}

// mapped is a model that applies f to each element of its input.
func mapped(result engine.DataType, f func(i int, x float32) float32) runner {
	return func(inputs []engine.Tensor) ([]engine.Tensor, error) {
		all := values(inputs[0])
		for i, x := range all {
			all[i] = f(i, x)
		}
		return []engine.Tensor{tensor(result, all...)}, nil
	}
}

func made(t testing.TB, in engine.Port, run runner) []byte {
	data, err := record([]engine.Port{in}, []engine.Port{{Name: "y"}}, run)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func check(data []byte, run runner, precision string) error {
	return Check(data, Model{Run: func(inputs []engine.Tensor) ([]engine.Tensor, string, error) {
		outputs, err := run(inputs)
		return outputs, precision, err
	}})
}

var vector = engine.Port{Type: engine.Float32, Shape: []int{20_000}}

func TestEachPrecisionGetsItsOwnTolerance(t *testing.T) {
	scaled := func(by float32) runner {
		return mapped(engine.Float32, func(_ int, x float32) float32 { return x * by })
	}
	data := made(t, vector, scaled(1))
	for precision, limit := range map[string]float32{"fp32": 0.002, "fp16": 0.047, "int8": 0.155} {
		if err := check(data, scaled(1+0.9*limit), precision); err != nil {
			t.Error(err)
		}
		if err := check(data, scaled(1+1.2*limit), precision); !errors.Is(err, ErrWrong) {
			t.Errorf("%s passed an error of %g: %v", precision, 1.2*limit, err)
		}
	}
	if err := check(data, scaled(float32(math.Inf(1))), "fp16"); err == nil || !strings.Contains(err.Error(), "not finite") {
		t.Errorf("an overflow gave %v", err)
	}
	wrongTail := mapped(engine.Float32, func(i int, x float32) float32 { return x * float32(1-i/19_900) })
	if err := check(data, wrongTail, "fp32"); !errors.Is(err, ErrWrong) {
		t.Errorf("zeros at the end of a large output gave %v", err)
	}
}

func TestIndicesMayFlipOnlyAtNearTies(t *testing.T) {
	bucket := func(bias float32) runner {
		return mapped(engine.Int64, func(_ int, x float32) float32 { return float32(int(4 * (x + bias))) })
	}
	data := made(t, vector, bucket(0))
	if err := check(data, bucket(-1e-6), "fp32"); err != nil {
		t.Error(err)
	}
	for _, precision := range []string{"fp32", "fp16"} {
		if err := check(data, bucket(0.15), precision); !errors.Is(err, ErrWrong) {
			t.Errorf("wrong indices in %s gave %v", precision, err)
		}
	}
}

func TestOpenShapesAndIntegerInputsAreFoundByTrial(t *testing.T) {
	identity := mapped(engine.Float32, func(_ int, x float32) float32 { return x })
	fussy := func(inputs []engine.Tensor) ([]engine.Tensor, error) {
		if !slices.Equal(inputs[0].Shape, []int{1, 16}) || slices.Contains(values(inputs[0]), 0) {
			return nil, engine.ErrInput
		}
		return identity(inputs)
	}
	if err := check(made(t, engine.Port{Type: engine.Int64, Shape: []int{-1, -1}}, fussy), fussy, "fp32"); err != nil {
		t.Error(err)
	}
	if _, err := record([]engine.Port{vector}, nil, fussy); !errors.Is(err, engine.ErrInput) {
		t.Errorf("a model that takes nothing gave %v", err)
	}
}

func TestACountThatDependsOnValuesIsNotCompared(t *testing.T) {
	above := func(threshold float32) runner {
		return func(inputs []engine.Tensor) ([]engine.Tensor, error) {
			return []engine.Tensor{tensor(engine.Float32, slices.DeleteFunc(values(inputs[0]), func(x float32) bool { return x < threshold })...)}, nil
		}
	}
	if err := check(made(t, vector, above(0.5)), above(0.5001), "fp32"); err != nil {
		t.Error(err)
	}
	if err := check(made(t, vector, above(0)), above(0.5), "fp32"); !errors.Is(err, ErrWrong) {
		t.Errorf("a wrong fixed shape gave %v", err)
	}
}

func TestRealModelsPassOnVulkanAndFailAsEachOther(t *testing.T) {
	if _, err := engine.VulkanDevice(); err != nil {
		testenv.Missing(t, "%v", err)
	}
	rfb, slim := testenv.Shared(t, "models/ultraface-rfb-320.onnx"), testenv.Shared(t, "models/ultraface-slim-320.onnx")
	data, err := Make(slim)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		file    string
		options engine.Options
		want    error
	}{{slim, engine.Options{Backend: "vulkan", Precision: "fp16"}, nil}, {rfb, engine.Options{Backend: "cpu"}, ErrWrong}} {
		model, err := engine.Open(c.file, c.options)
		if err != nil {
			t.Fatal(err)
		}
		if err := check(data, model.Run, "fp16"); !errors.Is(err, c.want) {
			t.Errorf("%s with %v: %v", c.file, c.options, err)
		}
		model.Close()
	}
}

func FuzzCheck(f *testing.F) {
	identity := mapped(engine.Float32, func(_ int, x float32) float32 { return x })
	f.Add(made(f, engine.Port{Type: engine.Uint8, Shape: []int{3}}, identity))
	f.Add([]byte(`{"v":1,"inputs":[{"type":"int8","shape":[4611686018427387904,4],"pattern":"AAAAAA=="}]}`))
	f.Add([]byte(`{"v":1,"prompt":[1,2],"outputs":[{},{}]}`))
	f.Fuzz(func(_ *testing.T, data []byte) {
		_ = check(data, func(inputs []engine.Tensor) ([]engine.Tensor, error) { return inputs, nil }, "fp32")
	})
}
