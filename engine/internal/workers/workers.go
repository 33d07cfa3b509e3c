// Package workers shares the items of a loop between the processor's cores. There is one pool for the
// whole process. It allocates nothing per loop, and its threads sleep soon after the last one.
package workers

import (
	"sync"
	"sync/atomic"
	"time"
)

// How long a thread spins before it sleeps, since waking one costs more than a small layer does.
const (
	patience          = 200 * time.Microsecond
	patienceInRequest = 2 * time.Millisecond
	// Once a request has ended, its answer needs the cores on its way to the caller.
	patienceAfterRequest = 10 * time.Microsecond
)

var (
	requests atomic.Int64
	ended    atomic.Bool // whether one has since the last loop
)

// Begin says that loops will follow each other closely until End, so that threads wait longer for the next.
func Begin() { requests.Add(1) }

// End undoes Begin.
func End() {
	ended.Store(true)
	requests.Add(-1)
}

func currentPatience() time.Duration {
	switch {
	case requests.Load() > 0:
		return patienceInRequest
	case ended.Load():
		return patienceAfterRequest
	}
	return patience
}

// Task does one item. No two calls at once within a Do have the same worker, which is below Most.
type Task func(worker, item int)

// The pool's state is one word: the loop's number, whether helpers may still join it, and how many are in it.
const (
	joinedMask = 1<<16 - 1
	open       = 1 << 16
	nextLoop   = 1 << 17
)

// share is the range of items that a worker starts on. Neighbouring items tend to use the same
// memory, as do the same shares of one layer and the next, so it only then turns to the others'.
type share struct {
	next atomic.Int64
	end  int64
	_    [112]byte // its own cache lines
}

// sleeper is a thread that spins for a while and then blocks.
type sleeper struct {
	asleep atomic.Bool
	bell   chan struct{}
}

type pool struct {
	owner   sync.Mutex
	task    Task
	shares  []share
	threads []sleeper // the caller, then the helpers
	started int
	size    atomic.Int64 // of the current loop's team
	state   atomic.Uint64
}

var shared = sync.OnceValue(func() *pool {
	p := &pool{shares: make([]share, Most()), threads: make([]sleeper, Most()), started: 1}
	for i := range p.threads {
		p.threads[i].bell = make(chan struct{}, 1)
	}
	return p
})

// Do runs task on every item below count, and returns when all are done. While the
// pool serves another caller, this one does all its items itself.
func Do(count int, task Task) {
	p, team := shared(), min(Threads(), count)
	if team < 2 || !p.owner.TryLock() {
		for item := range count {
			task(0, item)
		}
		return
	}
	defer p.finish()
	if ended.Load() {
		ended.Store(false)
	}
	for ; p.started < team; p.started++ {
		go p.help(p.started)
	}
	for i := range team {
		p.shares[i].next.Store(int64(count * i / team))
		p.shares[i].end = int64(count * (i + 1) / team)
	}
	p.task = task
	p.size.Store(int64(team))
	p.state.Add(nextLoop + open)
	for i := 1; i < team; i++ {
		p.threads[i].wake()
	}
	p.work(0)
}

// finish waits only for helpers that joined, so one that the system has not scheduled delays nothing.
func (p *pool) finish() {
	p.state.And(^uint64(open))
	p.threads[0].await(func() bool { return p.state.Load()&joinedMask == 0 })
	p.task = nil
	p.owner.Unlock()
}

func (p *pool) work(worker int) {
	team := int(p.size.Load())
	for i := 0; i < team && worker < team; i++ {
		s := &p.shares[(worker+i)%team]
		for item := s.next.Add(1) - 1; item < s.end; item = s.next.Add(1) - 1 {
			p.task(worker, int(item))
		}
	}
}

func (p *pool) help(worker int) {
	var state, done uint64
	for {
		p.threads[worker].await(func() bool {
			state = p.state.Load()
			return state&open != 0 && state/nextLoop != done && int64(worker) < p.size.Load()
		})
		if !p.state.CompareAndSwap(state, state+1) {
			continue
		}
		done = state / nextLoop
		p.work(worker)
		if p.state.Add(^uint64(0))&(open|joinedMask) == 0 {
			p.threads[0].wake()
		}
	}
}

func (s *sleeper) await(ready func() bool) {
	const spinsPerLook = 256 // at the clock
	var since time.Time
	for spins := 1; !ready(); spins++ {
		switch {
		case spins%spinsPerLook != 0:
			relax()
		case since.IsZero():
			since = time.Now()
		case time.Since(since) > currentPatience():
			s.sleep(ready)
			since = time.Time{}
		}
	}
}

func (s *sleeper) sleep(ready func() bool) {
	s.asleep.Store(true)
	// If another thread has cleared the flag, it also rings.
	if !ready() || !s.asleep.Swap(false) {
		<-s.bell
	}
}

func (s *sleeper) wake() {
	if s.asleep.Load() && s.asleep.Swap(false) {
		s.bell <- struct{}{}
	}
}
