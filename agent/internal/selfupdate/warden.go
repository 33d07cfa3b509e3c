package selfupdate

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"edged/internal/durable"
)

const (
	envWarden    = "EDGED_WARDEN"
	envWardenPID = "EDGED_WARDEN_PID"
	// A build that is at all alive gives up by itself at the deadline, and says why.
	wardenGrace = 15 * time.Second
	wardenPoll  = 250 * time.Millisecond
)

// warden is a child of the build on trial that runs the launcher's code, and kills a build that hangs.
type warden struct {
	Folder   folder
	Build    Build
	Parent   int
	Patience time.Duration
}

func startWarden(l Launcher, r record) (stop func(), err error) {
	orders, err := json.Marshal(warden{folderIn(l.StateDir), *r.Trial, os.Getpid(), r.Deadline + wardenGrace})
	if err != nil {
		return nil, err
	}
	// systemd's socket is open in the child too, which does no harm for the little while it lives.
	child := &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{os.Args[0]}, l.WorkerArgs...), Env: []string{envWarden + "=" + string(orders)}}
	if err := child.Start(); err != nil {
		return nil, err
	}
	if err := os.Setenv(envWardenPID, strconv.Itoa(child.Process.Pid)); err != nil {
		return nil, err
	}
	return func() {
		_ = child.Process.Kill() // it may be gone already
		_ = child.Wait()
	}, nil
}

// Warden does a warden's work if this process was started as one, and otherwise returns false at once.
func Warden(ctx context.Context) bool {
	var w warden
	if json.Unmarshal([]byte(os.Getenv(envWarden)), &w) != nil {
		return false
	}
	_ = os.WriteFile("/proc/self/comm", []byte("edged-warden"), 0)
	if w.overdue(ctx, func() bool { return os.Getppid() == w.Parent }) {
		_ = syscall.Kill(w.Parent, syscall.SIGKILL) // it may have just ended
	}
	return true
}

// overdue waits for the trial to end. If patience ends first, it leaves the launcher a note.
func (w warden) overdue(ctx context.Context, running func() bool) bool {
	for began := time.Now(); ctx.Err() == nil && running(); time.Sleep(wardenPoll) {
		if r, err := w.Folder.load(); err == nil && (r.Trial == nil || *r.Trial != w.Build) {
			break
		}
		if time.Since(began) > w.Patience {
			_ = durable.WriteFile(w.Folder.path(w.Build.SHA256, overdueFile), nil, 0o600) // or the kill counts as a crash
			return true
		}
	}
	return false
}

// reapWarden collects the exit of the child that this process inherited from its launcher.
func reapWarden() {
	if pid, err := strconv.Atoi(os.Getenv(envWardenPID)); err == nil && pid > 0 {
		_, _ = syscall.Wait4(pid, nil, 0, nil)
	}
}
