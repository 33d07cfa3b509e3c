package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"edged/agent/internal/rawconn"
	"edged/engine"
	"edged/release/fit"
)

// Main is the body of a worker process. It returns when the daemon hangs up or ctx ends.
func Main(ctx context.Context) error {
	control, err := enterWorker("edged-worker")
	if err != nil {
		return err
	}
	defer control.Close()

	done := make(chan error, 1)
	go func() { done <- work(control, &shared{file: os.NewFile(memoryFD, "shared memory")}) }()
	select {
	case err := <-done:
		if !errors.Is(err, io.EOF) {
			return err
		}
	case <-ctx.Done():
	}
	return nil
}

// enterWorker names this process, cuts it off from the network, and returns its connection to the daemon.
func enterWorker(name string) (net.Conn, error) {
	control, err := fileConn(os.NewFile(controlFD, "control"))
	if err != nil {
		return nil, errors.New("only 'edged serve' starts workers")
	}
	// Started as /proc/self/exe, the process would show as "exe".
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0)
	if err := cutOffNetwork(); err != nil { // as under qemu-user; answering matters more
		fmt.Fprintln(os.Stderr, "this worker keeps its network access, since the kernel refuses a seccomp filter:", err)
	}
	return control, nil
}

// fileConn turns file, which it closes, into a connection with deadlines.
func fileConn(file *os.File) (net.Conn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	return rawconn.Wrap(conn), err
}

func work(control net.Conn, memory *shared) error {
	in, out := gob.NewDecoder(control), &replier{out: gob.NewEncoder(control)}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go out.beat(ctx)
	defer engine.ObserveCompiles(out.compiles.observe)()
	var spec Spec
	if err := in.Decode(&spec); err != nil {
		return err
	}
	if spec.Background {
		giveWay()
	}
	spec.onlooker = relay(in, out)
	var models *local
	err := out.answer(func() reply {
		var err error
		models, err = load(spec)
		if err != nil {
			return failed(err)
		}
		// Loading leaves several copies of the weights as garbage, and requests make too little to bring on a collection.
		debug.FreeOSMemory()
		fit.LimitGarbage()
		return reply{Variants: models.Variants(), StillCompiling: out.compiles.busy()}
	})
	for err == nil {
		var r request
		err = in.Decode(&r)
		if err == nil {
			out.oversee(overseer(models, memory, r))
			err = out.answer(func() reply { return run(models, memory, r, &out.compiles) })
		}
	}
	return err
}

// replier sends heartbeats while a reply is computed, so the daemon can tell slow from frozen.
type replier struct {
	mu       sync.Mutex
	out      *gob.Encoder
	busy     bool
	compiles compileClock
	look     func() (size int) // at the run in progress; may be nil
}

func (r *replier) oversee(look func() int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.look = look
}

func (r *replier) beat(ctx context.Context) {
	for tick := time.Tick(heartbeatEvery); ctx.Err() == nil; <-tick {
		r.mu.Lock()
		if r.busy {
			beat := reply{Heartbeat: true}
			beat.Compiling, beat.Stalled = r.compiles.read()
			if r.look != nil {
				beat.Size = r.look()
			}
			_ = r.out.Encode(beat) // the reply will fail likewise
		}
		r.mu.Unlock()
	}
}

func (r *replier) tell(e event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	beat := reply{Heartbeat: true, Event: e}
	beat.Compiling, beat.Stalled = r.compiles.read()
	_ = r.out.Encode(beat) // the reply will fail likewise
}

// answer computes in the caller's goroutine, since waking another would delay every request.
func (r *replier) answer(compute func() reply) error {
	r.mu.Lock()
	r.busy = true
	r.compiles.reset()
	r.mu.Unlock()
	result := compute()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.busy = false
	return r.out.Encode(result)
}

func run(models *local, memory *shared, r request, compiles *compileClock) reply {
	if r.Unload {
		models.unload(r.Variant)
		debug.FreeOSMemory()
		return reply{}
	}
	if r.TrimIdle > 0 {
		return reply{MayTrim: models.trim(r.TrimIdle)}
	}
	if r.Tune > 0 {
		more, _ := models.Tune(context.Background(), r.Tune) // which cannot fail in this process
		return reply{MayTune: more}
	}
	if r.Shrunk {
		memory.unmap()
	}
	limitThreads(r.FewThreads)
	var intake []byte
	var err error
	if slices.ContainsFunc(r.Inputs, func(r region) bool { return r.InIntake }) {
		intake, err = mappedIntake()
		if err != nil {
			return failed(err)
		}
	}
	inputs, err := memory.view(r.Inputs, intake)
	if err != nil {
		return failed(err)
	}
	m := models.variants[r.Variant][r.Entry]
	result, err := m.run(r.call(inputs))
	answer := reply{Ran: result.Placement, Outcomes: result.Outcomes}
	if err == nil {
		answer.Outputs, err = memory.write("the outputs", extent(r.Inputs), result.detach(), nil)
	}
	if err != nil {
		answer = failed(err)
	}
	if m.graph != nil && answer.Failure != nil && answer.Failure.NoRoom != nil {
		m.graph.Trim(true) // a plan whose outputs cannot be delivered is of no use
	}
	answer.Size = result.Size
	answer.Compiling = result.Compiling
	if m.language != nil {
		answer.Compiling, _ = compiles.read()
	}
	answer.MayTrim = result.Size > m.ordinary && m.ordinary > 0
	return answer
}

func limitThreads(few bool) {
	if few {
		engine.LimitThreads(max(runtime.GOMAXPROCS(0)/2, 1))
	} else {
		engine.LimitThreads(0)
	}
}
