package fallback

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"edged/agent/internal/config"
	"edged/release/space"
)

// unitVectors gives each of the fingerprint's texts an axis of its own. Each shift makes another space.
func unitVectors(shift int) [][]float32 {
	vectors := make([][]float32, len(space.Texts()))
	for i := range vectors {
		vectors[i] = make([]float32, len(vectors))
		vectors[i][(i+shift)%len(vectors)] = 1
	}
	return vectors
}

// embedder is a remote endpoint. It lists the fingerprint's vectors backwards, as OpenAI's form allows.
type embedder struct {
	shift, version atomic.Int32
	restless       atomic.Bool  // its version changes after each answer
	texts          atomic.Int32 // counts the callers' requests that reached it
}

func (e *embedder) answer(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(versionHeader, fmt.Sprint(e.version.Load()))
	if e.restless.Load() {
		e.version.Add(1)
	}
	var request struct {
		Model string
		Input []string
	}
	_ = json.NewDecoder(r.Body).Decode(&request) // a caller's request is plain text
	if r.URL.Path != embeddingsPath || request.Model != "notes" || !slices.Equal(request.Input, space.Texts()) {
		e.texts.Add(1)
		fmt.Fprint(w, `{"embeddings":[[1]]}`)
		return
	}
	var data []map[string]any
	for i, vector := range slices.Backward(unitVectors(int(e.shift.Load()))) {
		data = append(data, map[string]any{"index": i, "embedding": vector})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
}

// failingDevice has a remote endpoint, and a model that cannot answer.
func failingDevice(t *testing.T, remote http.HandlerFunc, local Local) *device {
	d := newDevice(t, config.Fallback{Remote: serve(t, remote)})
	d.chain.Local = func(*http.Request) Local { return local }
	d.code.Store(http.StatusServiceUnavailable)
	return d
}

const (
	predictNotes = "/v1/models/notes/predict"
	remoteFailed = refused + `"no worker; the remote endpoint failed too: `
)

func localNotes() Local {
	return Local{Name: "notes", Loaded: true, Space: &space.Fingerprint{Name: "notes-2", Vectors: unitVectors(0)}}
}

func TestARemotesVectorsPassOnlyInTheDevicesSpace(t *testing.T) {
	var remote embedder
	d := failingDevice(t, remote.answer, localNotes())
	for _, path := range []string{embeddingsPath, predictNotes, "/v2/models/notes/infer"} {
		remote.shift.Store(0)
		d.expect(path, "a note", `200 remote/unknown/ {"embeddings":[[1]]}`)
		remote.shift.Store(1) // under the same version
		before := remote.texts.Load()
		d.expect(path, "a note", remoteFailed+"its notes has another vector space than the device's")
		if remote.texts.Load() != before {
			t.Errorf("%s: the text left the device for nothing", path)
		}
	}
	remote.shift.Store(0)
	answer := httptest.NewRecorder()
	failing := d.chain.Wrap(func(w http.ResponseWriter, _ *http.Request, _ []byte) { w.WriteHeader(http.StatusServiceUnavailable) })
	failing(answer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, predictNotes, nil), []byte("a note"))
	if got := answer.Header().Get(spaceHeader); got != "notes-2" {
		t.Errorf("the answer names the space %q", got)
	}
	remote.restless.Store(true)
	d.expect(predictNotes, "a note", remoteFailed+"it was updated while")
}

func TestVectorsThatCannotBeComparedDoNotPass(t *testing.T) {
	var remote embedder
	d := failingDevice(t, remote.answer, Local{Name: "notes"})
	d.expect(embeddingsPath, "a note", remoteFailed+"its vectors cannot be compared")
	d.expect(predictNotes, "a note", remoteFailed+"its vectors cannot be compared")

	labels := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"labels":[]}`) }
	failingDevice(t, labels, Local{Name: "pets"}).expect("/v1/models/pets/predict", "a photograph", "200 remote/")
	failingDevice(t, labels, localNotes()).expect(predictNotes, "a note", remoteFailed+"its notes has another vector space")
	failingDevice(t, http.NotFound, localNotes()).expect(predictNotes, "a note", remoteFailed+"its vectors could not be compared")
}

// FuzzReadVectors holds that no answer of a remote passes for the device's space without a vector for each text.
func FuzzReadVectors(f *testing.F) {
	f.Add(`{"data": [` + strings.Repeat(`{"index": 1, "embedding": [1, 0]}, `, 7) + `{"embedding": null}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		vectors, err := readVectors([]byte(body))
		if err == nil && space.Compare(unitVectors(0), vectors) == nil && len(vectors) != len(space.Texts()) {
			t.Errorf("%v passed", vectors)
		}
	})
}
