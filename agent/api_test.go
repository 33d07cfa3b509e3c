package agent

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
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

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func (r *rig) token() string {
	token, err := os.ReadFile(filepath.Join(r.StateDir, tokenFile))
	if err != nil {
		r.t.Fatal(err)
	}
	return strings.TrimSpace(string(token))
}

func TestOtherPeoplesClientsWorkUnmodified(t *testing.T) {
	t.Parallel()
	python := testenv.Tool(t, "clients/bin/python")
	r := newRig(t)
	r.Listen = freeAddress(t)
	r.release("version = '1'", testmodel.Binary("Add", -1, 3))
	r.start()
	script := exec.Command(python, "testdata/clients.py", r.Listen, r.token(), r.Socket, "../docs/openapi.yaml")
	if out, err := script.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestTheGoClientOverThePort(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Listen = freeAddress(t)
	r.release("version = '1'", doubles)
	r.start()
	c, ctx := client.NewTCP(r.Listen, r.token()+"\n"), t.Context()
	if err := errors.Join(c.Live(ctx), c.Ready(ctx, ""), c.Ready(ctx, "m@1")); err != nil {
		t.Error(err)
	}
	if err := c.Ready(ctx, "m@2"); err == nil || !strings.Contains(err.Error(), "serves m 1") {
		t.Errorf("got %v", err)
	}
	if names, err := c.Models(ctx); !slices.Equal(names, []string{"m"}) {
		t.Errorf("got %v, %v", names, err)
	}
	if m, err := c.Metadata(ctx, "m"); err != nil || m.Inputs[0].Datatype != "FP32" || m.Outputs[0].Name != "y" {
		t.Errorf("got %v, %v", m, err)
	}
	if page, err := c.Metrics(ctx); !strings.Contains(page, "edged_temperature_celsius 40\n") {
		t.Errorf("got %s, %v", page, err)
	}
	_, err := client.NewTCP(r.Listen, "wrong").Models(ctx)
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.StatusCode != http.StatusUnauthorized || !strings.Contains(refusal.Message, "Bearer") {
		t.Errorf("got %v", err)
	}
}

func TestConfigurationReloadsUnlessItIsBad(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	hangUps := make(chan os.Signal, 1)
	r.Reload = hangUps
	r.start()
	heard := make(chan string, 99)
	go func() {
		for e, err := range r.Events(t.Context(), 0) {
			if errors.Is(err, io.EOF) {
				heard <- "the end"
			} else if e.Kind == "config" {
				heard <- e.State + ": " + e.Message
			}
		}
		close(heard)
	}()
	expect := func(want string) {
		t.Helper()
		for got := range heard {
			if strings.Contains(got, want) {
				return
			}
		}
		t.Fatalf("never heard %q", want)
	}
	save := func(text string) {
		if err := os.Rename(testmodel.Write(t, r.ConfigFile+".new", text), r.ConfigFile); err != nil {
			t.Fatal(err)
		}
	}

	address := freeAddress(t)
	save(fmt.Sprintf("api.listen = %q", address))
	expect("reloaded")
	tcp := client.NewTCP(address, r.token())

	save("[thermal]\nlimt_c = 70")
	expect("line 2: thermal.limt_c")
	if s, err := tcp.Status(t.Context()); err != nil || len(s.Problems) != 1 || !s.Ready {
		t.Errorf("after a bad edit, got %+v, %v", s, err)
	}

	save("")
	hangUps <- syscall.SIGHUP
	expect("reloaded")
	if s, err := r.Status(t.Context()); err != nil || len(s.Problems) > 0 || tcp.Live(t.Context()) == nil {
		t.Errorf("the problem or the port remains: %+v, %v", s, err)
	}
	if err := r.stop(); err != nil {
		t.Fatal(err)
	}
	expect("the end") // an open stream neither delays stopping nor is cut
}
