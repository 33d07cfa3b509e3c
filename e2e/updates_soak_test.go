//go:build soak

package e2e

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"edged/client"
	"edged/internal/testenv"
)

func TestSoakUpdatesKills(t *testing.T) { killDuringUpdates(t, 200) }

func TestSoakUpdatesUnderLoad(t *testing.T) { updateAndRollBack(t, 50) }

const gigabyte = 1_000_000_000

// receiveGigabyte times a release of random bytes from the device's start until it has arrived and been verified.
func receiveGigabyte(t *testing.T, network *meddler) (took time.Duration, peakMiB float64) {
	c := newController(t)
	u := newUpdatee(t, c, "1h")
	if u.mostPatient = 30 * time.Minute; network != nil {
		network.interpose(t, c, u.state)
	}
	release, began := classifier(t, "1", gigabyte, ""), time.Now()
	u.send(release)
	t.Logf("RESULT signed and uploaded in %s", time.Since(began).Round(time.Second))
	must(t, os.RemoveAll(release))
	began = time.Now()
	u.boot()
	u.await("the download's end", func(s *client.Status) bool {
		time.Sleep(50 * time.Millisecond)
		return len(s.Fleet.Updates) == 1 && (s.Fleet.Updates[0].State == "activating" || s.Fleet.Updates[0].State == "serving")
	})
	took = time.Since(began)
	u.awaitUpdate("1", "serving")
	peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(read(t, fmt.Sprintf("/proc/%d/status", u.Pid)))
	peakKiB, err := strconv.ParseFloat(string(peak[1]), 64)
	must(t, err)
	return took, peakKiB / 1024
}

// It measures, and passes at any speed.
func TestSoakUpdatesSpeed(t *testing.T) {
	took, peak := receiveGigabyte(t, nil)
	t.Logf("RESULT 1 GB at %.0f MB/s, with the agent's resident memory at most %.1f MiB", gigabyte/1e6/took.Seconds(), peak)
}

func TestSoakUpdatesCuts(t *testing.T) {
	network := &meddler{cutEvery: gigabyte / 20}
	receiveGigabyte(t, network)
	extra := float64(network.pieceBytes.Load())/gigabyte - 1
	if t.Logf("RESULT cut %d times, it took %.2f%% more bytes than it has", network.cuts.Load(), 100*extra); network.cuts.Load() < 20 || extra >= 0.05 {
		t.Fail()
	}
}

func TestSoakUpdatesLossAndDelay(t *testing.T) {
	network := &meddler{loss: 0.05, delay: 300 * time.Millisecond}
	took, peak := receiveGigabyte(t, network)
	t.Logf("RESULT with %d messages dropped and 300 ms each way, 1 GB took %s and %.1f MiB", network.dropped.Load(), took.Round(time.Second), peak)
}

// retrain moves every float by about a hundredth, as a little more training does.
func retrain(weights []byte) {
	random := rand.New(rand.NewPCG(5, 6))
	for at := 0; at+4 <= len(weights); at += 4 {
		value := math.Float32frombits(binary.LittleEndian.Uint32(weights[at:]))
		binary.LittleEndian.PutUint32(weights[at:], math.Float32bits(value*float32(1+random.NormFloat64()/100)))
	}
}

func TestSoakUpdatesResNet50(t *testing.T) {
	c, network := newController(t), &meddler{}
	u := newUpdatee(t, c, "1h")
	network.interpose(t, c, u.state)
	u.boot()
	model, weights := read(t, testenv.Tool(t, "models/resnet50/model.onnx")), read(t, testenv.Tool(t, "models/resnet50/model.onnx.data"))
	size := float64(len(model) + len(weights))
	cost := func(version string) float64 {
		dir, before := t.TempDir(), network.pieceBytes.Load()
		write(t, filepath.Join(dir, "model.onnx"), model)
		write(t, filepath.Join(dir, "model.onnx.data"), weights)
		write(t, filepath.Join(dir, "model.toml"), fmt.Appendf(nil, "name = 'm'\nversion = '%s'\n[[variant]]\nfile = 'model.onnx'\n", version))
		c.ctl("push", dir, "--all-at-once").want(0)
		u.awaitUpdate(version, "serving")
		sent := float64(network.pieceBytes.Load() - before)
		t.Logf("RESULT %s: %.2f MB sent, %.1f%% of %.2f MB", version, sent/1e6, 100*sent/size, size/1e6)
		return sent
	}
	cost("first")
	changed := 0
	for _, length := range []int{2048 * 1000 * 4, 1000 * 4} { // the last layer's weights and biases
		place := regexp.MustCompile(`(?s)offset\x12.(\d+)j.\n\x06length\x12.` + strconv.Itoa(length) + `\D`).FindSubmatch(model)
		if place == nil {
			t.Fatalf("the model has no external tensor of %d bytes", length)
		}
		offset, err := strconv.Atoi(string(place[1]))
		must(t, err)
		retrain(weights[offset : offset+length])
		changed += length
	}
	if sent, allowed := cost("last-layer"), float64(changed)+0.02*size; sent > allowed {
		t.Errorf("%.0f bytes were sent, where %.0f may be", sent, allowed)
	}
	retrain(weights)
	cost("full-retrain")
}
