package selftest

import (
	"fmt"
	"slices"
	"testing"

	"edged/engine"
)

func TestFussyModelsGetInputsThatTheyTake(t *testing.T) {
	floats := func(shape ...int) engine.Port { return engine.Port{Type: engine.Float32, Shape: shape} }
	integer := engine.Port{Type: engine.Int64, Shape: []int{1}}
	for name, model := range map[string]struct {
		ports   []engine.Port
		takes   func(in []engine.Tensor) bool
		refusal string
	}{
		"a width that a weight fixes":   {[]engine.Port{floats(-1, -1)}, func(in []engine.Tensor) bool { return in[0].Shape[1] == 771 }, "cannot multiply by [771 10]"},
		"a first size that is no batch": {[]engine.Port{floats(-1)}, func(in []engine.Tensor) bool { return in[0].Shape[0]%8 == 0 }, "cannot reshape"},
		"a grey image":                  {[]engine.Port{floats(1, -1, 28, 28)}, func(in []engine.Tensor) bool { return in[0].Shape[1] == 1 }, "wrong channels"},
		"a large window":                {[]engine.Port{floats(1, -1)}, func(in []engine.Tensor) bool { return in[0].Shape[1] >= 400 }, "too short"},
		"a shape":                       {[]engine.Port{floats(35), {Type: engine.Int64, Shape: []int{2}}}, func(in []engine.Tensor) bool { return slices.Equal(values(in[1]), []float32{-1, 1}) }, "cannot reshape"},
		"a whole scale":                 {[]engine.Port{floats(4)}, func(in []engine.Tensor) bool { return slices.Min(values(in[0])) >= 1 }, "too small"},
		"a start before an end":         {[]engine.Port{floats(4), integer, integer}, func(in []engine.Tensor) bool { return values(in[1])[0] < values(in[2])[0] }, "empty"},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(inputs []engine.Tensor) ([]engine.Tensor, error) {
				if !model.takes(inputs) {
					return nil, fmt.Errorf("%w: %s", engine.ErrInput, model.refusal)
				}
				return inputs[:1], nil
			}
			data, err := record(model.ports, model.ports[:1], run)
			if err == nil {
				err = check(data, run, "fp32")
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}
