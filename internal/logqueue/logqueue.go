// Package logqueue stands between a daemon and whatever reads its log, so that a reader
// that stalls or leaves costs lines of the log, and never an answer.
package logqueue

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const (
	// maxBytes bounds what waits for the reader. Lines that do not fit are dropped and counted.
	maxBytes = 1 << 20
	// entryOverhead is roughly what an entry takes beside its text.
	entryOverhead = 128
	flushPatience = time.Second
)

// Stderr is the queue before the standard error of this process.
var Stderr = New(os.Stderr)

// Queue delivers entries in order, from a goroutine that runs only while some wait.
type Queue struct {
	out io.Writer

	mu      sync.Mutex
	waiting []entry
	bytes   int           // of the entries waiting and the one being delivered
	drained chan struct{} // nil while no goroutine delivers; closed when it ends

	// lost counts the dropped lines that out has not been told of. Only the delivering goroutine uses it.
	lost int
}

// entry without a deliver function marks the place of lines that were dropped.
type entry struct {
	bytes, lines int
	deliver      func() error
}

// New returns a queue that writes to out.
func New(out io.Writer) *Queue { return &Queue{out: out} }

// Write queues a copy of text. It never waits and never fails.
func (q *Queue) Write(text []byte) (int, error) {
	kept := bytes.Clone(text)
	q.add(entry{bytes: len(kept), lines: bytes.Count(kept, []byte("\n")), deliver: func() error {
		_, err := q.out.Write(kept)
		return err
	}})
	return len(text), nil
}

// Send queues one line of the given size that deliver takes to the reader by a way of its own.
func (q *Queue) Send(size int, deliver func() error) {
	q.add(entry{bytes: size, lines: 1, deliver: deliver})
}

func (q *Queue) add(e entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e.bytes += entryOverhead
	last := len(q.waiting) - 1
	switch {
	case q.bytes+e.bytes <= maxBytes:
		q.bytes += e.bytes
		q.waiting = append(q.waiting, e)
	case last >= 0 && q.waiting[last].deliver == nil:
		q.waiting[last].lines += e.lines
	default:
		q.waiting = append(q.waiting, entry{lines: e.lines})
	}
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain()
	}
}

func (q *Queue) drain() {
	var e entry
	for q.next(&e) {
		if e.deliver == nil {
			q.lost += e.lines
		}
		q.reportLost()
		if e.deliver != nil && e.deliver() != nil {
			q.lost += e.lines
		}
	}
}

// next replaces the entry just delivered with the following one, if there is one.
func (q *Queue) next(e *entry) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.bytes -= e.bytes
	if len(q.waiting) == 0 {
		close(q.drained)
		q.drained = nil
		q.waiting = nil
		return false
	}
	*e = q.waiting[0]
	q.waiting[0] = entry{}
	q.waiting = q.waiting[1:]
	return true
}

func (q *Queue) reportLost() {
	if q.lost == 0 {
		return
	}
	_, err := fmt.Fprintf(q.out, "time=%s level=WARN msg=\"dropped lines that the log's reader did not take\" lines=%d\n",
		time.Now().Format(time.RFC3339), q.lost)
	if err == nil {
		q.lost = 0
	}
}

// Flush waits until everything is delivered, but no longer than a second. Call it before the process ends or is replaced.
func (q *Queue) Flush() {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(flushPatience):
	}
}
