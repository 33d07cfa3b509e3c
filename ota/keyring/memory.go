package keyring

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/format"
	"edged/ota/trust"
)

const (
	memoryFile    = "releases.json"
	memoryVersion = 1
)

// memory is what an operator's folder knows of the list of releases, whatever a controller shows.
type memory struct {
	// List is the latest that the controller has taken or shown.
	List []byte `json:"list,omitempty"`
	// Highest is the highest version signed here. A controller may have kept a list that it claimed to refuse.
	Highest int64 `json:"highest,omitempty"`
}

func (r *Ring) recall() (m memory, err error) {
	err = format.Load(filepath.Join(r.dir, memoryFile), memoryVersion, &m)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	if errors.Is(err, format.ErrNewer) {
		return m, err
	}
	return m, r.damagedMemory(err)
}

func (r *Ring) damagedMemory(cause error) error {
	return fmt.Errorf("the last list of releases that this folder saw cannot be read: delete %s, then check 'edgectl keys list --releases' (%w)",
		filepath.Join(r.dir, memoryFile), cause)
}

// memorize only warns, since keys may be kept where nothing can be written.
func (r *Ring) memorize(m memory) {
	err := format.Save(filepath.Join(r.dir, memoryFile), memoryVersion, m)
	if err != nil {
		r.warn(fmt.Sprintf("this folder cannot remember the list of releases, and so would not notice an older one: %v", err))
	}
}

// basis is what the next list of releases is built on.
type basis struct {
	memory
	entries map[string]*trust.Target // shared with the lists that they came from
	lineage trust.Lineage
	from    []*trust.Targets
	// stale says that the list shown lacks something that the folder knows.
	stale bool
}

// reconcile sets a list that the trusted root vouches for against the remembered one, and remembers it if it is the later.
// A nil list stands for one that only a revoked key vouches for.
func (r *Ring) reconcile(shown *trust.Targets, shownData []byte) (b basis, err error) {
	defer trust.Survive(&err)
	b.memory, err = r.recall()
	if err != nil {
		return b, err
	}
	if shown != nil {
		b.use(shown)
	}
	if b.List != nil && (shown == nil || !bytes.Equal(b.List, shownData)) {
		remembered, err := metadata.Targets().FromBytes(b.List)
		if err != nil {
			return b, r.damagedMemory(err)
		}
		b.weigh(r.Root, shown, remembered)
	}
	if shown != nil && !b.stale && !bytes.Equal(b.List, shownData) {
		b.List = shownData
		r.memorize(b.memory)
	}
	return b, nil
}

func (b *basis) use(list *trust.Targets) {
	b.entries = list.Signed.Targets
	b.lineage = b.lineage.Join(trust.LineageOf(list))
	b.from = append(b.from, list)
}

func (b *basis) weigh(root *trust.Root, shown, remembered *trust.Targets) {
	if shown == nil {
		b.use(remembered)
		b.stale = true
		return
	}
	if shown.Signed.Version > remembered.Signed.Version && b.lineage.Includes(remembered.Signed.Version) {
		return
	}
	if root.VerifyDelegate(Targets, remembered) != nil {
		// A thief may have added to a list whose key was since revoked, so only its removals count.
		b.entries = survivors(shown, remembered)
		b.stale = len(b.entries) != len(shown.Signed.Targets)
		return
	}
	b.use(remembered)
	b.stale = true
	if remembered.Signed.Version > shown.Signed.Version && trust.LineageOf(remembered).Includes(shown.Signed.Version) {
		return
	}
	// Two folders have each built on an earlier list. What either added stays, and what either unsigned goes.
	b.entries = survivors(shown, remembered)
	maps.Copy(b.entries, survivors(remembered, shown))
}

// survivors returns the releases of list, less those that other once had and has dropped.
func survivors(list, other *trust.Targets) map[string]*trust.Target {
	known := trust.LineageOf(other)
	kept := map[string]*trust.Target{}
	for name, target := range list.Signed.Targets {
		if other.Signed.Targets[name] != nil || !known.Includes(trust.Added(target)) {
			kept[name] = target
		}
	}
	return kept
}

// remember is for a list that the controller has taken.
func (r *Ring) remember(data []byte) error {
	list, err := r.lists.Parse(r.Root, Targets, data)
	if err != nil {
		return err
	}
	_, err = r.reconcile(list, data)
	return err
}
