package serving

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/task"
)

func (f *fixture) embedder(settings string, seeds ...uint64) Source {
	var models []string
	for _, seed := range seeds {
		models = append(models, testmodel.Embedder(seed))
	}
	return Source{Dir: testmodel.EmbedRelease(f.t, filepath.Join(f.t.TempDir(), "m"), settings, models...), Name: "m"}
}

// embedded returns the version and the space of an answer.
func (f *fixture) embedded() string {
	f.t.Helper()
	lease := f.lease()
	defer lease.Done()
	_, origin, err := lease.Predict(f.t.Context(), task.Request{Texts: []string{"a note"}})
	if err != nil {
		f.t.Fatal(err)
	}
	return origin.Version + " " + origin.Space
}

func TestAnUpdateKeepsTheVectorSpaceOrRenamesIt(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		settings       string
		seed           uint64
		proven         bool
		refusal, serve string
	}{
		{settings: "version = '1'", seed: 1, serve: "1 m"},
		{settings: "version = '2'\nembed.max_tokens = 64", seed: 1, serve: "2 m"},
		{settings: "version = '3'", seed: 2, refusal: "changes the vector space of version 2", serve: "2 m"},
		{settings: "version = '4'\nembed.pooling = 'max'", seed: 1, refusal: "a cosine of", serve: "2 m"},
		{settings: "version = '5'\nembed.dimensions = 8", seed: 1, refusal: "8 numbers, not 16", serve: "2 m"},
		{settings: "version = '6'\nembed.space = 'next'", seed: 2, serve: "6 next"},
		{settings: "version = '0'\nembed.space = 'next'", seed: 3, proven: true, serve: "0 next"},
	} {
		source := f.embedder(c.settings, c.seed)
		source.Digest = "digest of " + c.settings
		source.Proven = c.proven
		committed := false
		err := f.Activate(t.Context(), source, func() error {
			committed = true
			return nil
		})
		if committed != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%q: got %v, want %q", c.settings, err, c.refusal)
		}
		if got := f.embedded(); got != c.serve {
			t.Errorf("after %q, %s serves, not %s", c.settings, got, c.serve)
		}
	}
}

func TestALadderOfTwoVectorSpacesLoadsOnlyIfItWasSigned(t *testing.T) {
	f := newFixture(t)
	if err := f.Activate(t.Context(), f.embedder("version = '1'", 1, 1), nil); err != nil {
		t.Fatal(err)
	}
	mixed := f.embedder("version = '2'", 1, 2)
	if err := f.Activate(t.Context(), mixed, nil); !strings.Contains(fmt.Sprint(err), "variant b has another vector space than variant a") {
		t.Errorf("unsigned: got %v", err)
	}
	mixed.Digest = "signed"
	if err := f.Activate(t.Context(), mixed, nil); err != nil {
		t.Errorf("signed: got %v", err)
	}
}
