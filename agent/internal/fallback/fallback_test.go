package fallback

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"edged/agent/internal/config"
	"edged/agent/internal/testmodel"
)

// device is a Chain around a model that echoes, or refuses as a test says.
type device struct {
	t          *testing.T
	url        string
	chain      *Chain
	code       atomic.Int32
	generation atomic.Uint64
}

func newDevice(t *testing.T, settings config.Fallback) *device {
	d := &device{t: t}
	d.code.Store(http.StatusOK)
	settings.RemoteTimeout = max(settings.RemoteTimeout, time.Minute)
	d.chain = &Chain{Settings: func() config.Fallback { return settings }, Generation: d.generation.Load, Notify: func(string, string) {}}
	d.chain.Local = func(*http.Request) Local { return Local{Loaded: true} }
	handle := d.chain.Wrap(func(w http.ResponseWriter, _ *http.Request, body []byte) {
		code := int(d.code.Load())
		if code != http.StatusOK {
			body = []byte(`{"error": "no worker"}`)
			w.Header().Set("Retry-After", "7")
		}
		w.Header().Set("Edged-Variant", "local")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(code)
		_, _ = w.Write(body)
		_ = http.NewResponseController(w).Flush()
	})
	d.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handle(w, r, body)
	})
	return d
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// expect posts a body of unknown length, and checks the answer's code, mark, variant, Retry-After and body.
func (d *device) expect(path, body, want string, header ...string) {
	d.t.Helper()
	request, _ := http.NewRequest(http.MethodPost, d.url+path, io.MultiReader(strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		d.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	h := response.Header
	if got := fmt.Sprintf("%d %s/%s/%s %s", response.StatusCode, h.Get(markHeader), h.Get("Edged-Variant"), h.Get("Retry-After"), answer); !strings.HasPrefix(got, want) {
		d.t.Errorf("got  %.200s\nwant %.200s", got, want)
	}
}

const refused = `503 /local/7 {"error":`

func TestNothingFallsBackUnasked(t *testing.T) {
	d := newDevice(t, config.Fallback{})
	d.expect("/p", "cat", "200 /local/ cat")
	d.code.Store(503)
	d.expect("/p", "cat", refused)
}

func TestTheCacheAnswersOnlyTheExactRequestToTheSameRelease(t *testing.T) {
	d := newDevice(t, config.Fallback{CacheBytes: 1 << 20})
	d.expect("/p", "cat", "200 /local/ cat")
	d.expect("/p", "cat", "200 /local/ cat")
	for _, code := range []int32{429, 500, 503} {
		d.code.Store(code)
		d.expect("/p", "cat", "200 cache/local/ cat")
	}
	d.expect("/p", "dog", refused)
	d.expect("/p?top_k=1", "cat", refused)
	d.expect("/p", "cat", refused, "Edged-Lowest-Variant", "large")
	d.code.Store(400)
	d.expect("/p", "cat", "400")
	d.code.Store(503)
	d.generation.Add(1)
	d.expect("/p", "cat", refused)
}

func TestTheCacheIsBounded(t *testing.T) {
	d := newDevice(t, config.Fallback{CacheBytes: 16 << 10})
	body := func(i int) string { return strings.Repeat(strconv.Itoa(i), 1000) }
	for i := range 30 {
		d.expect("/p", body(i), "200")
	}
	d.expect("/p", body(12345), "200")
	d.code.Store(503)
	d.expect("/p", body(29), "200 cache")
	d.expect("/p", body(0), refused)
	d.expect("/p", body(12345), refused)
}

func TestTheRemoteGetsTheRequestButNotTheCallersCredentials(t *testing.T) {
	var asked atomic.Int32
	remote := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.URL, " ", string(body), " ", r.Header["Authorization"], r.Header["Cookie"], r.Header[localHeader])
	})
	d := newDevice(t, config.Fallback{CacheBytes: 1 << 20, Remote: remote + "/base", RemoteTokenFile: testmodel.Write(t, t.TempDir()+"/token", "\ufeffsecret\r\n")})
	d.expect("/p", "cat", "200 /local/ cat")
	d.code.Store(503)
	d.expect("/p", "cat", "200 cache/")
	d.expect("/p", "dog", refused+`"no worker; the request may not leave the device"}`, localHeader, "true")
	d.expect("/p", "dog", refused+`"no worker; the remote endpoint was not asked: no time is left`, "Edged-Deadline", "1us")
	d.expect("/p", strings.Repeat("x", maxBodyBytes+1), refused)
	if asked.Load() != 0 {
		t.Error("the remote was asked")
	}
	d.expect("/p?top_k=2", "dog", "200 remote/unknown/ /base/p?top_k=2 dog [Bearer secret] [] [true]", "Authorization", "Bearer local", "Cookie", "a=b")
}

func TestABodyTooLargeToKeepStillReachesTheModelWhole(t *testing.T) {
	body := strings.Repeat("0123456789", maxBodyBytes/9)
	newDevice(t, config.Fallback{CacheBytes: 1 << 20}).expect("/p", body, "200 /local/ "+body)
}

func TestARemoteThatFailsLeavesTheRefusal(t *testing.T) {
	var asked atomic.Int32
	d := newDevice(t, config.Fallback{Remote: serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch asked.Add(1); r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case "/slow":
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		default:
			panic(http.ErrAbortHandler)
		}
	})})
	d.code.Store(503)
	const too = refused + `"no worker; the remote endpoint `
	d.expect("/moved", "cat", too+"failed too: it answered 307")
	d.expect("/slow", "cat", too, "Edged-Deadline", "200ms")
	d.chain.remote.mu.Lock()
	d.chain.remote.rest = longestRest
	d.chain.remote.mu.Unlock()
	d.expect("/broken", "cat", too+"failed too")
	before := asked.Load()
	if d.expect("/broken", "cat", too+"failed too"); asked.Load() != before {
		t.Error("a remote that is down was given no rest")
	}
}

func TestALargeRemoteAnswerPassesThroughWholeOrBreaksOff(t *testing.T) {
	large := strings.Repeat("0123456789", maxHeldBytes/5)
	d := newDevice(t, config.Fallback{Remote: serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, large)
		if r.URL.Path == "/cut" {
			panic(http.ErrAbortHandler)
		}
	})})
	d.code.Store(503)
	d.expect("/p", "cat", "200 remote/unknown/ "+large)
	response, err := http.Post(d.url+"/cut", "text/plain", strings.NewReader("cat"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err == nil {
		t.Error("a part of the answer passed for the whole")
	}
}

func TestATransportCannotReadABodyThatWasGivenBack(t *testing.T) {
	lent := &loan{body: []byte("cat")}
	request := new(http.Request)
	lent.attach(request)
	lent.end()
	if got, err := io.ReadAll(request.Body); len(got) > 0 || err == nil {
		t.Errorf("read %q, %v", got, err)
	}
}
