package link

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"edged/fleet"
	"edged/internal/protocol"
)

func TestReleaseArrivesWholeAndOldOnesAreCollected(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := s.online("a")
	var dirs []string
	for _, version := range []string{"1", "2", "3"} {
		dirs = append(dirs, release(t, version, 700_000))
		must(t, s.push(dirs[len(dirs)-1], waiting))
		if models := s.listing("a").Models; len(models) != 1 || models[0].Version != version {
			t.Fatalf("after waiting for %s the controller lists %v", version, models)
		}
	}
	want, _ := os.ReadFile(filepath.Join(dirs[2], "sub", "weights.onnx"))
	if got, err := os.ReadFile(filepath.Join(a.current().Dir, "sub", "weights.onnx")); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the model differs from what was pushed (%v)", err)
	}
	eventually(t, "only two releases kept", func() bool {
		kept, _ := os.ReadDir(filepath.Join(a.dir, storeDir, "releases"))
		return len(kept) == 2
	})

	must(t, s.push(dirs[2], waiting)) // the same again
	must(t, s.push(dirs[1], waiting)) // going back
	a.wantTried("1", "2", "3", "2")
	wantError(t, s.push(release(t, "2", 10), waiting), "already pushed with other content")
}

func TestCanaryHaltsABadReleaseAndAGoodOneFollows(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.enrolled("0-offline")
	a, b := s.online("a"), s.online("b")
	present := fleet.PushOptions{Wait: true, SkipOffline: true}
	must(t, s.push(release(t, "1", 100), present))
	wantError(t, s.push(release(t, "bad", 100), present), "halted", "a: the model does not load")

	// The verdict outlives a restart of both ends, and spares newcomers.
	s.stop()
	a.stop()
	s.start()
	a.start()
	late := s.online("late")
	late.awaitServing("1")
	if updates := s.listing("a").Updates; len(updates) != 1 || updates[0].State != protocol.Failed || updates[0].Reason == "" {
		t.Errorf("the failure is listed as %v", updates)
	}
	eventually(t, "all back", func() bool { return s.listing("a").Online && s.listing("b").Online })
	must(t, s.push(release(t, "2", 100), present))
	a.wantTried("1", "bad", "2")
	b.wantTried("1", "2")
	late.wantTried("1", "2")
}

func TestAllAtOnceReportsEveryRefusalAndNewcomersFallBack(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a, b := s.online("a"), s.online("b")
	must(t, s.push(release(t, "1", 100), waiting))
	wantError(t, s.push(release(t, "bad", 100), fleet.PushOptions{Wait: true, AllAtOnce: true}), "the model does not load")
	eventually(t, "both failures listed", func() bool {
		return s.listing("a").Updates[0].State == protocol.Failed && s.listing("b").Updates[0].State == protocol.Failed
	})
	s.online("late").awaitServing("1")
	a.wantTried("1", "bad")
	b.wantTried("1", "bad")
}

func TestOfflineDeviceIsWaitedForAndConverges(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dir := release(t, "1", 100)
	brief := fleet.PushOptions{Wait: true, Timeout: 300 * time.Millisecond}
	wantError(t, s.push(dir, brief), "no device")
	a := s.online("a")
	must(t, s.push(dir, waiting))
	a.stop()
	eventually(t, "a offline", func() bool { return !s.listing("a").Online })

	dir = release(t, "2", 100)
	wantError(t, s.push(dir, brief), "a: offline")
	a.start()
	must(t, s.push(dir, waiting))
}

func TestFullDiskAtActivationIsRetried(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := s.enrolled("a")
	a.trouble = fmt.Errorf("write: %w", syscall.ENOSPC)
	a.start()
	must(t, s.push(release(t, "1", 100), fleet.PushOptions{}))
	a.awaitServing("1")
	a.wantTried("1", "1")
}

func TestStoreThatCannotBeWrittenIsReportedAndRecovers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := s.online("a")
	eventually(t, "the first assignment", func() bool { return a.link.store.Sequence() > 0 })
	// A folder in the state file's place blocks the switch; a file in the releases' place blocks downloads.
	state, releases := filepath.Join(a.dir, storeDir, "state.json"), filepath.Join(a.dir, storeDir, "releases")
	must(t, errors.Join(os.Remove(state), os.Mkdir(state, 0o700), os.WriteFile(releases, nil, 0o600)))
	wantError(t, s.push(release(t, "1", 100), waiting), "not a directory", "tried again")
	must(t, os.Remove(releases))
	eventually(t, "the second refusal", func() bool { return strings.Contains(s.listing("a").Updates[0].Reason, "state.json") })
	must(t, os.Remove(state))
	a.awaitServing("1")
}

func TestTransferOutlivesAControllerRestart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := s.enrolled("a")
	must(t, s.push(release(t, "1", 20_000_000), fleet.PushOptions{}))
	a.start()
	eventually(t, "the download under way", func() bool {
		begun, _ := filepath.Glob(filepath.Join(a.dir, storeDir, "releases", "*", "files", "sub", "*"))
		return len(begun) > 0
	})
	s.stop()
	s.start()
	a.awaitServing("1")
	a.wantTried("1")
}

func flipByte(t testing.TB, path string) {
	data, err := os.ReadFile(path)
	must(t, err)
	data[len(data)/2] ^= 1
	must(t, os.WriteFile(path, data, 0o644))
}

func TestDamagedChunkIsRefusedUntilMendedThenTheRolloutGoesOn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a, b := s.enrolled("a"), s.enrolled("b")
	must(t, s.push(release(t, "1", 300_000), fleet.PushOptions{}))
	blobs, _ := filepath.Glob(filepath.Join(s.dir, "repository", "blobs", "*", "*"))
	flipByte(t, blobs[0])
	a.start()
	eventually(t, "a refusal", func() bool { return s.listing("a").Updates[0].State == protocol.Refused })
	b.start()
	a.wantTried()

	flipByte(t, blobs[0])
	a.awaitServing("1")
	b.awaitServing("1")
}

func TestDamagedStoreServesThePreviousReleaseAndIsMended(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := s.online("a")
	must(t, s.push(release(t, "1", 100), waiting))
	must(t, s.push(release(t, "2", 100_000), waiting))
	a.stop()
	flipByte(t, filepath.Join(a.current().Dir, "sub", "weights.onnx"))
	good, err := storedReleases(a.dir)
	wantError(t, err, "m 2 is damaged")
	if len(good) != 1 || good[0].Version != "1" {
		t.Fatalf("installed: %v, want the previous release", good)
	}
	a.start()
	a.awaitServing("2")

	a.stop()
	for _, file := range []string{"state.json", "metadata/timestamp.json", "metadata/snapshot.json", "metadata/targets.json"} {
		must(t, os.WriteFile(filepath.Join(a.dir, storeDir, file), nil, 0o600))
	}
	a.start()
	a.awaitServing("2")
	_, err = storedReleases(a.dir)
	must(t, err)
}

// BenchmarkPush signs, uploads and delivers a release to one device, over loopback with TLS.
func BenchmarkPush(b *testing.B) {
	const size = 100_000_000
	s := newSite(b)
	s.online("a")
	b.SetBytes(size)
	var uploading time.Duration
	for version := 0; b.Loop(); version++ {
		b.StopTimer()
		dir := release(b, fmt.Sprint(version), size)
		b.StartTimer()
		start, before := time.Now(), uploading
		must(b, s.push(dir, fleet.PushOptions{Wait: true, Uploaded: func(_, _ int64) { uploading = before + time.Since(start) }}))
	}
	b.ReportMetric(size*float64(b.N)/1e6/uploading.Seconds(), "upload-MB/s")
	b.ReportMetric(size*float64(b.N)/1e6/(b.Elapsed()-uploading).Seconds(), "download-MB/s")
}
