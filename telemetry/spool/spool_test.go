package spool

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"edged/internal/format"
	"edged/internal/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string, limit int64) *Spool {
	s, err := Open(dir, limit)
	must(t, err)
	return s
}

// add marks the samples from first to last by their span.
func add(t *testing.T, s *Spool, first, last int64) {
	for n := first; n <= last; n++ {
		must(t, s.Add(protocol.Sample{SpanMs: n}))
	}
}

func drain(t *testing.T, s *Spool) (marks []int64) {
	for payload, receipt := s.Batch(); payload != nil; payload, receipt = s.Batch() {
		var batch protocol.Batch
		must(t, protocol.Decode(payload, &batch))
		for _, sample := range batch.Samples {
			marks = append(marks, sample.SpanMs)
		}
		s.Acknowledge(receipt)
	}
	return marks
}

func files(t *testing.T, dir string) (paths []string, size int64) {
	paths, err := filepath.Glob(filepath.Join(dir, "*"+extension))
	must(t, err)
	for _, path := range paths {
		info, err := os.Stat(path)
		must(t, err)
		size += info.Size()
	}
	return paths, size
}

func TestTheDiskIsUsedOnlyOnceAReceiptIsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "spool")
		s := open(t, dir, DefaultLimit)
		must(t, s.SetLinked(true))
		for n := range int64(100) {
			add(t, s, n, n)
			drain(t, s)
			time.Sleep(10 * time.Second)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Error("a device in touch with its controller wrote to the disk")
		}
		add(t, s, 1, 1)
		time.Sleep(10 * time.Second)
		add(t, s, 2, 2)
		if got := drain(t, open(t, dir, DefaultLimit)); !slices.Equal(got, []int64{1, 2}) {
			t.Errorf("after a kill, the next run found %v", got)
		}
	})
}

func TestAFullSpoolDropsTheOldestAndCountsThemForGood(t *testing.T) {
	const limit, total = 16 << 10, 1000
	dir := t.TempDir()
	add(t, open(t, dir, limit), 1, total)
	if _, size := files(t, dir); size > limit || size < limit/2 {
		t.Errorf("the spool takes %d bytes of its %d", size, limit)
	}
	s := open(t, dir, limit)
	report, kept := s.Report(), drain(t, s)
	if report.Dropped+report.Waiting != total || kept[0] != report.Dropped+1 || int64(len(kept)) != report.Waiting {
		t.Errorf("it reports %+v, and kept %d from number %d", report, len(kept), kept[0])
	}
	if left, _ := files(t, dir); len(left) > 0 {
		t.Errorf("a drained spool leaves %v", left)
	}
}

func TestDamageCostsOnlyTheSamplesThatItTouches(t *testing.T) {
	dir := t.TempDir()
	add(t, open(t, dir, DefaultLimit), 1, 5)
	paths, _ := files(t, dir)
	content, err := os.ReadFile(paths[0])
	must(t, err)
	content = bytes.Replace(content, []byte(`"span_ms":2`), []byte(`"span_ms":7`), 1)
	must(t, os.WriteFile(paths[0], content[:len(content)-9], 0o600))
	newer := filepath.Join(dir, "000000000009-LATER"+extension)
	must(t, os.WriteFile(newer, []byte("{\"v\":2}\n"), 0o600))

	s, err := Open(dir, DefaultLimit)
	if !errors.Is(err, format.ErrNewer) {
		t.Errorf("a later release's segment gave %v", err)
	}
	if got := drain(t, s); !slices.Equal(got, []int64{1, 3, 4}) || s.Report().Dropped != 2 {
		t.Errorf("got %v and %+v", got, s.Report())
	}
	if _, err := os.Stat(newer); err != nil {
		t.Error("a later release's segment was deleted")
	}
}

func TestSamplesWaitInMemoryWhileTheDiskTakesNone(t *testing.T) {
	blocked := filepath.Join(t.TempDir(), "spool")
	s := open(t, blocked, DefaultLimit)
	must(t, os.WriteFile(blocked, nil, 0o600))
	for n := range int64(maxHeld + 10) {
		if s.Add(protocol.Sample{SpanMs: n + 1}) == nil {
			t.Fatal("the failure was not reported")
		}
	}
	must(t, os.Remove(blocked))
	must(t, s.Close())
	s = open(t, blocked, DefaultLimit)
	if got := drain(t, s); len(got) != maxHeld || got[0] != 11 || s.Report().Dropped != 10 {
		t.Errorf("got %d samples and %+v", len(got), s.Report())
	}
}

func TestAHugeSampleStillFitsAMessage(t *testing.T) {
	var wide protocol.Sketch
	for n := range int64(1000) {
		wide = append(wide, [2]int64{n, 1000})
	}
	s := open(t, t.TempDir(), DefaultLimit)
	must(t, s.Add(protocol.Sample{SpanMs: 1, Models: slices.Repeat([]protocol.ModelSample{{Latency: wide}}, protocol.MaxModels)}))
	if got := drain(t, s); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func FuzzSegment(f *testing.F) {
	f.Add(append([]byte("{\"v\":1}\n"), record{1, []byte("{}")}.line()...))
	f.Fuzz(func(t *testing.T, content []byte) {
		records, _, _ := parseSegment(content)
		for _, r := range records {
			if again, ok := parseLine(r.line()); !ok || again.number != r.number || !bytes.Equal(again.data, r.data) {
				t.Errorf("record %d does not survive being written again", r.number)
			}
		}
	})
}
