package agent

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/client"
	"edged/internal/testenv"
)

func TestOpenAIsClientGetsSentenceTransformersEmbeddings(t *testing.T) {
	t.Parallel()
	python := testenv.Tool(t, "clients/bin/python")
	r := newRig(t)
	dir := filepath.Join(r.ModelsDir, "m")
	testmodel.Write(t, filepath.Join(dir, "model.toml"), "name = 'm'\nversion = '1'\ntask = 'embed'\nvariant.file = 'model.onnx'\nembed.max_tokens = 256")
	for _, file := range []string{"model.onnx", "tokenizer.json"} {
		if err := os.Symlink(testenv.Tool(t, "models/minilm/"+file), filepath.Join(dir, file)); err != nil {
			t.Fatal(err)
		}
	}
	r.start()
	out, err := exec.Command(python, "testdata/embeddings.py", r.Socket, "../task/testdata/minilm.jsonl").CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Error(err)
	}
}

func TestAnotherDeviceAnswersOnlyInTheSameVectorSpace(t *testing.T) {
	t.Parallel()
	other := newRig(t)
	testmodel.EmbedRelease(t, filepath.Join(other.ModelsDir, "m"), "version = '2'", testmodel.Embedder(1))
	other.start()
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: socketTransport(other.Socket), Rewrite: func(p *httputil.ProxyRequest) {
		p.Out.URL.Scheme = "http"
		p.Out.URL.Host = "edged"
	}})
	defer proxy.Close()

	r := newRig(t)
	testmodel.Write(t, r.ConfigFile, "fallback.remote = '"+proxy.URL+"'")
	dir := testmodel.EmbedRelease(t, filepath.Join(r.ModelsDir, "m"), "version = '1'", testmodel.Embedder(1))
	r.start()
	own, err := r.Embed(t.Context(), "m", "a note")
	if err != nil {
		t.Fatal(err)
	}

	// No worker is started from files that have changed.
	worker := r.awaitServing("1a").Models[0].WorkerPID
	testmodel.Write(t, filepath.Join(dir, "a.onnx"), "torn")
	if err := syscall.Kill(worker, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	r.await("the worker to be missed", func(s *client.Status) bool { return !s.Ready })
	got, err := r.Embed(t.Context(), "m", "a note")
	if err != nil || got.Fallback != "remote" || got.Space != "m" || !slices.Equal(got.Embeddings[0], own.Embeddings[0]) {
		t.Errorf("got %+v, %v", got, err)
	}

	testmodel.EmbedRelease(t, filepath.Join(other.ModelsDir, "m"), "version = '3'\nembed.space = 'next'", testmodel.Embedder(2))
	other.awaitServing("3a")
	transport := socketTransport(r.Socket)
	defer transport.CloseIdleConnections()
	for _, path := range []string{"/v1/embeddings", "/v1/models/m/predict"} {
		response, err := transport.RoundTrip(postJSON(t, path, `{"model": "m", "input": "a note"}`))
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != http.StatusServiceUnavailable || !strings.Contains(string(body), "another vector space") {
			t.Errorf("%s: got %d %s, %v", path, response.StatusCode, body, err)
		}
	}
}

func postJSON(t *testing.T, path, body string) *http.Request {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://edged"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	return request
}
