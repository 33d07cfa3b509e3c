package update

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"edged/agent/internal/serving"
	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
	"edged/internal/durable"
	"edged/internal/protocol"
	"edged/ota"
	"edged/release/selftest"
)

// node is a file or folder, under whichever names, as it would survive a power cut.
type node struct {
	file    *os.File // kept open, so that its number is not used again
	folder  bool
	data    []byte
	entries map[string]*node
}

// image is a disk after a power cut. A folder's path ends in a slash.
type image map[string]string

// disk notes, before each operation, what a power cut would leave.
type disk struct {
	t      testing.TB
	root   string
	random *rand.Rand
	// deaf has syncs of files ignored, to show that the simulation notices.
	deaf bool

	mu         sync.Mutex
	nodes      map[uint64]*node
	operations int
	images     map[[sha256.Size]byte]image
}

func (d *disk) node(path string) *node {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	info, _ := file.Stat()
	number := info.Sys().(*syscall.Stat_t).Ino
	if known := d.nodes[number]; known != nil {
		_ = file.Close()
		return known
	}
	d.t.Cleanup(func() { _ = file.Close() })
	d.nodes[number] = &node{file: file, folder: info.IsDir()}
	return d.nodes[number]
}

// now is n as the running system sees it, synced or not.
func (d *disk) now(n *node) (data []byte, entries map[string]*node) {
	path := fmt.Sprintf("/proc/self/fd/%d", n.file.Fd())
	data, _ = os.ReadFile(path)
	list, _ := os.ReadDir(path)
	entries = map[string]*node{}
	for _, entry := range list {
		if child := d.node(filepath.Join(path, entry.Name())); child != nil {
			entries[entry.Name()] = child
		}
	}
	return data, entries
}

func (d *disk) syncAll(n *node) {
	n.data, n.entries = d.now(n)
	for _, child := range n.entries {
		d.syncAll(child)
	}
}

func (d *disk) Synced(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.node(path); n.folder || !d.deaf {
		n.data, n.entries = d.now(n)
	}
}

// Before cuts the power in three ways: all that is unsynced is lost; names survive but their data does not; and any mixture.
func (d *disk) Before(string, string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.operations++
	never, always, maybe := func() bool { return false }, func() bool { return true }, func() bool { return d.random.IntN(2) == 0 }
	for _, survives := range [][2]func() bool{{never, never}, {always, never}, {maybe, maybe}} {
		left := image{}
		d.cut(left, "", d.node(d.root), survives[0], survives[1])
		d.images[sha256.Sum256(fmt.Appendf(nil, "%q", left))] = left
	}
	return nil
}

func (d *disk) cut(left image, path string, n *node, nameSurvives, dataSurvives func() bool) {
	data, entries := d.now(n)
	if !n.folder {
		if left[path] = string(n.data); dataSurvives() {
			left[path] = string(data)
		}
		return
	}
	left[path+"/"] = ""
	names := slices.Concat(slices.Collect(maps.Keys(entries)), slices.Collect(maps.Keys(n.entries)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		child := n.entries[name]
		if nameSurvives() {
			child = entries[name]
		}
		if child != nil {
			d.cut(left, path+"/"+name, child, nameSurvives, dataSurvives)
		}
	}
}

func (i image) restore(t testing.TB, dir string) {
	must(t, os.RemoveAll(dir))
	for _, path := range slices.Sorted(maps.Keys(i)) {
		if strings.HasSuffix(path, "/") {
			must(t, os.MkdirAll(dir+path, 0o755))
		} else {
			must(t, os.WriteFile(dir+path, []byte(i[path]), 0o644))
		}
	}
}

// engineHost really loads models, and really answers.
type engineHost struct {
	*running
	models *serving.Registry
	sick   atomic.Pointer[string] // the digest whose worker is said to crash
}

func bootEngine(t testing.TB, dir string, start worker.Starter, backend string) *engineHost {
	log := slog.New(slog.DiscardHandler)
	h := &engineHost{models: serving.NewRegistry(start, backend, log, func() {})}
	h.sick.Store(new(""))
	h.running = run(t, Config{StateDir: dir, Host: h, Log: log, Settings: func() Settings { return Settings{Trial: time.Hour} },
		Health: func(name, digest string) (Health, bool) {
			health, serves := h.models.Health(name, digest)
			if *h.sick.Load() == digest {
				health.Crashes = maxCrashes
			}
			return Health(health), serves
		}})
	h.models.MarkStarted()
	stop := h.stop
	h.stop = sync.OnceFunc(func() { stop(); h.models.Close() })
	t.Cleanup(h.stop)
	return h
}

func (h *engineHost) Activate(ctx context.Context, r Release, commit func() error) error {
	return h.models.Activate(ctx, serving.Source{Dir: r.Dir, Name: r.Name, Digest: r.Digest, Without: r.Without, SelfTests: r.SelfTests}, commit)
}

func (h *engineHost) Report() (report protocol.Report) {
	for _, m := range h.models.Models() {
		report.Models = append(report.Models, m.Report())
	}
	return report
}

// answer says who gave what for an input of 3, as in "2 on cpu: 9".
func (h *engineHost) answer() string {
	lease, err := h.models.Lease(h.t.Context(), "m", "")
	if err != nil {
		return err.Error()
	}
	defer lease.Done()
	outputs, origin, err := lease.Infer(h.t.Context(), []serving.Tensor{{Name: "x", Tensor: testmodel.Vector(3)}})
	for _, value := range []float32{0, 1, 6, 9} {
		if err == nil && string(outputs[0].Data) == string(testmodel.Vector(value).Data) {
			return fmt.Sprintf("%s on %s: %g", origin.Version, origin.Backend, value)
		}
	}
	return fmt.Sprint(outputs, err)
}

// padded gives a model several chunks, some of which it shares with every other.
func padded(op string) string {
	const size = 1 << 17
	padding := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(padding)
	return testmodel.Binary(op, 1) + "\x32\x80\x80\x08" + string(padding) // a doc string of that size
}

// cutPowerDuring returns each distinct image that a power cut during work could leave.
func cutPowerDuring(t *testing.T, dir string, deaf bool, work func()) []image {
	d := &disk{t: t, root: dir, deaf: deaf, random: rand.New(rand.NewPCG(1, 2)), nodes: map[uint64]*node{}, images: map[[sha256.Size]byte]image{}}
	d.syncAll(d.node(dir))
	stop := durable.Observe(dir, d)
	work()
	stop()
	must(t, d.Before("end", ""))
	t.Logf("%d operations gave %d distinct disks", d.operations, len(d.images))
	return slices.Collect(maps.Values(d.images))
}

func TestAPowerCutAtAnyOperationLeavesOneReleaseWholeAndServing(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.selfTest = selftest.Make
	dir, scratch := o.enrol(), t.TempDir()
	h := bootEngine(t, dir, worker.InProcess, worker.CPU)
	for _, a := range []ota.Assigned{o.push("0", padded("Sub")), o.push("1", padded("Add"))} { // the first is there to be collected
		h.order(o, a)
		h.await(a.Version, protocol.Serving, "")
	}
	idle := func() {
		h.staging.Lock()
		defer h.staging.Unlock()
	}
	idle()
	next, last := o.push("2", padded("Mul")), o.push("3", padded("Div"))
	const oldAnswer, newAnswer = "1 on cpu: 6", "2 on cpu: 9"
	check := func(images []image) {
		t.Helper()
		answers := map[string]int{}
		for i, left := range images {
			left.restore(t, scratch)
			booted := bootEngine(t, scratch, worker.InProcess, worker.CPU)
			answers[booted.answer()]++
			if _, err := booted.store.Installed(); err != nil {
				t.Errorf("after a power cut: %v", err)
			}
			if i%8 == 0 {
				booted.order(o, last)
				booted.await("3", protocol.Serving, "")
			}
			booted.stop()
		}
		if len(answers) != 2 || answers[oldAnswer] == 0 || answers[newAnswer] == 0 {
			t.Errorf("after the power cuts, the answers were %v", answers)
		}
	}
	check(cutPowerDuring(t, dir, false, func() {
		h.order(o, next)
		h.await("2", protocol.Serving, "")
		idle()
	}))
	check(cutPowerDuring(t, dir, false, func() {
		h.sick.Store(&next.Digest)
		h.await("2", protocol.Failed, "rolled back to 1")
	}))

	for _, left := range cutPowerDuring(t, dir, true, func() { must(t, h.store.Commit(last.Release)) }) {
		if left["/"+StoreDir+"/state.json"] == "" {
			return
		}
	}
	t.Error("without syncs, no power cut emptied the state: the simulation loses nothing")
}

// fullDisk takes so many more operations, and then only those that free space.
type fullDisk struct{ room atomic.Int64 }

func (*fullDisk) Synced(string) {}
func (f *fullDisk) Before(operation, path string) error {
	if operation != "remove" && f.room.Add(-1) < 0 {
		return &os.PathError{Op: operation, Path: path, Err: syscall.ENOSPC}
	}
	return nil
}

func TestADiskThatFillsAtAnyOperationIsSurvivedWithoutARestart(t *testing.T) {
	t.Parallel()
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		first := newBoard(t, o.enrol())
		first.install(o, o.push("1", "one"))
		time.Sleep(2 * trialTime)
		first.stop()
		next := o.push("2", "two")
		for room, filled := int64(0), true; filled; room++ {
			dir, disk := t.TempDir(), &fullDisk{}
			must(t, os.CopyFS(dir, os.DirFS(first.dir)))
			b := newBoard(t, dir)
			disk.room.Store(room)
			stop := durable.Observe(dir, disk)
			err := b.deliver(o, ota.Assignment{Releases: []ota.Assigned{next}})
			time.Sleep(10 * time.Second)
			if filled = disk.room.Load() < 0; filled {
				if err == nil {
					b.await("2", protocol.Refused, "no space left")
				}
				if got := b.serving("m").Version; got != "1" {
					t.Errorf("with room for %d operations, %q serves", room, got)
				}
			}
			if stop(); err != nil {
				b.order(o, next) // the controller repeats what is not acknowledged
			}
			b.await("2", protocol.Serving, "")
			b.stop()
			if !filled && room < 30 {
				t.Errorf("an update took only %d operations", room)
			}
		}
	})
}

func TestAFullDiskDoesNotStopARollback(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.install(o, o.push("1", "one"))
		b.install(o, o.push("2", "two"))
		defer durable.Observe(b.dir, &fullDisk{})()
		b.with(func() { b.health["2"] = Health{Crashes: 3} })
		b.await("2", protocol.Failed, "rolled back to 1")
		b.want("1", "1 2 1")
	})
}
