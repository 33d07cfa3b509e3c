package fetch

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"edged/internal/testenv"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

// mockHub serves the repository o/r, in which each file holds its own name.
type mockHub struct {
	files []string
	// treeOnly is as some mirrors are, and pages the tree by two files.
	treeOnly bool
	// token, if set, is the only one that is let in. A refresh token of "old" is exchanged for it.
	token string
}

func blobID(content string) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}

func (h mockHub) start(t *testing.T) *httptest.Server {
	reply := func(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) }
	routes := http.NewServeMux()
	if !h.treeOnly {
		routes.HandleFunc("/api/models/o/r/revision/main", func(w http.ResponseWriter, _ *http.Request) {
			var siblings []map[string]string
			for _, file := range h.files {
				siblings = append(siblings, map[string]string{"rfilename": file})
			}
			reply(w, map[string]any{"id": "o/r", "sha": commit, "siblings": siblings})
		})
	}
	routes.HandleFunc("/api/models/o/r/tree/{revision}", func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("cursor"))
		files := h.files[from:]
		if h.treeOnly && len(files) > 2 {
			files = files[:2]
			w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?recursive=true&cursor=%d>; rel="next"`, r.Host, r.URL.Path, from+2))
		}
		var entries []map[string]any
		for _, file := range files {
			entries = append(entries, map[string]any{"type": "file", "path": file, "size": len(file), "oid": blobID(file)})
		}
		reply(w, entries)
	})
	routes.HandleFunc("/o/r/resolve/{revision}/{file...}", func(w http.ResponseWriter, r *http.Request) {
		file := r.PathValue("file")
		w.Header().Set("X-Repo-Commit", commit)
		if !slices.Contains(h.files, file) {
			w.Header().Set("X-Error-Code", "EntryNotFound")
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Etag", strconv.Quote(blobID(file)))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(file))
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/oauth/token" && r.PostFormValue("grant_type") == "refresh_token" && r.PostFormValue("refresh_token") == "old":
			reply(w, map[string]any{"access_token": h.token, "refresh_token": "new", "expires_in": 30 * 24 * 3600})
		case h.token != "" && r.Header.Get("Authorization") != "Bearer "+h.token:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name) // Python takes an empty one for a value
		}
	}
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HUB_DISABLE_TELEMETRY", "1")
	return server
}

// outcome lists the models and then the release's files, each with the file of the repository that it is, if that has another name.
func outcome(t *testing.T, named ...string) (result, said string) {
	dir := filepath.Join(t.TempDir(), "out")
	found, err := Resolve(t.Context(), named, Options{Out: dir, Say: func(format string, args ...any) { said += fmt.Sprintf(format+"\n", args...) }})
	if err != nil {
		return err.Error(), said
	}
	words := slices.Concat(found.Paths, []string{"in", found.Home.Dir})
	err = fs.WalkDir(os.DirFS(dir), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, file))
		if string(content) != file {
			file += "=" + string(content)
		}
		words = append(words, file)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(dir+"/", "", dir, ".:").Replace(strings.Join(words, " ")), said
}

func TestARepositoryBecomesAReleasesFolder(t *testing.T) {
	for _, c := range []struct{ files, named, want string }{
		{"config.json model.safetensors onnx/config.json onnx/model.onnx onnx/model_int8.onnx", "", "onnx/model.onnx in .: config.json onnx/model.onnx"},
		{"labels.txt x tflite/int8/a.tflite", "", "tflite/int8/a.tflite in .: labels.txt tflite/int8/a.tflite"},
		{"config.json v1/m.onnx v2/m.onnx v2/config.json", "hf://o/r/v2/", "m.onnx in .: config.json=v2/config.json m.onnx=v2/m.onnx"},
		{"v2/m.onnx v2/config.json v2/s.onnx", "hf://o/r/v2/m.onnx hf://o/r/v2/s.onnx", "m.onnx s.onnx in .: config.json=v2/config.json m.onnx=v2/m.onnx s.onnx=v2/s.onnx"},
		{"det/m.onnx rec/m.onnx rec/keys.txt other/a.txt", "", "det/m.onnx rec/m.onnx in .: det/m.onnx rec/keys.txt rec/m.onnx"},
		{"weights", "hf://o/r/weights", "weights in .: weights"},
		{"../a.onnx b.onnx", "", "b.onnx in .: b.onnx"},
		{"a.onnx b;c.onnx", "", "hf://o/r has 2 models, so name the one to use, and any lighter ones after it:\n  hf://o/r/a.onnx\n  'hf://o/r/b;c.onnx'"},
		{"model.safetensors", "", "hf://o/r: it has no ONNX, TFLite or GGUF file: only the model's own code"},
		{"model.safetensors", "hf://o/r/model.safetensors", "hf://o/r/model.safetensors holds only weights"},
		{"a.onnx", "hf://o/typo", "hf://o/typo: the hub lists no such repository"},
		{"a.onnx", "hf://o/r hf://o/r/a.onnx", "hf://o/r is a whole repository"},
		{"a.onnx", "a.onnx", "--out is where"},
	} {
		for _, treeOnly := range []bool{false, true} {
			mockHub{files: strings.Fields(c.files), treeOnly: treeOnly}.start(t)
			got, _ := outcome(t, strings.Fields(cmp.Or(c.named, "hf://o/r"))...)
			if got != c.want && (strings.Contains(c.want, ".:") || !strings.HasPrefix(got, c.want)) {
				t.Errorf("%s:\n got %s\nwant %s", c.files, got, c.want)
			}
		}
	}
}

func python(t *testing.T, script string) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.Command(testenv.Tool(t, "hub/bin/python"), "-c", "import huggingface_hub as hub\n"+script)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &complaints)
	}
	return strings.TrimSpace(string(out))
}

var embedder = mockHub{files: []string{"config.json", "onnx/model.onnx", "onnx/model_fp16.onnx"}}

const embedderRelease = "onnx/model.onnx in .: config.json onnx/model.onnx"

func TestTheHubsOwnCacheServesOffline(t *testing.T) {
	server := embedder.start(t)
	python(t, `hub.snapshot_download("o/r")`)
	server.Close()
	t.Setenv("HF_HUB_OFFLINE", "1")
	if got, said := outcome(t, "hf://o/r"); got != embedderRelease || strings.Contains(said, "does not say whether") {
		t.Errorf("got %s\n%s", got, said)
	}
	if got, _ := outcome(t, "hf://o/other"); !strings.Contains(got, "not in the cache, and HF_HUB_OFFLINE is set") {
		t.Errorf("got %s", got)
	}
}

func TestTheHubsOwnClientReadsOurCache(t *testing.T) {
	server := embedder.start(t)
	if got, said := outcome(t, "hf://o/r"); got != embedderRelease || !strings.Contains(said, "onnx/model_fp16.onnx") {
		t.Errorf("got %s\n%s", got, said)
	}
	server.Close()
	t.Setenv("HF_HUB_OFFLINE", "1")
	got := python(t, `print(open(hub.hf_hub_download("o/r", "onnx/model.onnx")).read(), hub.scan_cache_dir().warnings,
      hub.try_to_load_from_cache("o/r", "labels.txt") is hub._CACHED_NO_EXIST)`)
	if got != "onnx/model.onnx [] True" {
		t.Errorf("got %s", got)
	}
}

func TestAnExpiredLoginIsRenewedForBothClients(t *testing.T) {
	private := embedder
	private.token = "fresh"
	for refresh, want := range map[string]string{"old": embedderRelease, "revoked": "renew it with hf auth login"} {
		private.start(t)
		home := os.Getenv("HF_HOME")
		files := map[string]string{
			"token":         "stale",
			"stored_tokens": "[oauth-me]\nhf_token = stale\nrefresh_token = " + refresh + "\nexpires_at = 1\n\n[work]\nhf_token = other\n\n",
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if err := os.WriteFile(filepath.Join(home, name), []byte(files[name]), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := outcome(t, "hf://o/r"); !strings.Contains(got, want) {
			t.Errorf("with the refresh token %s: %s", refresh, got)
		}
		stored, errRead := os.ReadFile(filepath.Join(home, "stored_tokens"))
		info, errStat := os.Stat(filepath.Join(home, "token"))
		if err := errors.Join(errRead, errStat); err != nil || info.Mode() != 0o600 || strings.Contains(string(stored), "refresh_token = new") != (refresh == "old") {
			t.Errorf("with the refresh token %s: %v\n%s", refresh, err, stored)
		}
		if refresh != "old" {
			continue
		}
		if got := python(t, `print(hub.get_token(), hub.utils.get_stored_tokens())`); got != "fresh {'oauth-me': 'fresh', 'work': 'other'}" {
			t.Errorf("the hub's own client has %s", got)
		}
	}
}
