package fleet

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edged/fleet/internal/controller"
	"edged/internal/testenv"
)

func serve(t *testing.T, dir string) (c *Client, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- controller.Serve(ctx, dir, nil) }()
	stop = sync.OnceFunc(func() { cancel(); must(t, <-stopped) })
	t.Cleanup(stop)
	c, err := NewClient(dir)
	must(t, err)
	_, err = c.Devices(ctx)
	must(t, err)
	return c, stop
}

// browser asks over plain HTTP, as one on the controller's machine may.
type browser struct {
	t      *testing.T
	origin string
	http.Client
}

func newBrowser(t *testing.T, c *Client) *browser {
	jar, err := cookiejar.New(nil)
	must(t, err)
	return &browser{t, "http://" + c.folder.HTTP.Local(), http.Client{Jar: jar}}
}

func (b *browser) ask(route, body string, status int, headers ...string) string {
	b.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(b.t.Context(), method, b.origin+path, strings.NewReader(body))
	must(b.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	resp, err := b.Do(req)
	must(b.t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if must(b.t, err); resp.StatusCode != status {
		b.t.Errorf("%s answered %d, want %d: %s", route, resp.StatusCode, status, answer)
	}
	return string(answer)
}

func TestRolesSessionsAndTheAuditLog(t *testing.T) {
	c, _ := serve(t, recordedFleet(t, ""))
	ctx, viewer, operator := t.Context(), newBrowser(t, c), newBrowser(t, c)
	token, err := c.Grant(ctx, " Vera ", "Viewer")
	must(t, err)
	_, err = c.Grant(ctx, "vera", "operator")
	wantError(t, err, "already has a token")
	wantError(t, c.Revoke(ctx, "operator"), "only operator's token")

	viewer.ask("GET /metrics", "", http.StatusUnauthorized)
	if page := viewer.ask("GET /devices/alpha", "", http.StatusOK); strings.Contains(page, "shapes") || !strings.Contains(page, "Sign in") {
		t.Errorf("a stranger was shown %s", page)
	}
	viewer.ask("POST /v1/session", `{"token":" `+token+`\r\n"}`, http.StatusOK)
	viewer.ask("GET /v1/devices", "", http.StatusOK)
	viewer.ask("POST /v1/rollouts/4/pause", "", http.StatusForbidden)

	link, err := c.DashboardLink(ctx)
	must(t, err)
	_, ticket, _ := strings.Cut(link, "#")
	operator.ask("GET /v1/devices", "", http.StatusUnauthorized, "Authorization: Bearer "+ticket)
	operator.ask("POST /v1/session", `{"token":"`+ticket+`"}`, http.StatusOK)
	newBrowser(t, c).ask("POST /v1/session", `{"token":"`+ticket+`"}`, http.StatusUnauthorized)
	operator.ask("POST /v1/rollouts/4/abort", "", http.StatusForbidden, "Sec-Fetch-Site: same-site")
	operator.ask("POST /v1/rollouts/4/abort", "", http.StatusForbidden, "Origin: https://elsewhere.example")
	operator.ask("POST /v1/rollouts/4/pause", "", http.StatusOK, "Sec-Fetch-Site: same-origin")
	operator.ask("DELETE /v1/session", "", http.StatusOK)
	operator.ask("GET /v1/devices", "", http.StatusUnauthorized)
	must(t, c.Revoke(ctx, "VERA"))
	viewer.ask("GET /v1/devices", "", http.StatusUnauthorized)

	entries, err := c.Audit(ctx, "ROLLOUT.p", 10)
	if must(t, err); len(entries) != 2 || entries[0].Actor != "operator" || entries[0].Subject != "rollout 4" || entries[1].Actor != "vera" || entries[1].Refusal == "" {
		t.Errorf("the audit log has %+v", entries)
	}
}

func TestEveryPageShowsMarkupAsTextAndMetricsMatchTheExampleAlerts(t *testing.T) {
	c, _ := serve(t, recordedFleet(t, ""))
	const markup = `<img src=x onerror="alert(1)">`
	_, err := c.Label(t.Context(), "alpha", "", map[string]string{"site": markup})
	must(t, err)
	_, err = c.Set(t.Context(), "pin.shapes", markup, PushOptions{Plan: Plan{Where: "site=" + markup}})
	must(t, err)
	token, err := c.Grant(t.Context(), "vera", "viewer")
	must(t, err)
	b, bearer := newBrowser(t, c), "Authorization: Bearer "+token
	for _, path := range []string{"/", "/?q=%3Cimg&sort=memory&page=9", "/devices/alpha", "/rollouts", "/rollouts/5", "/audit?q=img"} {
		if page := b.ask("GET "+path, "", http.StatusOK, bearer); strings.Contains(page, "<img src=x") || !strings.Contains(page, "&lt;img src=x") {
			t.Errorf("%s does not show the markup as text:\n%s", path, page)
		}
	}
	b.ask("GET /releases", "", http.StatusOK, bearer)
	b.ask("GET /devices/never?period=30d", "", http.StatusOK, bearer)
	b.ask("GET /rollouts/99", "", http.StatusNotFound, bearer)

	metrics := b.ask("GET /metrics", "", http.StatusOK, bearer)
	alerts, err := os.ReadFile(filepath.Join(testenv.Root(), "examples/fleet-alerts.yml"))
	must(t, err)
	for _, want := range append(regexp.MustCompile(`edged_\w+`).FindAllString(string(alerts), -1), `edged_fleet_model_devices{model="shapes",version="1.1.0"} 2`) {
		if !strings.Contains(metrics, "\n"+want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if strings.Contains(metrics, "alpha") {
		t.Error("a device's name is in the metrics")
	}
}

func TestAWebhookIsSignedAndGetsItsBacklogAfterARestart(t *testing.T) {
	var down atomic.Bool
	tried, delivered := make(chan bool, 100), make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		mac := hmac.New(sha256.New, []byte("sesame"))
		mac.Write(body)
		if down.Load() || req.Header.Get("Edged-Signature") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) {
			w.WriteHeader(http.StatusServiceUnavailable)
			tried <- true
			return
		}
		var entry AuditEntry
		_ = json.NewDecoder(bytes.NewReader(body)).Decode(&entry)
		delivered <- entry.Action
	}))
	defer receiver.Close()
	dir := recordedFleet(t, fmt.Sprintf("[[webhook]]\nurl = %q\nsecret_file = 'secret'\n", receiver.URL))
	must(t, os.WriteFile(filepath.Join(dir, "secret"), []byte("\ufeffsesame\r\n"), 0o600))
	down.Store(true)
	c, stop := serve(t, dir)
	_, err := c.Steer(t.Context(), 4, "pause", PushOptions{})
	must(t, err)
	_, err = c.Token(t.Context(), 1, 0)
	must(t, err)
	_, err = c.Steer(t.Context(), 4, "abort", PushOptions{})
	must(t, err)
	receive(t, tried)
	stop()
	down.Store(false)
	serve(t, dir)
	if got := receive(t, delivered) + " " + receive(t, delivered); got != "rollout.paused rollout.aborted" {
		t.Errorf("it got %s", got)
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing came")
	}
	return value
}
