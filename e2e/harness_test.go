package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"edged/internal/testenv"
)

// patience only bounds a test that is going to fail.
const patience = 90 * time.Second

var binDir string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) (err error) {
	if binDir, err = os.MkdirTemp("", "edged-e2e-"); err != nil {
		return err
	}
	defer os.RemoveAll(binDir)
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binDir, "./cmd/edged", "./cmd/edgectl")
	build.Dir, build.Env = testenv.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, out)
	}
	m.Run()
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// write replaces a file in one step, since a process may be reading it.
func write(t *testing.T, path string, data []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path+".new", data, 0o644))
	must(t, os.Rename(path+".new", path))
}

func within(t *testing.T, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("not within %s: %s", limit, what)
		}
	}
}

// result is how a command ended.
type result struct {
	t              *testing.T
	command        string
	code           int
	stdout, stderr string
}

func run(t *testing.T, program string, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return result{t, cmd.String(), cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// want checks the exit code and the error output, and returns the standard output.
func (r result) want(code int, complaints ...string) string {
	r.t.Helper()
	ok := r.code == code
	for _, complaint := range complaints {
		ok = ok && strings.Contains(r.stderr, complaint)
	}
	if !ok {
		r.t.Fatalf("%s\nexited %d, want %d and %q\n%s%s", r.command, r.code, code, complaints, r.stdout, r.stderr)
	}
	return strings.TrimSpace(r.stdout)
}

// daemon is a process that runs until it is stopped or its test ends.
type daemon struct {
	*os.Process
	stop func() // asks politely, and requires a clean exit
	kill func()
}

func start(t *testing.T, program string, args ...string) daemon {
	t.Helper()
	cmd := exec.Command(filepath.Join(binDir, program), args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = t.Output(), t.Output(), 5*time.Second
	must(t, cmd.Start())
	var once sync.Once
	end := func(signal syscall.Signal) func() {
		return func() {
			once.Do(func() {
				_ = cmd.Process.Signal(signal) // Wait reports a process that has already died
				_ = cmd.Process.Signal(syscall.SIGCONT)
				defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
				if err := cmd.Wait(); err != nil && signal == syscall.SIGTERM {
					t.Errorf("%s did not stop cleanly: %v", program, err)
				}
			})
		}
	}
	d := daemon{cmd.Process, end(syscall.SIGTERM), end(syscall.SIGKILL)}
	t.Cleanup(d.stop)
	return d
}

// controller is a fleet's folder and its 'edgectl serve'.
type controller struct {
	daemon
	t   *testing.T
	dir string
}

// touchSources makes 'go test' forget a cached pass when the programs' sources
// change. It notes the files that a test looks at, but not those that a child process builds.
var touchSources = sync.OnceValue(func() error {
	return filepath.WalkDir(testenv.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if ext := filepath.Ext(path); ext == ".go" || ext == ".s" || ext == ".spv" {
			_, _ = os.Stat(path)
		}
		return nil
	})
})

func newController(t *testing.T) *controller {
	c := initController(t)
	if external {
		c.useExternal()
	}
	c.serve()
	return c
}

func initController(t *testing.T) *controller {
	must(t, touchSources())
	c := &controller{t: t, dir: t.TempDir()}
	address := testenv.OwnLoopback()
	c.ctl("init", "--mqtt", address, "--http", address).want(0)
	return c
}

func (c *controller) serve() { c.daemon = start(c.t, "edgectl", "serve", "--dir", c.dir) }

func (c *controller) address() string {
	return regexp.MustCompile(`(?m)^http = .(.*).$`).FindStringSubmatch(string(read(c.t, filepath.Join(c.dir, "fleet.toml"))))[1]
}

func (c *controller) ctl(args ...string) result {
	c.t.Helper()
	return run(c.t, filepath.Join(binDir, "edgectl"), append(args, "--dir", c.dir)...)
}

// listing spells out the fields that scripts rely on, apart from the product's own types.
type listing struct {
	Name            string   `json:"name"`
	ID              string   `json:"id"`
	Online          bool     `json:"online"`
	TemperatureC    *float64 `json:"temperature_c"`
	MemoryUsedBytes uint64   `json:"memory_used_bytes"`
	Models          []struct {
		Name         string  `json:"name"`
		Version      string  `json:"version"`
		Variant      string  `json:"variant"`
		LatencyP99Ms float64 `json:"latency_p99_ms"`
	} `json:"models"`
	Updates []struct{ Version, State, Reason string } `json:"updates"`
}

func (c *controller) devices() (devices []listing) {
	c.t.Helper()
	must(c.t, json.Unmarshal([]byte(c.ctl("devices", "--json").want(0)), &devices))
	return devices
}

// enroll returns a new device's state folder.
func (c *controller) enroll(name string) string {
	dir := c.t.TempDir()
	run(c.t, filepath.Join(binDir, "edged"), "enroll", "--token", c.ctl("token").want(0), "--name", name, "--state-dir", dir).want(0)
	return dir
}
