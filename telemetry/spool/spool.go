// Package spool keeps a device's samples until the controller has stored them.
//
// While receipts come promptly, nothing touches the disk. Otherwise each sample is appended to a
// segment, which is synced once, when it is full, and deleted whole. No file is ever rewritten.
package spool

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"edged/internal/format"
	"edged/internal/protocol"
)

const (
	// DefaultLimit holds about a week of one model's samples, at one every 10 s.
	DefaultLimit = 32 << 20
	// A sample that has waited this long for its receipt goes to disk.
	receiptPatience = 5 * time.Second
	// While the disk takes nothing, memory holds this many samples.
	maxHeld = 256
	// Leaves room in a message for the rest of a batch.
	maxBatchBytes = protocol.MaxMessage - 256

	droppedFile    = "dropped.json"
	droppedVersion = 1
)

// Spool is safe for concurrent use.
type Spool struct {
	dir   string
	limit int64
	run   string
	began time.Time

	mu       sync.Mutex
	segments []*segment // oldest first
	held     []record   // newer than any segment
	heldAt   time.Time  // of the oldest
	number   int64
	linked   bool
	dropped  tally
}

type tally struct {
	Samples int64 `json:"samples"`
	saved   int64
}

// Open finds what earlier runs left in dir, which will hold at most limit bytes.
// It returns a working spool even with an error.
func Open(dir string, limit int64) (*Spool, error) {
	s := &Spool{dir: dir, limit: limit, run: rand.Text()[:12], began: time.Now()}
	err := format.Load(filepath.Join(dir, droppedFile), droppedVersion, &s.dropped)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	s.dropped.saved = s.dropped.Samples
	var scanErr error
	s.segments, scanErr = scan(dir)
	return s, errors.Join(err, scanErr)
}

// Add numbers and dates a sample that has just ended. With an error, the sample is in memory only.
func (s *Spool) Add(sample protocol.Sample) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.number++
	sample.Number, sample.TimeMs, sample.UptimeMs = s.number, time.Now().UnixMilli(), s.uptimeMs()
	data, err := encodeSample(sample)
	if err != nil {
		s.dropped.Samples++
		return err
	}
	if len(s.held) == 0 {
		s.heldAt = time.Now()
	}
	s.held = append(s.held, record{s.number, data})
	if s.linked && len(s.segments) == 0 && time.Since(s.heldAt) < receiptPatience {
		return nil
	}
	return s.flush()
}

// encodeSample gives up the models' figures, last first, rather than a sample that no message could carry.
func encodeSample(sample protocol.Sample) ([]byte, error) {
	for {
		data, err := json.Marshal(sample)
		if err != nil || len(data) < maxBatchBytes || len(sample.Models) == 0 {
			return data, err
		}
		sample.Models = sample.Models[:len(sample.Models)*3/4]
		sample.Events = append(slices.Clip(sample.Events), protocol.Event{Kind: "telemetry", Text: "some models' figures were left out: the sample was too large"})
	}
}

func (s *Spool) uptimeMs() int64 { return time.Since(s.began).Milliseconds() + 1 }

// SetLinked says whether a controller is taking samples.
func (s *Spool) SetLinked(linked bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.linked = linked; linked {
		return nil
	}
	return s.flush()
}

// Close puts everything on the disk for the next run.
func (s *Spool) Close() error {
	err := s.SetLinked(false)
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.open(); last != nil {
		err = errors.Join(err, last.seal())
	}
	return err
}

// open returns the segment that takes new samples, if there is one.
func (s *Spool) open() *segment {
	if n := len(s.segments); n > 0 && !s.segments[n-1].sealed {
		return s.segments[n-1]
	}
	return nil
}

func (s *Spool) flush() (err error) {
	for len(s.held) > 0 && err == nil {
		if err = s.write(s.held[0]); err == nil {
			s.held = s.held[1:]
		}
	}
	if excess := len(s.held) - maxHeld; excess > 0 {
		s.held, s.dropped.Samples = s.held[excess:], s.dropped.Samples+int64(excess)
	}
	return errors.Join(err, s.saveTally())
}

func (s *Spool) write(r record) (err error) {
	segmentBytes := min(s.limit/8, maxSegmentBytes)
	last := s.open()
	if last != nil && last.size >= segmentBytes {
		_ = last.seal() // the kernel writes it back regardless
		last = nil
	}
	if last == nil {
		for len(s.segments) > 0 && (s.size()+2*segmentBytes > s.limit || len(s.segments) >= maxSegments) {
			s.retireOldest()
		}
		if last, err = createSegment(s.dir, s.segments, s.run); err != nil {
			return err
		}
		s.segments = append(s.segments, last)
	}
	return last.append(r)
}

func (s *Spool) size() (bytes int64) {
	for _, g := range s.segments {
		bytes += g.size
	}
	return bytes
}

// retireOldest deletes a segment, and counts what the controller never got of it.
func (s *Spool) retireOldest() {
	g := s.segments[0]
	s.dropped.Samples += int64(len(g.waiting)) + g.damaged
	_ = os.Remove(g.path) // if it stays, the next run sends it and the controller removes the duplicates
	s.segments = s.segments[1:]
}

func (s *Spool) saveTally() error {
	if s.dropped.saved == s.dropped.Samples {
		return nil
	}
	err := format.Save(filepath.Join(s.dir, droppedFile), droppedVersion, s.dropped)
	if err == nil {
		s.dropped.saved = s.dropped.Samples
	}
	return err
}

// Batch returns a protocol.Batch of the oldest samples, and the receipt that it earns. It is nil if none waits.
func (s *Spool) Batch() ([]byte, protocol.Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	run, records := s.oldest()
	if len(records) == 0 {
		return nil, protocol.Receipt{}
	}
	var batch struct {
		protocol.Batch
		Samples []json.RawMessage `json:"samples"`
	}
	if batch.Run = run; run == s.run {
		batch.UptimeMs = s.uptimeMs()
	}
	receipt, size := protocol.Receipt{Run: run}, 0
	for _, r := range records {
		if size += len(r.data) + 1; size > maxBatchBytes {
			break
		}
		batch.Samples, receipt.Through = append(batch.Samples, r.data), r.number
	}
	payload, _ := protocol.Encode(batch) // each record is checked JSON, and together they fit
	return payload, receipt
}

func (s *Spool) oldest() (run string, records []record) {
	for len(s.segments) > 0 {
		if records := s.segments[0].unsent(); len(records) > 0 {
			return s.segments[0].run, records
		}
		s.retireOldest()
		_ = s.saveTally() // the next flush tries again, and reports it
	}
	return s.run, s.held
}

// Acknowledge forgets the samples that a receipt covers.
func (s *Spool) Acknowledge(receipt protocol.Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.segments) > 0 && s.segments[0].run == receipt.Run {
		g := s.segments[0]
		if g.waiting = slices.DeleteFunc(g.waiting, func(n int64) bool { return n <= receipt.Through }); len(g.waiting) > 0 {
			break
		}
		s.retireOldest()
		_ = s.saveTally() // the next flush tries again, and reports it
	}
	if receipt.Run == s.run {
		before := len(s.held)
		if s.held = slices.DeleteFunc(s.held, func(r record) bool { return r.number <= receipt.Through }); len(s.held) < before {
			s.heldAt = time.Now()
		}
	}
}

// Report counts the samples that wait, and those that were given up.
func (s *Spool) Report() protocol.SpoolReport {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := protocol.SpoolReport{Waiting: int64(len(s.held)), Dropped: s.dropped.Samples, Run: s.run, UptimeMs: s.uptimeMs()}
	for _, g := range s.segments {
		report.Waiting += int64(len(g.waiting))
	}
	return report
}
