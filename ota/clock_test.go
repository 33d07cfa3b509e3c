package ota_test

import (
	"io/fs"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"edged/internal/durable"
	"edged/ota"
	"edged/ota/trust"
)

const day = 24 * time.Hour

func (w *world) setClock(to time.Time) { w.store.SetClock(func() time.Time { return to }) }

// untimed is a controller that does not tell the time, or a network that keeps it from doing so.
func (w *world) untimed() ota.Source {
	return w.tampered(trust.TimePrefix, func([]byte) []byte { return nil })
}

func TestUpdatesGoOnWhereverTheClockJumps(t *testing.T) {
	w := newWorld(t)
	for _, clock := range []time.Time{time.Unix(0, 0), time.Unix(1<<32, 0), time.Now(), time.Unix(-1<<31, 0)} {
		w.setClock(clock)
		w.wantStaged(w.publish(clock.Format("2006"), noise(9)), noise(9))
	}
}

func TestFrozenMetadataIsRefusedEvenAtEpochZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.setClock(time.Unix(0, 0))
		r := w.publish("1", nil)
		oldTime, err := fs.ReadFile(w.repo, trust.TimePrefix+"overheard")
		must(t, err)
		must(t, w.stage(r))

		time.Sleep(8 * day)
		wantError(t, w.stage(r), "timestamp metadata has expired by the controller's clock, which reads 2000-01-09")
		for _, source := range []ota.Source{w.untimed(), w.tampered(trust.TimePrefix, func([]byte) []byte { return oldTime })} {
			wantError(t, w.store.Stage(t.Context(), source, r), "expired by the last time that the controller signed")
		}
		must(t, w.repo.Renew())
		must(t, w.stage(r))
	})
}

func TestWithoutSignedTimeAClockThatIsAheadIsNamed(t *testing.T) {
	w := newWorld(t)
	r := w.publish("1", nil)
	w.setClock(time.Date(2106, 2, 7, 0, 0, 0, 0, time.UTC))
	wantError(t, w.store.Stage(t.Context(), w.untimed(), r), "root metadata has expired by the device's clock, which reads 2106-02-07")
	w.setClock(time.Unix(0, 0))
	must(t, w.store.Stage(t.Context(), w.untimed(), r))
}

// testClock stands still unless it is moved.
type testClock struct{ reading time.Time }

func (c *testClock) now() time.Time        { return c.reading }
func (c *testClock) move(by time.Duration) { c.reading = c.reading.Add(by) }

func TestWitnessedNumbersArePassedButCannotBeUsedUp(t *testing.T) {
	w := newWorld(t)
	defer durable.Observe(w.repoDir, &failAfter{})()
	ahead := time.Now().Add(365 * day).UnixMilli()
	w.repo.Witness(ahead)
	if n := w.repo.Next(); n <= ahead {
		t.Errorf("%d follows %d", n, ahead)
	}
	for range 10 {
		w.repo.Witness(math.MaxInt64)
	}
	if n := w.repo.Next(); n < ahead || n > 1<<51 {
		t.Errorf("a lie took the counter to %d", n)
	}
}
