package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// fullPipe returns a pipe that takes no more until it is read.
func fullPipe(t *testing.T) (readEnd, writeEnd *os.File) {
	readEnd, writeEnd, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _ = errors.Join(readEnd.Close(), writeEnd.Close()) })
	must(t, writeEnd.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
	for err == nil {
		_, err = io.WriteString(writeEnd, "x")
	}
	return readEnd, writeEnd
}

// startLoggingTo runs a daemon until the test ends, and then requires that it stops cleanly.
func startLoggingTo(t *testing.T, log *os.File, program string, args ...string) *os.Process {
	cmd := exec.Command(filepath.Join(binDir, program), args...)
	cmd.Stdout = log
	cmd.Stderr = log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait reports a process that has already died
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		err := cmd.Wait()
		if err != nil {
			t.Errorf("%s did not stop cleanly: %v", program, err)
		}
	})
	return cmd.Process
}

func childrenOf(t *testing.T, parent *os.Process) (pids []int) {
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent.Pid))
	must(t, err)
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		for field := range strings.FieldsSeq(string(text)) {
			pid, err := strconv.Atoi(field)
			must(t, err)
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestNeitherProgramWaitsForItsLog(t *testing.T) {
	for _, reader := range []string{"stalled", "gone"} {
		t.Run(reader, func(t *testing.T) {
			readEnd, log := fullPipe(t)
			if reader == "gone" {
				must(t, readEnd.Close())
			}
			c := initController(t)
			startLoggingTo(t, log, "edgectl", "serve", "--dir", c.dir)
			b := newBoard(t, c, "pi-1")
			b.kill()
			device := startLoggingTo(t, log, "edged", "serve", "--config", os.DevNull, "--state-dir", b.state,
				"--socket", filepath.Join(b.dir, "sock"), "--sysfs-root", filepath.Join(b.dir, "sys"), "--backend", "cpu")
			c.ctl("push", ladder(t, "1", nil), "--wait").want(0)

			// At this signal a worker prints its stacks before it ends.
			workers := childrenOf(t, device)
			if len(workers) != 1 {
				t.Fatalf("the workers are %v", workers)
			}
			must(t, syscall.Kill(workers[0], syscall.SIGQUIT))
			within(t, patience, "the worker's end", func() bool { return syscall.Kill(workers[0], 0) != nil })
			within(t, patience, "an answer from the next worker", func() bool {
				_, err := b.findFace()
				return err == nil
			})
		})
	}
}

func TestADaemonThatFailsEndsThoughItsLogIsStalled(t *testing.T) {
	_, log := fullPipe(t)
	cmd := exec.Command(filepath.Join(binDir, "edgectl"), "serve", "--dir", t.TempDir())
	cmd.Stderr = log
	must(t, cmd.Start())
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	err := cmd.Wait()
	if cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("with no fleet to serve: %v", err)
	}
}
