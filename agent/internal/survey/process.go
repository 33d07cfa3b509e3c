package survey

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	exitPatience = 2 * time.Second // a process stuck in the kernel outlasts SIGKILL
	// qemu-user answers for /proc/self itself, but leaves this name for the same folder to the kernel.
	realSelf = "/proc/thread-self"
)

// child is a probe, as its parent sees it.
type child interface {
	send(request)
	// replies is closed when the child has died, and cause then says how.
	replies() <-chan reply
	cause() string
	setPaused(bool)
	kill()
}

// launcher starts a probe that keeps what it compiles in cacheDir.
type launcher func(cacheDir string) (child, error)

type process struct {
	cmd      *exec.Cmd
	requests *gob.Encoder
	incoming chan reply
	output   firstBytes
	// killed is closed by kill, and gone once the process has been reaped.
	killed, gone chan struct{}
}

// subprocess returns the launcher that runs this binary again with args, which must lead to Probe.
func subprocess(args []string, polite bool) launcher {
	return func(cacheDir string) (child, error) {
		// The drivers' own caches are off, so that every compile is a first one, and nothing is left in the owner's home.
		env := append(os.Environ(), "EDGED_CACHE_DIR="+cacheDir, "MESA_SHADER_CACHE_DISABLE=true", "__GL_SHADER_DISK_CACHE=0")
		p, err := spawn("/proc/self/exe", append([]string{os.Args[0]}, args...), env)
		if errors.Is(err, syscall.ENOEXEC) {
			p, err = spawnEmulated(args, env)
		}
		if err != nil {
			return nil, fmt.Errorf("start a process: %w", err)
		}
		if polite {
			_ = syscall.Setpriority(syscall.PRIO_PGRP, p.cmd.Process.Pid, 10) // it fails only if the probe is gone, or nicer already
			// Should memory run out, the kernel takes the probe before any worker.
			_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", p.cmd.Process.Pid), []byte("1000"), 0)
		}
		return p, nil
	}
}

// isEmulated reports that this process is a guest of qemu-user.
func isEmulated() bool {
	own, ownErr := os.Readlink("/proc/self/exe")
	running, err := os.Readlink(realSelf + "/exe")
	return ownErr == nil && err == nil && own != running
}

// spawnEmulated starts the emulator again with the flags that it was given, where the kernel does not know to.
func spawnEmulated(args, env []string) (*process, error) {
	line, err := os.ReadFile(realSelf + "/cmdline")
	words := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
	if err != nil || len(words) <= len(os.Args) {
		return nil, syscall.ENOEXEC
	}
	return spawn(realSelf+"/exe", slices.Concat(words[:len(words)-len(os.Args)+1], args), env)
}

func spawn(path string, args, env []string) (*process, error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer theirReplies.Close()
	p := &process{requests: gob.NewEncoder(requests), incoming: make(chan reply), killed: make(chan struct{}), gone: make(chan struct{})}
	p.cmd = &exec.Cmd{
		Path: path, Args: args, Env: env,
		Stderr:     &p.output,
		WaitDelay:  exitPatience / 4, // a process that the driver started may keep the pipe open
		ExtraFiles: []*os.File{theirRequests, theirReplies},
		// In its own group, a probe is spared the terminal's Ctrl-C, which would look like a crash.
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true},
	}
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the forking thread ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.gone)
		defer requests.Close()
		defer replies.Close()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			go p.read(gob.NewDecoder(replies))
			_ = p.cmd.Wait() // ProcessState says the same
		}
	}()
	return p, <-started
}

func (p *process) read(replies *gob.Decoder) {
	defer close(p.incoming)
	for {
		var r reply
		if replies.Decode(&r) != nil {
			return
		}
		select {
		case p.incoming <- r:
		case <-p.killed:
			return
		}
	}
}

func (p *process) send(r request) {
	_ = p.requests.Encode(r) // it fails only if the probe is dead, which replies shows
}

func (p *process) replies() <-chan reply { return p.incoming }

func (p *process) cause() string {
	if !p.awaitExit() {
		return "it stopped replying"
	}
	return p.cmd.ProcessState.String() + p.output.summary()
}

func (p *process) setPaused(paused bool) {
	if paused {
		p.signal(syscall.SIGSTOP)
	} else {
		p.signal(syscall.SIGCONT)
	}
}

func (p *process) kill() {
	close(p.killed)
	p.signal(syscall.SIGKILL)
	p.awaitExit()
}

// signal reaches any process that the driver started too.
func (p *process) signal(signal syscall.Signal) {
	select {
	case <-p.gone: // its number may be another's by now
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, signal) // it fails only if the probe is dead
	}
}

func (p *process) awaitExit() bool {
	select {
	case <-p.gone:
		return true
	case <-time.After(exitPatience):
		return false
	}
}

// firstBytes keeps the start of what a probe prints.
type firstBytes struct{ kept []byte }

func (f *firstBytes) Write(data []byte) (int, error) {
	const most = 16 << 10
	f.kept = append(f.kept, data[:min(len(data), most-len(f.kept))]...)
	return len(data), nil
}

// summary is the last few lines before Go's own list of goroutines, which say what went wrong.
func (f *firstBytes) summary() string {
	const mostLines = 3
	text, _, _ := bytes.Cut(f.kept, []byte("\ngoroutine "))
	var lines []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "PC=") {
			lines = append(lines, "; "+line)
		}
	}
	return strings.Join(lines[max(len(lines)-mostLines, 0):], "")
}
