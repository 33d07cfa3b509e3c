package update

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"edged/internal/protocol"
	"edged/internal/protocol/problem"
	"edged/ota"
)

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func TestTheCapHoldsAndProgressIsReported(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.with(func() { b.settings.MaxRate = 50_000 })
		a, start := o.push("1", noise(0, 2_000_000)), time.Now()
		b.order(o, a)
		time.Sleep(20 * time.Second)
		if u := b.Updates()[0]; u.State != protocol.Fetching || u.DoneBytes < 900_000 || u.DoneBytes > 1_070_000 || u.TotalBytes < 2_000_000 {
			t.Errorf("halfway: %+v", u)
		}
		b.await("1", protocol.Serving, "")
		if took := time.Since(start); took < 38*time.Second || took > 42*time.Second {
			t.Errorf("2 MB at 50 kB/s took %s", took)
		}
	})
}

func TestAStalledDownloadIsReportedAndResumes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		a := o.push("1", noise(0, 1_000_000))
		var mu sync.Mutex
		fetched, back := 0, time.Now().Add(time.Minute)
		b.Assign(b.ctx, func(ctx context.Context, path string, limit int64) ([]byte, error) {
			mu.Lock()
			defer mu.Unlock()
			if fetched > 500_000 && time.Now().Before(back) {
				return nil, ErrLink // as the link reports a silence
			}
			data, err := o.source(ctx, path, limit)
			fetched += len(data)
			return data, err
		}, ota.Assignment{Releases: []ota.Assigned{a}})
		b.await("1", protocol.Delayed, "interrupted")
		time.Sleep(time.Minute)
		if b.await("1", protocol.Serving, ""); fetched > 1_020_000 {
			t.Errorf("fetched %d bytes", fetched)
		}
	})
}

func TestAnyStaticServerIsAMirrorAndEndlessDataIsCut(t *testing.T) {
	files := t.TempDir()
	must(t, os.WriteFile(filepath.Join(files, "blob"), []byte("content"), 0o644))
	mux := http.NewServeMux()
	mux.Handle("/repository/", http.StripPrefix("/repository", http.FileServer(http.Dir(files))))
	mux.HandleFunc("/repository/endless", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	server := httptest.NewTLSServer(mux)
	defer server.Close()
	m := newMirror(server.URL+"/repository/", slog.New(slog.DiscardHandler))
	m.client.Transport = server.Client().Transport
	defer m.close()
	for path, want := range map[string]string{"blob": "content", "absent": "404", "endless": "longer than the 100 bytes"} {
		if data, err := m.fetch(t.Context(), path, 100); string(data) != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s gave %q, %v", path, data, err)
		}
	}
}

func TestChunksComeFromTheMirrorInTheSettings(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	server := httptest.NewServer(http.FileServer(http.Dir(o.dir)))
	defer server.Close()
	b := newBoard(t, o.enrol())
	b.with(func() { b.settings.Mirror = server.URL })
	b.Assign(b.ctx, func(ctx context.Context, path string, limit int64) ([]byte, error) {
		if strings.HasPrefix(path, "blobs/") {
			t.Errorf("the controller was asked for %s", path)
		}
		return o.source(ctx, path, limit)
	}, ota.Assignment{Releases: []ota.Assigned{o.push("1", noise(0, 200_000))}})
	b.await("1", protocol.Serving, "")
}

func TestTheDropFolderTakesBundlesWhileTheyAreCopied(t *testing.T) {
	t.Parallel()
	o, dir := newOperator(t), t.TempDir()
	b := newBoard(t, o.enrol())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer b.stop()
	watcher.Go(func() { b.WatchFolder(b.ctx, dir, func() (string, error) { return "me", nil }) })
	warning := func(file string) string { return b.config.Problems.Text(problem.Bundle, filepath.Join(dir, file)) }
	copyInHalves := func(file string, bundle []byte, sizeFirst bool, halfway func() bool) {
		out, err := os.Create(filepath.Join(dir, file))
		if must(t, err); sizeFirst {
			must(t, out.Truncate(int64(len(bundle))))
		}
		_, err = out.Write(bundle[:len(bundle)/2])
		must(t, err)
		eventually(t, "the first half of "+file+" being read", halfway)
		_, err = out.Write(bundle[len(bundle)/2:])
		must(t, errors.Join(err, out.Close()))
	}

	first := o.bundle(o.push("1", noise(1, 400_000)))
	copyInHalves("first.edged", first, false, func() bool {
		return slices.ContainsFunc(b.Updates(), func(u protocol.Update) bool { return u.DoneBytes > 0 })
	})
	b.await("1", protocol.Serving, "")
	copyInHalves("SECOND.EDGED", o.bundle(o.push("2", noise(2, 400_000))), true, func() bool { return warning("SECOND.EDGED") != "" })
	b.await("2", protocol.Serving, "")

	must(t, os.WriteFile(filepath.Join(dir, "again.edged"), first, 0o644))
	eventually(t, "a refusal", func() bool { return strings.Contains(warning("again.edged"), "is a replay") })
	must(t, os.Remove(filepath.Join(dir, "again.edged")))
	eventually(t, "no warnings", func() bool { return warning("again.edged")+warning("SECOND.EDGED") == "" })
	b.want("2", "1 2")
}

func TestAnOlderBundleIsAReplayWithoutATrialToo(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.with(func() { b.settings.Trial = 0 })
		older := o.bundle(o.push("1", "one"))
		time.Sleep(time.Second)
		_, err := b.Import(b.ctx, "me", bytes.NewReader(o.bundle(o.push("2", "two"))))
		must(t, err)
		if _, err := b.Import(b.ctx, "me", bytes.NewReader(older)); err == nil || !strings.Contains(err.Error(), "is a replay") {
			t.Errorf("the older bundle: %v", err)
		}
		b.want("2", "2")
	})
}
