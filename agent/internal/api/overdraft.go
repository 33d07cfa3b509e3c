package api

import (
	"slices"
	"sync"
)

// overdraft lets one request at a time grow past a budget. Without it, bodies
// that have half arrived could fill the budget and wait for each other.
//
// It goes in turn to the request that has waited longest, so that each gets it in the end, and to
// the smallest and newest, so that a backlog of uploads that will stall cannot keep a good one waiting.
type overdraft struct {
	mu         sync.Mutex
	holder     *applicant
	waiting    []*applicant // oldest first
	oldestNext bool
}

type applicant struct {
	size    int64
	granted chan struct{}
}

// apply must be followed by leave, whether or not the overdraft is granted.
func (o *overdraft) apply(size int64) *applicant {
	o.mu.Lock()
	defer o.mu.Unlock()
	a := &applicant{size, make(chan struct{})}
	o.waiting = append(o.waiting, a)
	o.grant()
	return a
}

func (o *overdraft) leave(a *applicant) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.holder == a {
		o.holder = nil
	}
	o.waiting = slices.DeleteFunc(o.waiting, func(other *applicant) bool { return other == a })
	o.grant()
}

func (o *overdraft) grant() {
	if o.holder != nil || len(o.waiting) == 0 {
		return
	}
	next := 0
	for i, a := range o.waiting {
		if !o.oldestNext && a.size <= o.waiting[next].size {
			next = i
		}
	}
	o.oldestNext = !o.oldestNext
	o.holder = o.waiting[next]
	o.waiting = slices.Delete(o.waiting, next, next+1)
	close(o.holder.granted)
}
