package hub

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// fakeHub redirects to a second host for the bytes, as the real one does.
type fakeHub struct {
	content []byte
	// interfere, if set, reports whether it has answered in the hub's place.
	interfere func(http.ResponseWriter, *http.Request) bool

	mu                           sync.Mutex
	cutAfter, sent               int
	spoil, stall, ignoresRange   bool
	hubToken, storageToken, path string
}

func newHub(t *testing.T) (*fakeHub, *httptest.Server) {
	h := &fakeHub{content: bytes.Repeat([]byte("weights "), 10_000)}
	storage := httptest.NewServer(http.HandlerFunc(h.store))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.hubToken, h.path = r.Header.Get("Authorization"), r.URL.EscapedPath()
		h.mu.Unlock()
		if h.interfere != nil && h.interfere(w, r) {
			return
		}
		w.Header().Set("X-Repo-Commit", strings.Repeat("c", 40))
		if code, err := strconv.Atoi(filepath.Base(r.URL.Path)); err == nil {
			w.WriteHeader(code)
			return
		}
		w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(h.content)))
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(h.content)))
		http.Redirect(w, r, storage.URL, http.StatusFound)
	}))
	t.Cleanup(storage.Close)
	t.Cleanup(front.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_ENDPOINT", front.URL+"/")
	return h, front
}

func (h *fakeHub) store(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	from := 0
	if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from); err != nil || h.ignoresRange {
		from = 0
	}
	rest, stall := bytes.Clone(h.content[from:]), h.stall
	w.Header().Set("Content-Length", strconv.Itoa(len(rest)))
	if h.cutAfter > 0 {
		rest = rest[:min(len(rest), h.cutAfter)]
	}
	if h.spoil {
		rest[0]++
	}
	h.sent, h.storageToken, h.stall = h.sent+len(rest), r.Header.Get("Authorization"), false
	h.mu.Unlock()
	if from > 0 {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, len(h.content)-1, len(h.content)))
		w.WriteHeader(http.StatusPartialContent)
	}
	if stall {
		<-r.Context().Done()
		return
	}
	_, _ = w.Write(rest)
}

func (h *fakeHub) fetch(t *testing.T, text string) error {
	t.Helper()
	c, err := FromEnvironment()
	address, wrong := Parse(text)
	if err = errors.Join(err, wrong); err != nil {
		return err
	}
	defer c.Close()
	c.pause = time.Millisecond
	path, err := c.Fetch(t.Context(), address)
	if got, _ := os.ReadFile(path); err == nil && !bytes.Equal(got, h.content) {
		t.Fatalf("%s holds %d other bytes", path, len(got))
	}
	return err
}

const model = "hf://owner/repo/onnx/model.onnx"

func TestADownloadResumesAndIsThenCached(t *testing.T) {
	h, front := newHub(t)
	h.cutAfter = 7000
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "1500000000000")
	t.Setenv("HF_TOKEN", " secret\n")
	for range 2 {
		if err := h.fetch(t, model); err != nil || h.sent != len(h.content) {
			t.Fatalf("%v, with %d bytes sent of %d", err, h.sent, len(h.content))
		}
	}
	if h.hubToken != "Bearer secret" || h.storageToken != "" {
		t.Errorf("the hub saw the token %q, and its storage %q", h.hubToken, h.storageToken)
	}
	front.Close()
	if err := h.fetch(t, model); err != nil {
		t.Errorf("with the hub down: %v", err)
	}
	t.Setenv("HF_HUB_OFFLINE", "True")
	if err, other := h.fetch(t, model), h.fetch(t, model+"2"); err != nil || !errors.Is(other, ErrNotCached) {
		t.Errorf("offline: %v, and for another file %v", err, other)
	}
}

func TestWhatAnEarlierRunLeftIsUsed(t *testing.T) {
	for _, ignoresRange := range []bool{false, true} {
		h, _ := newHub(t)
		h.ignoresRange = ignoresRange
		left := filepath.Join(os.Getenv("HF_HOME"), fmt.Sprintf("hub/models--owner--repo/blobs/%x.incomplete", sha256.Sum256(h.content)))
		if err := errors.Join(os.MkdirAll(filepath.Dir(left), 0o755), os.WriteFile(left, h.content[:30_000], 0o644), h.fetch(t, model)); err != nil || (h.sent == 50_000) == ignoresRange {
			t.Errorf("%v, with %d bytes sent", err, h.sent)
		}
	}
}

func TestStallsAndSpoiltBytes(t *testing.T) {
	h, _ := newHub(t)
	h.spoil, h.stall = true, true
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.3")
	if err := h.fetch(t, model); err == nil || !strings.Contains(err.Error(), "thrown away") {
		t.Fatal(err)
	}
	h.spoil = false
	if err := h.fetch(t, " HF://owner/repo@refs%2Fpr%2F1/a b#.onnx "); err != nil || h.path != "/owner/repo/resolve/refs%2Fpr%2F1/a%20b%23.onnx" {
		t.Errorf("%v, from %s", err, h.path)
	}
}

func TestRefusalsNameARemedy(t *testing.T) {
	h, _ := newHub(t)
	for text, want := range map[string]string{
		"hf://o/r/404": "check the names", "hf://o/r/401": "HF_TOKEN", "hf://o/r/503": "try again later", "hf://o/r/200": "no usable ETag",
		"hf://o": "write hf://OWNER/REPO", "hf://o/r/../../x": "write hf://", "hf://../r/x": "write hf://", "hf://o/r@..%2F../x": "write hf://",
	} {
		if err := h.fetch(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "soon")
	if err := h.fetch(t, model); err == nil || !strings.Contains(err.Error(), "number of seconds") {
		t.Error(err)
	}
}

func TestTheCacheRemembersWhatTheHubLacks(t *testing.T) {
	h, front := newHub(t)
	const absent = "hf://owner/repo/404"
	if err := h.fetch(t, absent); !errors.Is(err, ErrMissing) {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(os.Getenv("HF_HOME"), "hub/models--owner--repo/.no_exist", strings.Repeat("c", 40), "404")); err != nil {
		t.Error(err)
	}
	front.Close()
	c, err := FromEnvironment()
	if err != nil {
		t.Fatal(err)
	}
	c.pause = time.Millisecond
	unknown := Address{"owner/repo", "main", "labels.txt"}
	if _, err := c.Fetch(t.Context(), unknown); err == nil || errors.Is(err, ErrMissing) || errors.Is(err, ErrNotCached) {
		t.Errorf("a fault with the first file is %v", err)
	}
	if _, err := c.Fetch(t.Context(), Address{"owner/repo", "main", "404"}); !errors.Is(err, ErrMissing) {
		t.Errorf("a file that was absent is %v", err)
	}
	if _, err := c.Fetch(t.Context(), unknown); !errors.Is(err, ErrNotCached) || !strings.Contains(err.Error(), "cannot reach the hub") {
		t.Errorf("once the cache stands in for the hub, an unknown file is %v", err)
	}
}

func TestABusyHubIsAskedAgainWhenItSays(t *testing.T) {
	h, _ := newHub(t)
	var asked atomic.Int32
	h.interfere = func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "later") {
			w.Header().Set("Retry-After", "3600")
		} else if asked.Add(1)%3 == 0 {
			return false
		}
		w.WriteHeader([]int{http.StatusTooManyRequests, http.StatusServiceUnavailable}[asked.Load()%2])
		return true
	}
	if err := h.fetch(t, model); err != nil {
		t.Error(err)
	}
	if err := h.fetch(t, model+"later"); err == nil || !strings.Contains(err.Error(), "try again later, in 1h0m0s") {
		t.Error(err)
	}
	date := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	if got := retryAfter(http.Header{"Retry-After": {date}}); got.Round(10*time.Minute) != time.Hour {
		t.Errorf("%s is in %v", date, got)
	}
}

func TestAMirrorsRedirectIsFollowedWithoutTheToken(t *testing.T) {
	h, front := newHub(t)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, front.URL+r.URL.Path, http.StatusPermanentRedirect)
	}))
	defer mirror.Close()
	t.Setenv("HF_ENDPOINT", mirror.URL)
	t.Setenv("HF_TOKEN", "the mirror's")
	h.interfere = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("the token went on with %s", r.Method)
		}
		return false
	}
	if err := h.fetch(t, model); err != nil {
		t.Error(err)
	}
}

func TestAStaleTokenStillGetsPublicFiles(t *testing.T) {
	h, _ := newHub(t)
	t.Setenv("HF_TOKEN", "stale")
	h.interfere = func(w http.ResponseWriter, r *http.Request) bool {
		stale := r.Header.Get("Authorization") != ""
		if stale {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return stale
	}
	if err := h.fetch(t, model); err != nil {
		t.Error(err)
	}
	if err := h.fetch(t, "hf://o/r/401"); err == nil || !strings.Contains(err.Error(), "hf auth login") {
		t.Error(err)
	}
}

// A file in place of each folder stands for a cache that cannot be written, which permissions cannot show to root.
func TestACacheThatCannotBeWrittenIsStillRead(t *testing.T) {
	h, _ := newHub(t)
	repo := filepath.Join(os.Getenv("HF_HOME"), "hub/models--owner--repo")
	held := filepath.Join(repo, "snapshots", strings.Repeat("c", 40), "onnx/model.onnx")
	err := errors.Join(os.MkdirAll(filepath.Dir(held), 0o755), os.WriteFile(held, h.content, 0o644))
	for _, folder := range []string{"refs", "blobs", ".no_exist"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(repo, folder), nil, 0o644))
	}
	if err = errors.Join(err, h.fetch(t, model)); err != nil || h.sent != 0 {
		t.Errorf("%v, with %d bytes sent", err, h.sent)
	}
	if err := h.fetch(t, "hf://owner/repo/404"); !errors.Is(err, ErrMissing) {
		t.Error(err)
	}
	if err := h.fetch(t, model+"2"); err != nil || h.sent != len(h.content) {
		t.Errorf("a file that it lacks: %v, with %d bytes sent", err, h.sent)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("hf://owner/repo@refs%2Fpr%2F1/onnx/model.onnx")
	f.Fuzz(func(t *testing.T, text string) {
		a, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(a.String()); err != nil || again != a || a.File != "" && !filepath.IsLocal(a.File) || !filepath.IsLocal(a.Revision) {
			t.Errorf("%q gives %+v, and then %+v, %v", text, a, again, err)
		}
	})
}
