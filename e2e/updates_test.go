package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edged/client"
	"edged/fleet"
	"edged/internal/testenv"
)

// updatee is an enrolled device that serves the demo's small classifier.
type updatee struct {
	daemon
	*client.Client
	t           *testing.T
	c           *controller
	dir, state  string
	ring        []byte
	mostPatient time.Duration
}

func newUpdatee(t *testing.T, c *controller, trial string) *updatee {
	dir, err := os.MkdirTemp("", "board") // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	write(t, filepath.Join(dir, "edged.toml"), fmt.Appendf(nil, "[updates]\ntrial = '%s'\n", trial))
	return &updatee{Client: client.New(filepath.Join(dir, "sock")), t: t, c: c, dir: dir, state: c.enroll("pi"),
		ring: read(t, filepath.Join(testenv.Root(), "examples", "ring.png")), mostPatient: patience}
}

func (u *updatee) boot() { u.bootAs("edged") }

func (u *updatee) bootAs(program string) {
	u.daemon = start(u.t, program, "serve", "--config", filepath.Join(u.dir, "edged.toml"), "--state-dir", u.state,
		"--socket", filepath.Join(u.dir, "sock"), "--sysfs-root", u.dir, "--backend", "cpu")
}

// classifier writes a release whose labels end in its version, with so many bytes of weights that depend on it.
func classifier(t *testing.T, version string, weightBytes int64, settings string) string {
	dir, demo := t.TempDir(), filepath.Dir(testenv.SmallModel())
	const namesWeights = "\x72\x11\x0a\x08location\x12\x05w.bin" // a note in the metadata, which makes push take the file
	write(t, filepath.Join(dir, "m.onnx"), append(read(t, testenv.SmallModel()), namesWeights...))
	write(t, filepath.Join(dir, "labels.txt"), bytes.ReplaceAll(read(t, filepath.Join(demo, "labels.txt")), []byte("\n"), []byte(" "+version+"\n")))
	write(t, filepath.Join(dir, "model.toml"), fmt.Appendf(nil,
		"name = 'm'\nversion = '%s'\ntask = 'classify'\n%s\n[classify]\nlabels = 'labels.txt'\nmean = 0.5\nstd = 0.5\n[[variant]]\nfile = 'm.onnx'\n", version, settings))
	weights, err := os.Create(filepath.Join(dir, "w.bin"))
	must(t, err)
	defer weights.Close()
	var seed [32]byte
	copy(seed[:], version)
	_, err = io.CopyN(weights, rand.NewChaCha8(seed), weightBytes)
	must(t, err)
	return dir
}

// ask returns the version that answered, and fails unless the answer is that version's.
func (u *updatee) ask() (string, error) {
	answer, err := u.Predict(context.Background(), "m", u.ring)
	if err != nil {
		return "", err
	}
	if got := answer.Labels[0].Label; got != "ring "+answer.Version {
		return "", fmt.Errorf("version %s said %q", answer.Version, got)
	}
	return answer.Version, nil
}

func (u *updatee) await(what string, holds func(*client.Status) bool) (status *client.Status) {
	u.t.Helper()
	for deadline := time.Now().Add(u.mostPatient); ; time.Sleep(10 * time.Millisecond) {
		status, err := u.Status(u.t.Context())
		if err == nil && status.Fleet != nil && holds(status) {
			return status
		}
		if time.Now().After(deadline) {
			u.t.Fatalf("never happened: %s\n%+v, %v", what, status, err)
		}
	}
}

func (u *updatee) awaitUpdate(version, state string) {
	u.t.Helper()
	u.await(version+" "+state, func(s *client.Status) bool {
		return slices.ContainsFunc(s.Fleet.Updates, func(x client.Update) bool { return x.Version == version && x.State == state })
	})
}

func (u *updatee) send(release string) {
	u.t.Helper()
	operator, err := fleet.NewClient(u.c.dir)
	must(u.t, err)
	_, err = operator.Push(u.t.Context(), release, fleet.PushOptions{NoLoad: true, NoSelfTest: true, AllAtOnce: true})
	must(u.t, err)
}

// killDuringUpdates restarts the device without a network after each kill, so that it has only its disk to go by.
func killDuringUpdates(t *testing.T, kills int) {
	c, network, random := newController(t), &meddler{}, rand.New(rand.NewPCG(3, 4))
	u := newUpdatee(t, c, "1ms")
	network.interpose(t, c, u.state)
	u.boot()
	u.send(classifier(t, "0", 0, ""))
	u.awaitUpdate("0", "serving")

	var span time.Duration // of an update
	old, outcomes := "0", map[string]int{}
	for round := 1; round <= kills+1; round++ {
		next := fmt.Sprint(round)
		network.closed.Store(true)
		if round == 1 {
			u.stop()
			u.boot()
		}
		u.send(classifier(t, next, 2_000_000, ""))
		u.await("the trial's end", func(s *client.Status) bool {
			return s.Ready && !bytes.Contains(read(t, filepath.Join(u.state, "ota", "state.json")), []byte(`"trial"`))
		})
		before := network.assignments.Load()
		network.closed.Store(false)
		for deadline := time.Now().Add(patience); network.assignments.Load() == before && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		if began := time.Now(); round == 1 {
			u.awaitUpdate(next, "serving")
			span = time.Since(began)
		} else {
			time.Sleep(time.Duration(random.Float64() * 1.3 * float64(span)))
		}
		network.closed.Store(true)
		u.kill()
		partial, _ := filepath.Glob(filepath.Join(u.state, "ota", "releases", "*.partial"))

		u.boot()
		u.await("a model, and no problems", func(s *client.Status) bool { return s.Ready && len(s.Models) == 1 })
		version, err := u.ask()
		if err != nil || version != old && version != next {
			t.Fatalf("kill %d, going from %s to %s, left %q serving: %v", round, old, next, version, err)
		}
		if round > 1 {
			outcomes[map[bool]string{true: "new", false: "old"}[version == next]+strings.Repeat(", killed in the download", min(len(partial), 1))]++
		}
		// This keeps the kills spread over the update, however the machine's speed changes.
		if version == next {
			span -= span / 8
		} else {
			span += span / 20
		}
		old = version
	}
	network.closed.Store(false)
	u.awaitUpdate(fmt.Sprint(kills+1), "serving")
	t.Logf("RESULT %d kills left serving: %v", kills, outcomes)
}

func TestKillsDuringUpdatesLeaveAWholeReleaseServing(t *testing.T) {
	t.Parallel()
	killDuringUpdates(t, 3)
}

// updateAndRollBack takes turns at going back by the operator's order and by the device's own verdict.
func updateAndRollBack(t *testing.T, rounds int) {
	c := newController(t)
	u := newUpdatee(t, c, "1h")
	u.boot()
	good := classifier(t, "good", 0, "")
	c.ctl("push", good, "--all-at-once").want(0)
	u.awaitUpdate("good", "serving")

	var answers atomic.Int64
	var versions sync.Map
	var callers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer callers.Wait()
	defer stop()
	for range 3 {
		callers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
				version, err := u.ask()
				if err != nil {
					t.Errorf("a request failed: %v", err)
					return
				}
				answers.Add(1)
				versions.Store(version, true)
			}
		})
	}
	for round := range rounds {
		version, tooSlow := fmt.Sprint(round), round%2 == 1
		// Each version has labels of its own, which the answers gate would take for a swap.
		c.ctl("push", classifier(t, version, 0, map[bool]string{true: "latency_budget = '1us'"}[tooSlow]), "--all-at-once", "--gate", "answers=off").want(0)
		within(t, patience, "an answer from "+version, func() bool { _, seen := versions.Load(version); return seen })
		if tooSlow {
			within(t, patience, "the controller hearing of the rollback", func() bool {
				updates := c.devices()[0].Updates
				return len(updates) == 1 && updates[0].Version == version && strings.Contains(updates[0].Reason, "rolled back to good, because")
			})
		} else {
			c.ctl("push", good, "--all-at-once").want(0)
		}
		u.awaitUpdate("good", "serving")
	}
	t.Logf("RESULT %d updates and %[1]d rollbacks under %d requests", rounds, answers.Load())
}

func TestUpdatesAndRollbacksFailNoRequest(t *testing.T) {
	t.Parallel()
	updateAndRollBack(t, 2)
}

func TestLossCutsAndReplaysChangeNothing(t *testing.T) {
	t.Parallel()
	c, network := newController(t), &meddler{loss: 0.05, delay: 10 * time.Millisecond, cutEvery: 1_000_000, record: true}
	u := newUpdatee(t, c, "1h")
	network.interpose(t, c, u.state)
	u.boot()
	for version, size := range []int64{1_500_000, 0} {
		u.send(classifier(t, fmt.Sprint(version), size, ""))
		u.awaitUpdate(fmt.Sprint(version), "serving")
	}
	if network.replay() < 50 || network.cuts.Load() == 0 || network.dropped.Load() == 0 {
		t.Fatal("the network was too kind")
	}
	// The next release travels behind the replay, so all of that has been read by the time it is fetched.
	u.send(classifier(t, "2", 0, ""))
	u.awaitUpdate("2", "serving")
	var activated []string
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for event, err := range u.Events(ctx, 0) {
		if must(t, err); event.Kind == "update" && event.State == "activating" {
			if activated = append(activated, event.Version); event.Version == "2" {
				break
			}
		}
	}
	if !slices.Equal(activated, []string{"0", "1", "2"}) {
		t.Errorf("the device activated %q", activated)
	}
}

func TestOperatorOnAnotherMachineRotatesKeysAndBundles(t *testing.T) {
	t.Parallel()
	c := newController(t)
	u := newUpdatee(t, c, "1h")
	early := c.ctl("token").want(0)
	firstRoot := filepath.Join(c.dir, "repository", "metadata", "1.root.json")
	laptop := &controller{t: t, dir: filepath.Join(t.TempDir(), "laptop")}
	c.ctl("keys", "export", laptop.dir, "--move").want(0)
	c.ctl("keys", "rotate", "root").want(1, "the operator's folder")

	first := classifier(t, "1", 100_000, "")
	laptop.ctl("push", first).want(0)
	for _, role := range []string{"root", "targets", "online"} {
		laptop.ctl("keys", "rotate", role).want(0)
	}
	u.boot()
	u.awaitUpdate("1", "serving")
	run(t, filepath.Join(binDir, "edged"), "enroll", "--token", early, "--state-dir", t.TempDir()).want(0)

	out := t.TempDir()
	laptop.ctl("bundle", classifier(t, "2", 100_000, ""), "-o", out, "--device", " PI").want(0)
	laptop.ctl("bundle", classifier(t, "3", 100_000, ""), "-o", out).want(0)
	c.stop()
	imported := func(file string) result {
		return run(t, filepath.Join(binDir, "edged"), "import", filepath.Join(out, file), "--socket", filepath.Join(u.dir, "sock"))
	}
	if said := imported("m-2.edged").want(0); said != "Imported m 2, which is serving." {
		t.Errorf("import said %q", said)
	}
	write(t, filepath.Join(u.state, "import", "m-3.edged"), read(t, filepath.Join(out, "m-3.edged")))
	u.awaitUpdate("3", "serving")
	imported("m-2.edged").want(1, "is a replay")
	if version, err := u.ask(); version != "3" {
		t.Errorf("%q serves: %v", version, err)
	}

	verify := func() result {
		return run(t, testenv.Tool(t, "tuf/bin/python"), filepath.Join("testdata", "verify_tuf.py"), filepath.Join(c.dir, "repository"), firstRoot, t.TempDir(), "m/1.json")
	}
	if said := verify().want(0); said != "root 4 vouches for m 1" {
		t.Errorf("the Python client said %q", said)
	}
	second := filepath.Join(c.dir, "repository", "metadata", "2.root.json")
	write(t, second, bytes.Replace(read(t, second), []byte(`"expires":"2`), []byte(`"expires":"3`), 1))
	verify().want(1, "UnsignedMetadataError")
}
