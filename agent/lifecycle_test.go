package agent

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"edged/internal/backoff"
)

func TestSystemdHearsOfReadinessProgressAndStopping(t *testing.T) {
	r := newRig(t)
	systemd, err := net.ListenPacket("unixgram", r.Socket+".notify")
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", systemd.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "400000")
	hears := func(want string, patience time.Duration) bool {
		_ = systemd.SetReadDeadline(time.Now().Add(patience))
		for message := make([]byte, 1024); ; {
			n, _, err := systemd.ReadFrom(message)
			if err != nil || strings.Contains(string(message[:n]), want) {
				return err == nil
			}
		}
	}
	expect := func(want string) {
		t.Helper()
		if !hears(want, 30*time.Second) {
			t.Fatalf("systemd never heard %q", want)
		}
	}
	r.release("version = '1'", doubles, squares)
	r.start()
	expect("READY=1\nSTATUS=serving m 1 (a on cpu)")
	expect("WATCHDOG=1")
	r.setTemperature("90000")
	expect("STATUS=serving m 1 (b on cpu)")

	if err := os.Remove(r.Socket); err != nil {
		t.Fatal(err)
	}
	for late := 0; hears("WATCHDOG=1", time.Second); late++ {
		if late == 12 { // more than the socket could have queued
			t.Fatal("the watchdog is fed while no app can reach the daemon")
		}
	}
	if err := r.stop(); err != nil {
		t.Fatal(err)
	}
	expect("STOPPING=1")
}

func TestStoppingAnswersTheRequestInProgress(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.release("version = '1'", doubles)
	r.start()
	worker := r.awaitServing("1a").Models[0].WorkerPID
	conn, err := net.Dial("unix", r.Socket)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	const body = `{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1], "data": [3]}]}`
	fmt.Fprintf(conn, "POST /v2/models/m/infer HTTP/1.1\r\nHost: edged\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(body))
	if _, err := conn.Read(make([]byte, 64)); err != nil {
		t.Fatal(err)
	}

	go func() { _ = r.stop() }() // the rig checks its result
	for err == nil && backoff.Sleep(t.Context(), time.Millisecond) {
		_, err = os.Stat(r.Socket)
	}
	fmt.Fprint(conn, body)
	if answer, _ := io.ReadAll(conn); !strings.Contains(string(answer), `"data":[6]`) {
		t.Errorf("got %q", answer)
	}
	if err := r.stop(); err != nil || !errors.Is(syscall.Kill(worker, 0), syscall.ESRCH) {
		t.Errorf("worker %d outlived the daemon, or %v", worker, err)
	}
}
