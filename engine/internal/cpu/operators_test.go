package cpu_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// refusedTypes lists what ONNX allows and edged refuses by name. docs/reference/models.md has the same list.
var refusedTypes = map[string][]tensor.Type{
	"AveragePool":   {tensor.Float64},
	"Conv":          {tensor.Float64},
	"ConvTranspose": {tensor.Float64},
	"GRU":           {tensor.Float64},
	"LSTM":          {tensor.Float64},
	"MaxPool":       {tensor.Float64},
	"ReduceL2":      {tensor.Int64, tensor.Uint64},
	"Resize":        {tensor.Int64, tensor.Uint64}, // unless it picks the nearest element
	"GridSample": {tensor.Float64, tensor.Bool, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64,
		tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64},
}

func TestEveryOperatorInEveryType(t *testing.T) { checkEveryOperator(t, 0) }

func checkEveryOperator(t *testing.T, seed int) {
	refused := map[string][]tensor.Type{}
	judges, answered := map[string]int{}, map[string]int{}
	enginetest.EachOperatorCase(t, seed, nil, func(c enginetest.OperatorCase) {
		err := c.CheckFolded()
		if errors.Is(err, errors.ErrUnsupported) {
			if !slices.Contains(refused[c.Op], c.Type) {
				refused[c.Op] = append(refused[c.Op], c.Type)
			}
			return
		}
		judges[c.Judge]++
		answered[c.Op]++
		if err == nil {
			err = c.Check(nil)
		}
		for _, set := range kernel.Supported() {
			if err == nil && set != kernel.Best() && c.Type == tensor.Float32 {
				err = c.Check(using{t, set})
			}
		}
		if err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
	})
	for _, op := range ops.Names() {
		if answered[op] == 0 {
			t.Errorf("no case of %s ran", op)
		}
	}
	if !maps.EqualFunc(refused, refusedTypes, slices.Equal) {
		t.Errorf("the refused types are %v, want %v", refused, refusedTypes)
	}
	for _, judge := range slices.Sorted(maps.Keys(judges)) {
		t.Logf("%5d cases by %s", judges[judge], judge)
	}
}
