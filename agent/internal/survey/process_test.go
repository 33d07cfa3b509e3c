package survey

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"edged/engine"
	"edged/engine/synthetic"
	"edged/internal/protocol/boardreport"
	"edged/internal/testenv"
	"edged/telemetry"
)

// serveProbeIfAsked makes the test binary a probe, or one that dies as a driver might.
func serveProbeIfAsked() {
	switch os.Args[len(os.Args)-1] {
	case "probe":
		if Probe() != nil {
			os.Exit(1)
		}
		os.Exit(0)
	case "crash":
		fmt.Fprintln(os.Stderr, os.Getenv("LAST_WORDS"))
		_ = syscall.Kill(os.Getpid(), syscall.SIGSEGV)
		time.Sleep(time.Minute)
	}
}

// brief has two small models, and so much time that a busy machine changes nothing.
func brief() plan {
	return plan{models: []synthetic.Spec{{Kind: "dense", Format: "fp16"}, {Kind: "language", Format: "Q4_K"}}, small: true, end: 600, patience: 120, timing: 0.1}
}

func TestRealProbesOnBothBackEnds(t *testing.T) {
	if _, err := engine.VulkanDevice(); err != nil {
		testenv.Missing(t, "%v", err)
	}
	temporary, cache := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Setenv("EDGED_CACHE_DIR", cache)
	r, err := run(t.Context(), Options{}, brief(), telemetry.NewBoard(t.TempDir()), subprocess([]string{"probe"}, false))
	if err != nil {
		t.Fatal(err)
	}
	r = reread(t, r)
	wantText(t, r, "4 of 4 runs gave the right answer. Failures: 0.", "- cpu: "+runtime.GOARCH, "Driver: ", "vulkan in fp")
	for _, run := range r.Runs {
		if run.Seconds == 0 || run.Error == 0 || run.WeightBytes == 0 || run.PeakBytes == 0 || run.FitBytes == 0 || (run.Pipelines > 0) != (run.Backend == boardreport.Vulkan) {
			t.Errorf("%+v", run)
		}
	}
	if len(r.Choices) == 0 || r.Choices[0].Reason == "" {
		t.Errorf("auto chose %+v", r.Choices)
	}
	for _, dir := range []string{temporary, cache} {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("it left %v", left)
		}
	}
}

func TestNothingIdentifiesTheOwner(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SUDO_USER", "someone")
	t.Setenv("HOME", "/srv/some body")
	private := []string{"someone", "/srv/some body/faces.onnx", "/home/other/libvk.so", "dc:a6:32:01:02:ff", "192.0.2.7", "2001:db8::7",
		"8f6c2a1e-03b4-4c5d-9e7f-0123456789ab", "10000000a3b2c1d0", host}
	if u, err := user.Current(); err == nil && u.Uid != "0" {
		private = append(private, u.Username)
	}
	words := strings.Join(private, ", ")
	t.Setenv("LAST_WORDS", words)

	// The same words come from a board's tree and from a process that dies.
	root := t.TempDir()
	for name, text := range map[string]string{
		"firmware/devicetree/base/model":         words,
		"firmware/devicetree/base/serial-number": "10000000a3b2c1d0",
		"class/thermal/thermal_zone0/type":       "hid-dc:a6:32:01:02:ff someone",
		"class/thermal/thermal_zone0/temp":       "20000",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	crashed, err := run(t.Context(), Options{SysfsRoot: root}, brief(), telemetry.NewBoard(root), subprocess([]string{"crash"}, true))
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, crashed, "CRASHED", "SIGSEGV", "USER, PATH, PATH, ADDRESS, ADDRESS, ADDRESS, ID, ID, HOST", "hid-ADDRESS USER")

	// And they come in every text of a probe's replies.
	b := pi5()
	b.behave = func(p *simulatedProbe, r request, result *reply) float64 {
		result.Reason = words
		result.Backend.Device = words
		result.Backend.Details = []string{words}
		if r.Step == prompt || r.Step == answer && p.backend == "vulkan" && len(b.powers) > 70/physicsStep {
			result.Error = words
		}
		return 0
	}
	replied := b.report(t, Options{Findings: []boardreport.Finding{{Severity: boardreport.Note, Text: words}}}, 0)
	wantText(t, replied, "The heat run failed: USER")

	for _, r := range []*boardreport.Report{crashed, replied} {
		var output strings.Builder
		if err := r.Write(&output); err != nil {
			t.Fatal(err)
		}
		output.WriteString(markdown(t, r))
		// A short host or user name may be part of an innocent word, so those are sought as they were given.
		for _, secret := range append(private[:8:8], ", "+host, root, "faces", "some body") {
			if strings.Contains(output.String(), secret) {
				t.Errorf("%q is in:\n%s", secret, &output)
			}
		}
		if strings.Contains(output.String(), "HOST, "+private[len(private)-1]) {
			t.Errorf("the user's name is in:\n%s", &output)
		}
	}
}
