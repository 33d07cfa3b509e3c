package plan

import (
	"runtime/debug"
	"slices"
	"time"
)

// What a Runner keeps beside the plan that it ran last.
const (
	// Idle plans that together are no larger than this stay until MaxPlans pushes them out.
	smallBytes = 32 << 20
	// Idle plans together take no more than this, or than the largest plan does.
	mostIdleBytes = 256 << 20
	// An idle plan this many times the size of the current one goes once it is stale.
	outsizeRatio = 4
	staleAfter   = 5 * time.Second
	// A plan that ran only once is stale sooner: after this many runs of others.
	staleRuns = 16
)

// usage is what decides whether a plan stays.
type usage struct {
	holdings []holding
	ownBytes int // that no other plan shares
	// pooledBytes is the working memory that it shares with others, which goes only with the last of them.
	pooledBytes int
	recurs      bool
	idleSince   time.Time
	idleRuns    int
}

func (p *plan) bytes() int {
	total := p.ownBytes + p.pooledBytes
	for _, follower := range p.followers() {
		total += bytesOf(follower.plans)
	}
	return total
}

func bytesOf(plans []*plan) (total int) {
	for _, p := range plans {
		total += p.bytes()
	}
	return total
}

// workingMemory returns what a program lists among its shared memory, though it is no weight.
func workingMemory(p Program) (identity any, bytes int) {
	if pooling, ok := p.(interface{ Working() (any, int) }); ok {
		return pooling.Working()
	}
	return nil, 0
}

// holding is memory that a plan keeps alive, perhaps with others.
type holding struct {
	identity any
	bytes    int
}

func (p *plan) listHoldings() {
	held := map[any]int{}
	for _, s := range p.stages {
		held[s.program] = s.program.Memory(held)
	}
	for _, data := range p.buffers {
		if len(data) > 0 {
			held[&data[0]] = len(data)
		}
	}
	for identity, bytes := range held {
		p.holdings = append(p.holdings, holding{identity, bytes})
	}
}

// weigh works out what dropping each plan would free.
func (r *Runner) weigh() {
	holders := map[any]int{}
	r.countSource(holders)
	for _, p := range r.plans {
		for _, h := range p.holdings {
			holders[h.identity]++
		}
	}
	for _, p := range r.plans {
		p.ownBytes = 0
		for _, h := range p.holdings {
			if holders[h.identity] == 1 {
				p.ownBytes += h.bytes
			}
		}
		p.pooledBytes = 0
		for _, s := range p.stages {
			if identity, size := workingMemory(s.program); holders[identity] > 1 {
				p.pooledBytes += size
			}
		}
	}
}

// evict follows each run. It never drops the current plan, whose outputs the caller has yet to read.
func (r *Runner) evict() {
	current, idle := r.plans[0], r.plans[1:]
	current.idleSince = time.Time{}
	current.idleRuns = 0
	if bytesOf(idle) <= smallBytes {
		return
	}
	now := time.Now()
	allowed := mostIdleBytes
	for _, p := range r.plans {
		allowed = max(allowed, p.bytes())
	}
	kept := 0
	r.drop(func(p *plan) bool {
		if p == current {
			return false
		}
		if p.idleSince.IsZero() {
			p.idleSince = now
		}
		p.idleRuns++
		stale := now.Sub(p.idleSince) >= staleAfter || !p.recurs && p.idleRuns >= staleRuns
		outsize := p.bytes() > outsizeRatio*current.bytes() && kept+p.bytes() > smallBytes
		// A model's forms take turns, as prompts do with answers, so only the bounds apply to them.
		adds := p.bytes()
		if p.worksWithin(current) {
			adds -= p.pooledBytes
		}
		if stale && outsize && p.form == nil || kept+adds > allowed {
			return true
		}
		kept += adds
		return false
	})
}

// worksWithin reports whether all of a plan's working memory is also another's.
func (p *plan) worksWithin(other *plan) bool {
	return slices.EqualFunc(p.stages, other.stages, func(a, b stage) bool {
		own, _ := workingMemory(a.program)
		theirs, _ := workingMemory(b.program)
		return own == theirs
	})
}

// Trim is for a model that has had no request for a while, and ends the life of the last outputs. It drops the large plans,
// but for the latest if keeps says so. It reports whether a large one remains.
func (r *Runner) Trim(keeps func(recurs bool) bool) (more bool) {
	if len(r.plans) == 0 {
		return false
	}
	current := r.plans[0]
	for _, follower := range current.followers() {
		more = follower.Trim(keeps) || more
	}
	if r.Source == nil || bytesOf(r.plans) <= smallBytes {
		return more
	}
	// The weights must stay packed for the next request, so they are no reason to drop the only plan.
	spared := current.workingBytes() <= smallBytes || keeps(current.recurs)
	kept := 0
	r.drop(func(p *plan) bool {
		if p == current {
			return !spared
		}
		if kept+p.bytes() > smallBytes {
			return true
		}
		kept += p.bytes()
		return false
	})
	return spared && (more || current.workingBytes() > smallBytes)
}

// workingBytes leaves out the weights.
func (p *plan) workingBytes() (total int) {
	for _, s := range p.stages {
		_, working := workingMemory(s.program)
		total += working + s.program.Memory(map[any]int{})
	}
	for _, data := range p.buffers {
		total += len(data)
	}
	return total
}

// drop closes the plans that a test picks, unless they are pinned. The test sees them from the most recently used on.
func (r *Runner) drop(picks func(*plan) bool) {
	var kept []*plan
	freed := 0
	for i, p := range r.plans {
		if !picks(p) || p.pinned {
			if kept != nil {
				kept = append(kept, p)
			}
			continue
		}
		if kept == nil {
			kept = append([]*plan{}, r.plans[:i]...)
		}
		freed += p.bytes() - p.pooledBytes
		r.dropped = shapesOf(p.inputs)
		p.close()
	}
	if kept == nil {
		return
	}
	r.plans = kept
	r.weigh()
	if freed > smallBytes {
		debug.FreeOSMemory()
	}
}
