package repository

import (
	"path/filepath"
	"testing"
	"time"
)

const day = 24 * time.Hour

// testClock stands still unless it is moved.
type testClock struct{ reading time.Time }

func (c *testClock) now() time.Time        { return c.reading }
func (c *testClock) move(by time.Duration) { c.reading = c.reading.Add(by) }

func loadCounter(path string, clock *testClock) *fleetCounter {
	c := &fleetCounter{path: path, clock: clock.now}
	c.load()
	return c
}

func TestNumbersRiseThroughRestartsAndWrongClocks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "counter.json")
	start := time.Now()
	clock := &testClock{}
	var last int64
	for _, reading := range []time.Time{start, start, start.Add(365 * day), start, time.Unix(0, 0), time.Unix(1<<32, 0), start} {
		clock.reading = reading
		c := loadCounter(path, clock)
		for range 2500 {
			n := c.next()
			if n <= last {
				t.Fatalf("at %s, %d follows %d", reading, n, last)
			}
			last = n
		}
	}
}

func TestARestoredCounterIsPastWhatItGaveLater(t *testing.T) {
	clock := &testClock{time.Now().Add(365 * day)}
	c := loadCounter(filepath.Join(t.TempDir(), "counter.json"), clock)
	c.next()
	clock.move(-365 * day)
	c.next()
	restored := loadCounter(c.path, clock)
	var last int64
	for range 5000 {
		last = c.next()
	}
	clock.move(time.Minute)
	if n := restored.next(); n <= last {
		t.Errorf("%d follows %d", n, last)
	}
}

func TestStartingIn1970AddsNothing(t *testing.T) {
	start := time.Now()
	clock := &testClock{start}
	c := loadCounter(filepath.Join(t.TempDir(), "counter.json"), clock)
	c.next()
	clock.reading = time.Unix(0, 0)
	c.next()
	clock.reading = start.Add(time.Hour)
	if n := c.next(); n != clock.reading.UnixMilli() {
		t.Errorf("got %d, want the time, %d", n, clock.reading.UnixMilli())
	}
}
