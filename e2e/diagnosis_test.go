package e2e

import (
	"archive/zip"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// configure replaces the settings that newBoard gave, and has the daemon read them.
func (b *board) configure(settings string) {
	write(b.t, filepath.Join(b.dir, "edged.toml"), []byte(settings))
	must(b.t, b.Signal(syscall.SIGHUP))
}

// serveOnCPU starts the daemon without a driver, whose compiles would take most of a test's time.
func (b *board) serveOnCPU(c *controller, name string) {
	b.daemon = start(b.t, "edged", b.flagsForCPU()...)
	within(b.t, patience, name+" online", func() bool { return c.device(name).Online })
}

func (b *board) flagsForCPU() []string {
	return []string{"serve", "--config", filepath.Join(b.dir, "edged.toml"), "--state-dir", b.state,
		"--socket", filepath.Join(b.dir, "sock"), "--sysfs-root", filepath.Join(b.dir, "sys"), "--backend", "cpu"}
}

func wantAll(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.4000s", what, part, text)
		}
	}
}

// support returns the files of a device's support bundle, by name.
func (c *controller) support(name string, code int, complaints ...string) map[string]string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "support.zip")
	c.ctl("support", name, "--out", path).want(code, complaints...)
	archive, err := zip.OpenReader(path)
	must(c.t, err)
	defer archive.Close()
	files := map[string]string{}
	for _, file := range archive.File {
		content, err := fs.ReadFile(archive, file.Name)
		must(c.t, err)
		files[file.Name] = string(content)
	}
	return files
}

func TestADeviceIsDiagnosedThroughMosquitto(t *testing.T) {
	t.Parallel()
	c := initController(t)
	c.useExternal()
	c.serve()
	b := enrolledBoard(t, c, "gate 1")
	c.enroll("gate 2")

	// Random lines do not compress, so this log takes several messages.
	const earlierLines = 1500
	var stored []byte
	for range earlierLines {
		stored = fmt.Appendf(stored, `{"v":1,"time":"2026-01-01T00:00:00Z","level":"info","source":"edged","message":"<img src=x>%s\u001b[2J"}`+"\n", rand.Text()+rand.Text())
	}
	write(t, filepath.Join(b.state, "log", "older.jsonl"), stored)
	write(t, filepath.Join(b.dir, "edged.toml"), []byte("[updates]\ntrial = '0s'\n[telemetry]\ninterval = '200ms'\n"))
	b.serveOnCPU(c, "gate 1")
	c.ctl("push", ladder(t, "1", nil), "--where", "name=gate 1", "--wait").want(0)

	var log struct {
		Lines []struct{ Time, Level, Message string }
	}
	must(t, json.Unmarshal([]byte(c.ctl("logs", "GATE 1", "--lines", "10000", "--json").want(0)), &log))
	if len(log.Lines) <= earlierLines || log.Lines[0].Time != "2026-01-01T00:00:00Z" || !strings.HasSuffix(log.Lines[0].Message, `\x1b[2J`) {
		t.Errorf("got %d lines, from %+v", len(log.Lines), log.Lines[0])
	}
	wantAll(t, "the doctor's page", c.ctl("doctor", "gate 1").want(0), "ok    cpu ", "--backend cpu", "it serves faces 1", "This device can serve")
	wantAll(t, "the doctor's JSON", c.ctl("doctor", "gate 1", "--json").want(0), `"failures": 0`, `"check": "broker"`)

	c.ctl("logs", "gate").want(1, `no device is named "gate"`, "gate 1, gate 2")
	c.ctl("doctor", "gate 2").want(1, "gate 2 is offline, and has never reported")
	c.ctl("logs", "gate 1", "--level", "loud").want(2, "use info, warn or error")
	wantAll(t, "a device that never reported", c.ctl("device", "gate 2").want(0), "never seen")

	// The watchdog ends a daemon that hangs with this signal.
	within(t, patience, "the update among the events", func() bool { return strings.Contains(c.ctl("device", "gate 1").want(0), "faces 1 serving") })
	must(t, b.Signal(syscall.SIGABRT))
	within(t, patience, "the device offline", func() bool { return !c.device("gate 1").Online })
	b.kill()
	c.ctl("logs", "gate 1").want(1, "gate 1 is offline, and last reported")
	wantAll(t, "an offline device", c.ctl("device", "gate 1").want(0), "offline", "45.0 °C", "rfb", "faces 1 serving")
	wantAll(t, "its JSON", c.ctl("device", "gate 1", "--json").want(0), `"online": false`, `"code": "offline"`, `"kind": "update"`)
	files := c.support("gate 1", 1, "only what the controller knows")
	wantAll(t, "its bundle", files["missing.txt"]+files["device.json"]+files["samples.json"], "is offline", `"name": "faces"`, "temperature_c")

	b.serveOnCPU(c, "gate 1")
	c.ctl("logs", "gate 1").want(0, "--crash shows what led up to it")
	wantAll(t, "the crash", c.ctl("logs", "gate 1", "--crash").want(0), "serving model=faces", "crash| SIGABRT", "the last run crashed")
	files = c.support("gate 1", 0)
	for name, want := range map[string]string{"status.json": `"ladder"`, "settings.toml": `updates.trial = "0s"`, "doctor.txt": "can serve", "log.txt": "listening", "crash.txt": "SIGABRT"} {
		wantAll(t, name, files[name], want)
	}

	viewer := c.ctl("access", "add", "vera", "--role", "viewer").want(0)
	asViewer := func(args ...string) result {
		return run(t, "env", append([]string{"EDGECTL_TOKEN=" + viewer, filepath.Join(binDir, "edgectl"), "--dir", c.dir}, args...)...)
	}
	asViewer("device", "gate 1").want(0)
	asViewer("logs", "gate 1").want(1, "vera may only look")
	checkDiagnosisPage(t, c, "gate 1", viewer)
	wantAll(t, "the audit log", c.ctl("audit", "--json").want(0), `"device.asked"`, `"detail": "doctor"`, `"detail": "support"`, "vera may only look")

	b.configure("diagnosis.remote = false\n")
	within(t, patience, "a refusal", func() bool { return c.ctl("logs", "gate 1").code != 0 })
	for _, command := range []string{"logs", "doctor", "report"} {
		c.ctl(command, "gate 1").want(1, "gate 1 refuses: remote diagnosis is off there")
	}
	if files := c.support("gate 1", 1, "remote diagnosis is off there"); files["log.txt"] != "" {
		t.Error("the bundle has the log")
	}
}

// checkDiagnosisPage does what the page's buttons do, for a device whose log has markup in it.
func checkDiagnosisPage(t *testing.T, c *controller, name, viewer string) {
	operator := strings.TrimSpace(string(read(t, filepath.Join(c.dir, "operator", "api-token"))))
	ask := func(token, method, path, body string, status int) string {
		t.Helper()
		req, err := http.NewRequest(method, "http://"+c.address()+path, strings.NewReader(body))
		must(t, err)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		defer resp.Body.Close()
		answer, err := io.ReadAll(resp.Body)
		if err != nil || resp.StatusCode != status {
			t.Fatalf("%s %s: %s, %v: %.300s", method, path, resp.Status, err, answer)
		}
		return string(answer)
	}
	page := "/devices/" + c.device(name).ID
	for kind, want := range map[string]struct{ onPage, inFile string }{
		"logs":    {"&lt;img src=x&gt;", "<img src=x>"},
		"doctor":  {"This device can serve.", "ok    cpu "},
		"support": {"It is ready", "crash.txt"},
	} {
		var request struct{ ID string }
		must(t, json.Unmarshal([]byte(ask(operator, "POST", "/v1"+page+"/requests", `{"kind":"`+kind+`","unattended":true}`, http.StatusOK)), &request))
		file := page + "/results/" + request.ID
		within(t, patience, "a link to the "+kind, func() bool { return strings.Contains(ask(operator, "GET", page, "", http.StatusOK), file) })
		wantAll(t, "the page", ask(operator, "GET", page, "", http.StatusOK), want.onPage)
		wantAll(t, "the download", ask(operator, "GET", file, "", http.StatusOK), want.inFile)

		ask(viewer, "GET", file, "", http.StatusNotFound)
		ask(viewer, "GET", "/v1/requests/"+request.ID, "", http.StatusForbidden)
		if seen := ask(viewer, "GET", page, "", http.StatusOK); strings.Contains(seen, want.onPage) || !strings.Contains(seen, "Only an operator") {
			t.Errorf("a viewer sees the %s", kind)
		}
	}
}

func TestARemoteReportStopsWhenAModelStepsDown(t *testing.T) {
	t.Parallel()
	c := newController(t)
	b := enrolledBoard(t, c, "pi-1")
	write(t, filepath.Join(b.dir, "edged.toml"), fmt.Appendf(nil, "thermal.limit_c = %d\nupdates.trial = '0s'\n", limitC))
	b.serveOnCPU(c, "pi-1")
	c.ctl("push", ladder(t, "1", nil), "--wait").want(0)

	ended := make(chan result, 1)
	go func() { ended <- c.ctl("report", "pi-1", "--json") }()
	within(t, patience, "a probe beside the worker", func() bool { return len(childrenOf(t, b.Process)) > 1 })
	c.ctl("logs", "pi-1").want(1, "busy with another request, report")
	b.setTemperature(limitC + 5)
	b.startLoad()
	report := (<-ended).want(1, "stopped early")
	wantAll(t, "the report", report, `{"v":1,`, `"interrupted":true`, "The device stopped the report early, because", `"throttle_c"`)
	if left := childrenOf(t, b.Process); len(left) != 1 {
		t.Errorf("the daemon's children are %v", left)
	}
	if host, _ := os.Hostname(); strings.Contains(report, "faces") || strings.Contains(report, `"`+host+`"`) {
		t.Errorf("the report tells whose it is: %s", report)
	}
	c.ctl("report", "pi-1").want(1, "pi-1 refuses", "ask again later")
}
