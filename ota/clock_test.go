package ota

import (
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"edged/ota/trust"
)

const day = 24 * time.Hour

func (w *world) setClock(to time.Time) { w.store.trust.Now = func() time.Time { return to } }

// untimed is a controller that does not tell the time, or a network that keeps it from doing so.
func (w *world) untimed() Source {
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
		for _, source := range []Source{w.untimed(), w.tampered(trust.TimePrefix, func([]byte) []byte { return oldTime })} {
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
