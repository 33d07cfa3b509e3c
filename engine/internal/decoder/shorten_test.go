package decoder

import (
	"testing"

	"edged/engine/internal/format/gguf"
	"edged/internal/testenv"
)

func TestAShortenedModelRunsWithItsShareOfTheWeights(t *testing.T) {
	for _, path := range []string{"testdata/gemma3.gguf", testenv.Shared(t, "models/stories260K.gguf")} {
		file, err := gguf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		bytes := func() (total int) {
			for _, tensor := range file.Tensors {
				total += len(tensor.Data)
			}
			return total
		}
		whole := bytes()
		if share := Shorten(file, whole); share != 1 || bytes() != whole {
			t.Errorf("%s: a model that is small enough was cut to %v", path, share)
		}
		share := Shorten(file, 1)
		if left := float64(bytes()) / float64(whole); share >= 1 || left < 0.9*share || left > 1.2*share {
			t.Errorf("%s: %.2f of the weights are left, for a share of %.2f", path, left, share)
		}
		m, err := Load(file, Config{})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := m.Step([]Feed{{Tokens: make([]int32, 3)}}); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		m.Close()
	}
}
