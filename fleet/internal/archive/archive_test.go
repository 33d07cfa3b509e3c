package archive

import (
	"encoding/hex"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/store"
	"edged/internal/protocol"
	"edged/internal/testenv"
	"edged/telemetry/spool"
)

const day = 24 * time.Hour

// The codecs hold channels, which must not belong to one test's virtual time.
func TestMain(m *testing.M) {
	_, _ = decode(encode(protocol.Sample{}))
	testenv.RunWithoutLeaks(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sqlite(t *testing.T) *store.DB {
	path := filepath.Join(t.TempDir(), "db")
	must(t, os.WriteFile(path, nil, 0o600))
	db, err := store.Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func start(db *store.DB) *Archive { return New(db, DefaultRetention, slog.New(slog.DiscardHandler)) }

func (a *Archive) all(t *testing.T, device string) []protocol.Sample {
	samples, err := a.Read(t.Context(), device, time.Unix(0, 0), time.Now())
	must(t, err)
	return samples
}

// marked returns a sample that its memory figure tells from all others.
func marked(n int) protocol.Sample {
	return protocol.Sample{SpanMs: 10_000, MemoryUsedBytes: uint64(n), TemperatureC: new(50.0),
		Models: []protocol.ModelSample{{Name: "m", Version: "1", Variant: "v", ServingMs: 10_000, Errors: 1, Latency: protocol.Sketch{{int64(400 + n%50), 3}}}}}
}

func TestADaysOutageWithBothEndsKilledDuringTheDrainLosesAndDoublesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, dir, enrolled, random := sqlite(t), t.TempDir(), time.Now(), rand.New(rand.NewPCG(7, 7))
		controller, taken := start(db), []time.Time(nil)
		var device *spool.Spool
		killDevice := func() { // nothing is closed or flushed
			var err error
			device, err = spool.Open(dir, spool.DefaultLimit)
			must(t, err)
		}
		measure := func() {
			time.Sleep(10 * time.Second)
			taken = append(taken, time.Now())
			must(t, device.Add(marked(len(taken))))
		}
		for killDevice(); time.Since(enrolled) < day; measure() {
			if len(taken) == 5000 {
				killDevice()
			}
		}

		var duplicates, kills int64
		for payload, _ := device.Batch(); payload != nil; payload, _ = device.Batch() {
			var batch protocol.Batch
			must(t, protocol.Decode(payload, &batch))
			controller.Add("d", enrolled, batch)
			fate := random.IntN(12)
			if fate == 0 { // before it commits
				duplicates, kills, controller = duplicates+controller.Duplicates.Load(), kills+1, start(db)
			}
			cursors, err := controller.commit(t.Context())
			must(t, err)
			switch fate {
			case 0, 1: // or the receipt is lost
			case 2, 3: // after it commits, both at once
				duplicates, kills, controller = duplicates+controller.Duplicates.Load(), kills+1, start(db)
				killDevice()
			default:
				device.Acknowledge(protocol.Receipt{Run: cursors[0].Run, Through: cursors[0].Through})
			}
			if device.Report().Waiting > 1000 {
				measure()
			}
		}

		stored := controller.all(t, "d")
		if len(stored) != len(taken) || device.Report().Dropped != 0 || duplicates == 0 || kills < 5 {
			t.Fatalf("%d of %d samples are stored and %+v, after %d kills and %d repeats", len(stored), len(taken), device.Report(), kills, duplicates)
		}
		for i, s := range stored {
			if s.MemoryUsedBytes != uint64(i+1) || s.TimeMs != taken[i].UnixMilli() {
				t.Fatalf("sample %d is %+v, and was taken at %d", i+1, s, taken[i].UnixMilli())
			}
		}
	})
}

func TestOldSamplesAreMergedExactlyAndThenExpire(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) { testRetention(t, sqlite(t)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		db, err := store.OpenPostgres(t.Context(), testenv.Postgres(t))
		must(t, err)
		defer db.Close()
		testRetention(t, db)
	})
}

func testRetention(t *testing.T, db *store.DB) {
	a, now, number := start(db), time.Now().Truncate(time.Hour), int64(0)
	var kept []protocol.Sample
	send := func(age time.Duration, count int) {
		var batch []protocol.Sample
		for n := range count {
			sample := marked(n)
			number++
			sample.Number, sample.TimeMs = number, now.Add(-age+time.Duration(n)*10*time.Second).UnixMilli()
			if batch = append(batch, sample); age < DefaultRetention.Hourly {
				kept = append(kept, sample)
			}
		}
		for _, device := range []string{"a", "b"} {
			a.Add(device, time.Unix(0, 0), protocol.Batch{Run: "r", Samples: batch})
		}
		_, err := a.commit(t.Context())
		must(t, err)
		_, err = a.fold(t.Context(), time.Now().Add(time.Hour))
		must(t, err)
	}
	send(60*day, 10)  // gone
	send(10*day, 360) // one hour
	send(day, 60)     // twice five minutes
	send(day, 30)     // late, for the first of those
	send(time.Hour, 7)
	stored := a.all(t, "b")
	if got, want := Merge(stored).Models, Merge(kept).Models; len(stored) != 1+2+1+7 || !reflect.DeepEqual(got, want) {
		t.Errorf("%d points hold\n%+v, want\n%+v", len(stored), got, want)
	}
}

func TestWrongClocksAndGapsAndNonsense(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, enrolled := start(sqlite(t)), time.Now()
		time.Sleep(day)
		from1970 := []protocol.Sample{{Number: 1, TimeMs: 10_000, UptimeMs: 10_000}, {Number: 5, TimeMs: 1 << 60, UptimeMs: 20_000,
			TemperatureC: new(1e300), Models: []protocol.ModelSample{{Errors: -4, Latency: protocol.Sketch{{9, 1}, {3, 1}, {-7, 1}}}}}}
		a.Add("d", enrolled, protocol.Batch{Run: "r", UptimeMs: 80_000, Samples: from1970})
		_, err := a.commit(t.Context())
		must(t, err)
		want := []protocol.Sample{{TimeMs: time.Now().UnixMilli() - 70_000, SpanMs: 1}, {TimeMs: time.Now().UnixMilli() - 60_000, SpanMs: 1,
			Models: []protocol.ModelSample{{Latency: protocol.Sketch{{3, 1}, {9, 1}}}}}}
		if got := a.all(t, "d"); !reflect.DeepEqual(got, want) || a.Missing.Load() != 3 {
			t.Errorf("got %+v, with %d missing", got, a.Missing.Load())
		}
	})
}

func TestAStoredSampleStaysReadable(t *testing.T) {
	stored, err := hex.DecodeString("0128b52ffd0000350100687b376d7631372c335d5d7d5d7d080033eb72bd04a04c39971d2133f9624633d63e433b860d")
	must(t, err)
	if got, err := decode(stored); err != nil || !reflect.DeepEqual(got, marked(7)) {
		t.Errorf("got %+v, %v; today it would be stored as %x", got, err, encode(marked(7)))
	}
}

func FuzzBatch(f *testing.F) {
	f.Add([]byte(`{"v":1,"run":"r","samples":[{"n":1,"span_ms":-5,"power_w":1e308,"models":[{"latency":[[5,9223372036854775807],[5,1]]}]}]}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		var batch protocol.Batch
		if protocol.Decode(payload, &batch) != nil || len(batch.Samples) == 0 {
			return
		}
		batch.Bound()
		date(batch, time.Unix(1000, 0), time.Unix(2000, 0))
		for _, sample := range batch.Samples {
			if got, err := decode(encode(Merge([]protocol.Sample{sample}))); err != nil || got.TimeMs < 990_000 || got.TimeMs > 2_000_000 {
				t.Errorf("got %+v, %v", got, err)
			}
		}
	})
}
