package repository

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"edged/internal/format"
	"edged/ota"
	"edged/ota/internal/online"
	"edged/ota/keyring"
	"edged/ota/trust"
)

const (
	laterRootsPath    = "metadata/later-roots.json"
	laterRootsVersion = 1
)

var errBehind = errors.New("devices hold a change of keys that the controller lacks, as after a restore: " +
	keyring.PushMends + ", or else 'edgectl keys recover'")

// laterRoots is what devices have handed a controller that was restored to before a change of keys. The roots
// are not served, since they may name keys that were lost, until the operator has signed for what follows them.
type laterRoots struct {
	Roots [][]byte `json:"roots,omitempty"`
	// Rival is a device's root of the same version as the latest, if they differ.
	Rival []byte `json:"rival,omitempty"`
	// Abandoned names the roots that the operator has given up, by trust.RootID.
	Abandoned []string `json:"abandoned,omitempty"`

	over     *authority  // whose root they follow
	file     []byte      // as stored
	latest   *trust.Root // the last of Roots, or else the authority's
	latestID string
}

func (l *laterRoots) pending() bool { return len(l.Roots) > 0 || l.Rival != nil }

// offer keeps data if it is the next root, or a rival of the latest.
func (l *laterRoots) offer(data []byte) bool {
	root, err := trust.ParseRoot(data)
	if err != nil || slices.Contains(l.Abandoned, trust.RootID(root)) {
		return false
	}
	if l.Rival == nil && trust.Rivals(l.latest, root) {
		l.Rival = data
		return true
	}
	_, err = trust.NextRoot(l.latest, data)
	if err != nil {
		return false
	}
	l.Roots = append(slices.Clip(l.Roots), data)
	l.latest = root
	l.latestID = trust.RootID(root)
	l.Rival = nil
	return true
}

// laterRoots needs r.mu. It verifies the file afresh whenever that or the authority has changed.
func (r *Repository) laterRoots(a *authority) *laterRoots {
	file, _ := os.ReadFile(filepath.Join(r.dir, laterRootsPath)) // devices hand up again what cannot be read
	held := r.later.Load()
	if held != nil && held.over == a && bytes.Equal(held.file, file) {
		return held
	}
	var stored laterRoots
	_ = format.Unmarshal(file, laterRootsVersion, &stored)
	later := &laterRoots{Abandoned: stored.Abandoned, over: a, file: file, latest: a.root, latestID: trust.RootID(a.root)}
	for _, data := range append(stored.Roots, stored.Rival) {
		later.offer(data)
	}
	r.later.Store(later)
	return later
}

func (r *Repository) saveLaterRoots(a *authority, later laterRoots) error {
	data, err := format.Marshal(laterRootsVersion, later)
	if err != nil {
		return err
	}
	defer r.laterRoots(a)
	return trust.Put(r.dir, laterRootsPath, data)
}

// Report takes what a device says that it holds, and brings a restored repository past it. It is cheap while
// there is nothing to do. A result above 0 asks for the device's roots from that version on; see Store.RootsFrom.
func (r *Repository) Report(held ota.Metadata) (rootsFrom int64, err error) {
	if len(held.Roots) > 0 {
		err = r.takeRoots(held.Roots)
	}
	if r.counter.witness(held.List) {
		raise(&r.reportedList, held.List)
	}
	if r.counter.witness(held.Timestamp) {
		raise(&r.reportedTimestamp, held.Timestamp)
	}
	if r.reportedTimestamp.Load() > r.head.Load().Version && r.catchUps.AllowN(r.clock.Now(), 1) {
		err = errors.Join(err, r.Renew())
	}
	later := r.later.Load()
	latest := later.latest.Signed.Version
	switch {
	case held.Root > latest:
		return latest + 1, err
	case held.Root == latest && held.RootID != later.latestID && later.Rival == nil:
		return latest, err
	}
	return 0, err
}

func raise(highest *atomic.Int64, n int64) {
	for old := highest.Load(); n > old; old = highest.Load() {
		if highest.CompareAndSwap(old, n) {
			return
		}
	}
}

// takeRoots needs no trust in whoever brings them, since each must be signed by the root keys of the one before.
func (r *Repository) takeRoots(roots [][]byte) error {
	return r.change(func(a *authority, _ online.Head) error {
		later := *r.laterRoots(a)
		taken := 0
		for _, data := range roots {
			if !later.offer(data) {
				break
			}
			taken++
		}
		if taken == 0 {
			return nil
		}
		return r.saveLaterRoots(a, later)
	})
}

// AbandonLaterRoots goes on from the repository's own root, for when the keys that the later
// ones name are lost. The devices that hold those roots must be enrolled again.
func (r *Repository) AbandonLaterRoots() error {
	return r.change(func(a *authority, _ online.Head) error {
		later := r.laterRoots(a)
		if !later.pending() {
			return errors.New("no device has shown the controller a later root, so there is nothing to abandon")
		}
		abandoned := slices.Clone(later.Abandoned)
		for _, data := range slices.Concat(later.Roots, [][]byte{later.Rival}) {
			root, err := trust.ParseRoot(data)
			if err == nil {
				abandoned = append(abandoned, trust.RootID(root))
			}
		}
		return r.saveLaterRoots(a, laterRoots{Abandoned: abandoned})
	})
}

// admits refuses to end on a root that would leave behind the devices that hold the later ones.
func (l *laterRoots) admits(root *trust.Root) error {
	if !l.pending() || root.Signed.Version > l.latest.Signed.Version || l.Rival == nil && trust.RootID(root) == l.latestID {
		return nil
	}
	return errBehind
}

func (r *Repository) restoreWarnings(a *authority, head online.Head) []string {
	if r.laterRoots(a).pending() {
		return []string{errBehind.Error()}
	}
	if reported := r.reportedList.Load(); reported > head.TargetsVersion {
		return []string{fmt.Sprintf("a device holds a later list of releases (%d) than the controller (%d), as after a restore: %s, or else 'edgectl keys renew'",
			reported, head.TargetsVersion, keyring.PushMends)}
	}
	return nil
}
