package compress

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"edged/engine"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/tensor"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func write(t *testing.T, m *Model) string {
	t.Helper()
	var file bytes.Buffer
	path := filepath.Join(t.TempDir(), "model.onnx")
	must(0, m.Write(&file))(t)
	must(0, os.WriteFile(path, file.Bytes(), 0o600))(t)
	return path
}

func sizeOf(t *testing.T, path string) float64 { return float64(must(os.Stat(path))(t).Size()) }

// firstOutput runs a file as a device would.
func firstOutput(t *testing.T, path string, sample []engine.Tensor) engine.Tensor {
	t.Helper()
	m := must(engine.Open(path, engine.Options{Backend: "cpu"}))(t)
	defer m.Close()
	out := must(m.Run(sample))(t)[0]
	return engine.Tensor{Type: out.Type, Shape: slices.Clone(out.Shape), Data: tensor.Tensor{Type: tensor.Type(out.Type), Shape: out.Shape, Data: out.Data}.Clone().Data}
}

// distance is the relative L2 error of one file's first output against another's.
func distance(t *testing.T, got, want string, sample []engine.Tensor) float64 {
	t.Helper()
	a, b := tensor.View[float32](firstOutput(t, got, sample).Data), tensor.View[float32](firstOutput(t, want, sample).Data)
	var wrong, all float64
	for i := range b {
		wrong, all = wrong+float64((a[i]-b[i])*(a[i]-b[i])), all+float64(b[i]*b[i])
	}
	return math.Sqrt(wrong / all)
}

func randomSamples(count int, shape ...int) (samples [][]engine.Tensor) {
	random := enginetest.New(7)
	for range count {
		samples = append(samples, []engine.Tensor{{Type: engine.Float32, Shape: shape, Data: random.Random(-1, 1, shape...).Data}})
	}
	return samples
}
