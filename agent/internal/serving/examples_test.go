package serving

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/agent/internal/worker"
	"edged/internal/testenv"
	"edged/release/check/examples"
	"edged/release/manifest"
	"edged/release/selftest"
	"edged/task/media/sample"
)

// misordering is a worker on a board that, where it is wrong, gives each class another's score.
type misordering struct{ onBoard }

func (w misordering) Run(ctx context.Context, call worker.Call) (worker.Result, error) {
	result, err := w.Worker.Run(ctx, call)
	result.Placement = w.place
	if err == nil && w.wrong {
		scores := result.Outputs[0].Data
		result.Outputs[0].Data = slices.Concat(scores[4:], scores[:4])
	}
	return result, err
}

func TestSignedExamplesChooseTheBackEndOrKeepAReleaseFromServing(t *testing.T) {
	dir, samples := filepath.Dir(testenv.SmallModel()), t.TempDir()
	m, err := manifest.Load(dir)
	if err == nil {
		err = os.WriteFile(filepath.Join(samples, "a.jpg"), sample.Photo().Data, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	signed, _, err := examples.Make(t.Context(), m, dir, samples)
	if err != nil {
		t.Fatal(err)
	}
	source := Source{Dir: dir, Name: m.Name, Digest: "digest", SelfTests: func(file string) []byte {
		return map[string][]byte{selftest.ExamplesKey: signed}[file]
	}}
	for want, wrong := range map[string][]string{half: nil, full: {half}, cpu: {half, full}, "": {half, full, cpu}} {
		f, b := withBoard(t, worker.Vulkan, wrong...)
		f.start = func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
			w, err := b.start(ctx, spec)
			return misordering{w.(onBoard)}, err
		}
		err := f.Activate(t.Context(), source, nil)
		got := ""
		if err == nil {
			got = f.Models()[0].Backend + " " + f.Models()[0].Precision
		}
		if got != want || err != nil && (!errors.Is(err, selftest.ErrWrong) || !strings.Contains(err.Error(), "its examples")) {
			t.Errorf("wrong in %q, it serves in %q: %v", wrong, got, err)
		}
	}
}
