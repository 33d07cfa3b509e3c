package worker

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"edged/internal/logqueue"
)

const (
	// A frozen process stops its heartbeats. One stuck in the driver keeps
	// them up, and is caught by the deadlines. Time spent compiling does not count towards them.
	maxSilence       = 3 * time.Second
	maxStartSilence  = 30 * time.Second
	loadDeadline     = 10 * time.Minute
	newShapeDeadline = 2 * time.Minute
	minRunDeadline   = 10 * time.Second
	slowdownAllowed  = 20 // times the previous run of the same shapes

	exitPatience = 2 * time.Second // a process stuck in the kernel outlasts SIGKILL
)

// process is the daemon's end of a worker process.
type process struct {
	cmd      *exec.Cmd
	control  net.Conn
	in       *gob.Decoder
	out      *gob.Encoder
	memory   *shared
	intake   *intake       // may be nil
	exited   chan error    // delivers the cause, once
	gone     chan struct{} // closed once cause is set
	cause    error
	variants []Variant
	previous [][]timing // of each entry of each variant

	silentBy   time.Time // the control socket's deadline
	fewThreads bool
	caller     context.Context // of the next run, which stops if it ends; may be nil
	running    *running        // nil between runs
	runs       uint64

	onlooker       onlooker    // while it loads
	stillCompiling bool        // as in reply
	relieved       func() bool // reports, during a run's long compile, that another worker can answer; may be nil

	// For giving memory back.
	ran, trimmed    time.Time
	sharedBytes     int // the most that a request has used since it was emptied
	smallRuns       int
	shrunk, mayTrim bool
}

type timing struct {
	inputs []region
	took   time.Duration
	size   int
}

// Subprocess returns the Starter that runs this binary again with args, which must lead to Main.
func Subprocess(args ...string) Starter {
	return CopyingSubprocess(func() io.Writer { return io.Discard }, args...)
}

// CopyingSubprocess is Subprocess, but also copies what each worker prints to a writer from newCopy, which must never wait.
func CopyingSubprocess(newCopy func() io.Writer, args ...string) Starter {
	return func(ctx context.Context, spec Spec) (Worker, error) {
		p, err := spawn(args, spec.intake, io.MultiWriter(logqueue.Stderr, newCopy()))
		if errors.Is(err, syscall.ENOEXEC) { // under qemu-user, the kernel cannot start this program again
			return InProcess(ctx, spec)
		}
		if err != nil {
			return nil, fmt.Errorf("start a worker: %w", err)
		}
		p.onlooker = spec.onlooker
		loaded, err := p.call(ctx, spec, maxStartSilence, loadDeadline)
		p.onlooker = onlooker{}
		if err != nil {
			p.Close()
			return nil, err
		}
		p.variants = loaded.Variants
		p.stillCompiling = loaded.StillCompiling
		for _, v := range loaded.Variants {
			p.previous = append(p.previous, make([]timing, len(v.Entries)))
		}
		return p, nil
	}
}

func spawn(args []string, intake *intake, stderr io.Writer, env ...string) (*process, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "control")
	defer theirs.Close()
	control, err := fileConn(os.NewFile(uintptr(pair[0]), "control"))
	if err != nil {
		return nil, err
	}
	memory, err := newShared()
	if err != nil {
		return nil, errors.Join(err, control.Close())
	}
	p := &process{control: control, in: gob.NewDecoder(control), out: gob.NewEncoder(control),
		memory: memory, intake: intake, exited: make(chan error, 1), gone: make(chan struct{})}
	p.cmd = &exec.Cmd{
		Path:       "/proc/self/exe", // still this build after an upgrade replaces the file
		Args:       append([]string{os.Args[0]}, args...),
		Env:        append(slices.DeleteFunc(os.Environ(), isForSystemd), env...),
		Stderr:     stderr,
		WaitDelay:  exitPatience / 4, // a process that the driver started may keep the pipe open
		ExtraFiles: []*os.File{theirs, memory.file},
		// In its own group, a worker is spared the terminal's Ctrl-C while requests drain.
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true},
	}
	if intake != nil {
		p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, intake.file)
	}
	started := make(chan error)
	go p.parent(started)
	if err := <-started; err != nil {
		memory.close()
		return nil, errors.Join(err, control.Close())
	}
	return p, nil
}

// parent keeps one thread for the worker's life, since Pdeathsig fires when the forking thread ends.
func (p *process) parent(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // ProcessState says the same
		cause := errLost
		if status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.ExitStatus() == 0 || status.Signal() == syscall.SIGKILL || status.Signal() == syscall.SIGTERM {
			cause = errStopped
		}
		p.cause = fmt.Errorf("%w (%s)", cause, p.cmd.ProcessState)
		close(p.gone)
		p.exited <- p.cause
	}
}

func isForSystemd(variable string) bool {
	return strings.HasPrefix(variable, "NOTIFY_SOCKET=") || strings.HasPrefix(variable, "WATCHDOG_") ||
		strings.HasPrefix(variable, "LISTEN_")
}

func (p *process) Run(ctx context.Context, call Call) (Result, error) {
	inputs := call.tensors()
	places, err := p.memory.write("the inputs", 0, inputs, p.intake)
	if err != nil {
		return Result{}, err
	}
	p.runs++
	previous := &p.previous[call.Variant][call.Entry]
	ordinary := p.variants[call.Variant].Entries[call.Entry].Ordinary
	run := &running{id: p.runs, caller: cmp.Or(p.caller, ctx), ordinary: ordinary, size: elementsIn(inputs), lastSize: previous.size}
	message := request{ID: run.id, Variant: call.Variant, Entry: call.Entry, Inputs: places, Steps: withoutTokens(call.Steps), Slice: call.Slice,
		Carry: call.Carry, FewThreads: p.fewThreads, Shrunk: p.shrunk}
	p.running = run
	p.caller = nil
	p.shrunk = false
	began := time.Now()
	r, err := p.call(ctx, message, maxSilence, previous.deadline(places))
	p.running = nil
	p.ran = time.Now()
	if errors.Is(err, errRelieved) {
		return Result{}, err
	}
	p.mayTrim = p.mayTrim || r.MayTrim
	defer p.settle(max(extent(places), extent(r.Outputs)))

	result := Result{Placement: r.Ran, Size: max(run.size, r.Size), Compiling: r.Compiling}
	if err != nil {
		return result, run.whyStopped(err, p.ran.Sub(began))
	}
	*previous = timing{places, max(p.ran.Sub(began)-r.Compiling, 1), result.Size}
	outputs, err := p.memory.view(r.Outputs, nil)
	if err == nil {
		outputs, err = keep(run.caller, outputs)
	}
	if err != nil {
		return result, err
	}
	result.Outcomes = r.Outcomes
	result.attach(outputs)
	return result, nil
}

func (p *process) Unload(ctx context.Context, first int) error {
	_, err := p.call(ctx, request{Variant: first, Unload: true}, maxSilence, minRunDeadline)
	return err
}

func (t timing) deadline(inputs []region) time.Duration {
	least := newShapeDeadline
	if t.took > 0 && slices.EqualFunc(t.inputs, inputs, func(a, b region) bool { return slices.Equal(a.Shape, b.Shape) }) {
		least = minRunDeadline
	}
	return max(least, slowdownAllowed*t.took)
}

// call sends a message, and waits for its reply. With none, it waits for that of an earlier call.
func (p *process) call(ctx context.Context, message any, silence, deadline time.Duration) (reply, error) {
	defer context.AfterFunc(ctx, func() { _ = p.control.Close() })()
	began := time.Now()
	err := p.allowSilence(silence)
	if message != nil {
		err = errors.Join(err, p.out.Encode(message))
	}
	endQuiet := func() {}
	defer func() { endQuiet() }()
	for err == nil {
		var r reply
		err = errors.Join(p.allowSilence(silence), p.in.Decode(&r))
		switch {
		case err != nil:
		case r.Failure != nil:
			return r, r.Failure
		case !r.Heartbeat:
			return r, nil
		case r.Event == timingBegins:
			p.onlooker.delayed()
		case r.Event == wantsQuiet:
			asked := time.Now()
			endQuiet = p.onlooker.askForQuiet()
			deadline += time.Since(asked)
			err = errors.Join(p.allowSilence(silence), p.out.Encode(request{}))
		case r.Event == quietEnds:
			endQuiet()
			endQuiet = func() {}
		default:
			if ended := p.heedCompiling(r); ended != nil {
				return reply{}, ended
			}
			if hung := p.heed(r, time.Since(began)-r.Compiling, deadline); hung != nil {
				return reply{}, hung
			}
		}
	}
	if ctx.Err() != nil {
		return reply{}, ctx.Err()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return reply{}, fmt.Errorf("%w (silent for %s)", errStopped, silence)
	}
	select {
	case <-p.gone:
		return reply{}, p.cause
	case <-time.After(exitPatience):
	}
	return reply{}, fmt.Errorf("%w (%w)", errLost, err)
}

// allowSilence leaves a deadline that is nearly right, since moving one can wake a thread.
func (p *process) allowSilence(silence time.Duration) error {
	wanted := time.Now().Add(silence)
	if wanted.Sub(p.silentBy).Abs() < heartbeatEvery/2 {
		return nil
	}
	p.silentBy = wanted
	return p.control.SetDeadline(wanted)
}

func (p *process) Variants() []Variant { return p.variants }

func (p *process) PID() int { return p.cmd.Process.Pid }

func (p *process) Exited() <-chan error { return p.exited }

// Close kills the worker, which holds nothing that the kernel does not reclaim.
func (p *process) Close() {
	_ = p.cmd.Process.Kill() // it may be gone already
	select {
	case <-p.gone:
	case <-time.After(exitPatience):
	}
	_ = p.control.Close()
	p.memory.close()
}
