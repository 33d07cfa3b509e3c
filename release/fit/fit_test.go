package fit

import (
	"path/filepath"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
)

func TestLeastCountsTheReleasesCacheAndSkipsWhatIsUnreadable(t *testing.T) {
	dir := filepath.Dir(testenv.Shared(t, "models/stories260K.gguf"))
	least := func(slots string) map[string]int64 {
		return Least(dir, []byte("name = 'm'\nversion = '1'\nchat = {context = 100, slots = "+slots+"}\n[[variant]]\nfile = 'stories260K.gguf'\n[[variant]]\nfile = 'absent.gguf'"))
	}
	const slotBytes = 100 * 5 * 4 * 8 * 2 * 2
	one, many := least("1"), least("16")
	if grown := many["stories260K"] - one["stories260K"]; len(one) != 1 || grown < 15*slotBytes || grown > 16*slotBytes {
		t.Errorf("got %v with one slot, and %v with sixteen", one, many)
	}
}

func TestOnePoolAndOneWorkerAreCountedOnce(t *testing.T) {
	e := engine.Estimate{Host: engine.Footprint{Weights: 1, Overhead: 10, Loading: 100}, GPU: engine.Footprint{Weights: 1000, Cache: 10000}}
	apart := Pool(e)
	e.Unified = true
	if shared := Pool(e); apart.Peak() != 111 || shared.Peak() != 11111 || Together([]engine.Footprint{apart, shared}) != 11112 {
		t.Errorf("got %+v and %+v", apart, shared)
	}
}

func TestAVariantsEntriesShareOneProcess(t *testing.T) {
	dir := filepath.Dir(testenv.Shared(t, "models/mnist.onnx"))
	estimate := func(entries ...manifest.Entry) engine.Footprint {
		e, err := OnCPU(dir, manifest.Variant{Entries: entries}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return e.Host
	}
	digits, faces := manifest.Entry{Name: "digits", File: "mnist.onnx"}, manifest.Entry{Name: "faces", File: "ultraface-rfb-320.onnx"}
	a, b, both := estimate(digits), estimate(faces), estimate(digits, faces)
	if both.Weights != a.Weights+b.Weights || both.Activations != a.Activations+b.Activations || both.Overhead != max(a.Overhead, b.Overhead) {
		t.Errorf("got %+v for %+v and %+v", both, a, b)
	}
}
