package worker

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// envAside marks a process that StartAside started.
const envAside = "EDGED_ASIDE"

// StartAside runs serve in a process that computes only when no other wants the processor, and returns a connection
// to it. args make this binary call RunAside. With none, serve runs in this process. stop returns once it has ended.
func StartAside(args []string, serve func(net.Conn)) (_ net.Conn, stop func(), _ error) {
	if len(args) > 0 {
		// With one thread, none spins while it waits for another that is kept from running.
		p, err := spawn(args, nil, io.Discard, envAside+"=1", "GOMAXPROCS=1")
		if err == nil {
			return p.control, p.Close, nil
		}
		if !errors.Is(err, syscall.ENOEXEC) { // as under qemu-user
			return nil, nil, err
		}
	}
	ours, theirs := net.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer theirs.Close()
		serve(theirs)
	}()
	return ours, func() {
		_ = ours.Close()
		<-ended
	}, nil
}

// RunAside is the body of a process that StartAside started. In any other it does nothing, and reports false.
func RunAside(ctx context.Context, serve func(net.Conn)) (is bool, _ error) {
	if os.Getenv(envAside) == "" {
		return false, nil
	}
	giveWay()
	becomeIdle()
	control, err := enterWorker("edged-shadow")
	if err != nil {
		return true, err
	}
	defer control.Close()
	defer context.AfterFunc(ctx, func() { _ = control.Close() })()
	serve(control)
	return true, nil
}

// becomeIdle goes beyond the lowest priority, at which a thread still finishes its time slice when another wakes.
// An unprivileged process cannot undo it. New threads inherit it, and the second pass has those that began during the first.
func becomeIdle() {
	for range 2 {
		threads, _ := os.ReadDir("/proc/self/task") // without it, the lowest priority must do
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			_ = unix.SchedSetAttr(id, &unix.SchedAttr{Policy: unix.SCHED_IDLE, Nice: lowestPriority}, 0)
		}
	}
}
