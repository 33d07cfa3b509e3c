// Package fair shares out a limited amount, such as memory, so that a flood
// from one lane, such as a model, cannot keep another waiting behind it.
package fair

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// ErrFull means that too many wait in this lane already.
var ErrFull = errors.New("the queue is full")

// Queue serves each lane in order of arrival. Of the lanes that wait, the one
// that holds least goes next, and equals take turns.
type Queue struct {
	Capacity int64 // for all lanes together
	Share    int64 // the most that one lane holds; a larger claim waits until it is the lane's only one
	Waiting  int   // the most claims that wait in one lane

	mu    sync.Mutex
	held  int64
	lanes []*lane // the longest unserved comes first
}

type lane struct {
	key     any
	held    int64
	waiting []*Claim
}

// Claim is a part of the capacity.
type Claim struct {
	queue   *Queue
	lane    *lane
	size    int64
	granted chan struct{}
}

// Join takes a place in the lane of key, which must be comparable. Whether or
// not the claim is ever granted, the caller must Release it.
func (q *Queue) Join(key any, size int64) (*Claim, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.lanes, func(l *lane) bool { return l.key == key })
	if i < 0 {
		i, q.lanes = len(q.lanes), append(q.lanes, &lane{key: key})
	}
	l := q.lanes[i]
	if len(l.waiting) >= q.Waiting {
		return nil, ErrFull
	}
	// A claim on nothing still counts for one, so that its lane lives as long as it does.
	c := &Claim{q, l, min(max(size, 1), q.Capacity), make(chan struct{})}
	l.waiting = append(l.waiting, c)
	q.grant()
	return c, nil
}

// Acquire joins, and waits for the grant unless ctx ends first.
func (q *Queue) Acquire(ctx context.Context, key any, size int64) (*Claim, error) {
	c, err := q.Join(key, size)
	if err != nil {
		return nil, err
	}
	select {
	case <-c.granted:
		return c, nil
	case <-ctx.Done():
		c.Release()
		return nil, ctx.Err()
	}
}

// TryAcquire returns a granted claim, or nil if it would have to wait.
func (q *Queue) TryAcquire(key any, size int64) *Claim {
	c, err := q.Join(key, size)
	if err != nil {
		return nil
	}
	select {
	case <-c.granted:
		return c
	default:
		c.Release()
		return nil
	}
}

// Load is how much is held, and how many claims wait.
func (q *Queue) Load() (held int64, waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range q.lanes {
		waiting += len(l.waiting)
	}
	return q.held, waiting
}

func (q *Queue) grant() {
	for {
		next := -1
		for i, l := range q.lanes {
			eligible := len(l.waiting) > 0 && (l.held == 0 || l.held+l.waiting[0].size <= q.Share)
			if eligible && (next < 0 || l.held < q.lanes[next].held) {
				next = i
			}
		}
		// Nothing overtakes a claim that does not fit yet, or small ones would starve it.
		if next < 0 || q.held+q.lanes[next].waiting[0].size > q.Capacity {
			return
		}
		l := q.lanes[next]
		c := l.waiting[0]
		l.waiting = slices.Delete(l.waiting, 0, 1)
		l.held, q.held = l.held+c.size, q.held+c.size
		q.lanes = append(slices.Delete(q.lanes, next, next+1), l)
		close(c.granted)
	}
}

// Granted is closed once the claim is held.
func (c *Claim) Granted() <-chan struct{} { return c.granted }

// Shrink gives back all of a granted claim but size.
func (c *Claim) Shrink(size int64) { c.reduce(max(size, 1)) }

// Release gives back the claim, or its place in the lane.
func (c *Claim) Release() { c.reduce(0) }

func (c *Claim) reduce(size int64) {
	q, l := c.queue, c.lane
	q.mu.Lock()
	defer q.mu.Unlock()
	freed := max(c.size-size, 0)
	c.size -= freed
	if i := slices.Index(l.waiting, c); i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	} else {
		l.held, q.held = l.held-freed, q.held-freed
	}
	q.lanes = slices.DeleteFunc(q.lanes, func(l *lane) bool { return l.held == 0 && len(l.waiting) == 0 })
	q.grant()
}
