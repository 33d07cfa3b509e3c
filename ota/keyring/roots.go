package keyring

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"edged/internal/format"
	"edged/ota/trust"
)

const (
	chainFile    = "roots.json"
	chainVersion = 1
)

// reload notices a root, and so keys, that another process has put in the folder. It also drops roots that were never saved.
func (r *Ring) reload() error {
	data, err := os.ReadFile(filepath.Join(r.dir, trust.RootFile))
	if err != nil {
		return fmt.Errorf("this needs the operator's folder: %w", err)
	}
	if r.Root != nil && bytes.Equal(data, r.rootData) {
		return nil
	}
	root, err := trust.ParseRoot(data)
	if err != nil {
		return fmt.Errorf("read the root in %s: %w", r.dir, err)
	}
	r.Root = root
	r.rootData = data
	r.roots = r.storedChain()
	r.unsaved = false
	r.findKeys()
	return nil
}

// storedChain returns the roots that lead to the trusted one, or nil if the folder lacks any.
func (r *Ring) storedChain() [][]byte {
	version := r.Root.Signed.Version
	if version == 1 {
		return [][]byte{r.rootData}
	}
	var stored State
	err := format.Load(filepath.Join(r.dir, chainFile), chainVersion, &stored)
	if err != nil || version < 1 || int64(len(stored.Roots)) < version || !bytes.Equal(stored.Roots[version-1], r.rootData) {
		return nil
	}
	return stored.Roots[:version]
}

// advance trusts the next root, for now only in memory.
func (r *Ring) advance(next *trust.Root, data []byte) {
	r.Root = next
	r.rootData = data
	r.roots = append(slices.Clip(r.roots), data)
	r.unsaved = true
}

func (r *Ring) saveRoots() error {
	if !r.unsaved {
		return nil
	}
	err := format.Save(filepath.Join(r.dir, chainFile), chainVersion, State{Roots: r.roots})
	if err != nil {
		return err
	}
	err = trust.Put(r.dir, trust.RootFile, r.rootData)
	r.unsaved = err != nil
	return err
}

// Follow moves the trusted root to the last of a fleet's roots, checking each against the one before.
func (r *Ring) Follow(roots [][]byte) error {
	held := r.Root.Signed.Version
	if held < 1 || int64(len(roots)) < held {
		return r.foreignRoots()
	}
	included := bytes.Equal(roots[held-1], r.rootData)
	if !included && int64(len(roots)) == held {
		return r.foreignRoots()
	}
	if r.roots == nil {
		r.roots = append(slices.Clone(roots[:held-1]), r.rootData)
		r.unsaved = included
	}
	// The next root may also be one that was signed to follow two rivals, of which the ring holds the other.
	for _, data := range roots[held:] {
		next, err := trust.NextRoot(r.Root, data)
		if err != nil && !included {
			return r.foreignRoots()
		}
		if err != nil {
			return err
		}
		r.advance(next, data)
	}
	return r.saveRoots()
}

func (r *Ring) foreignRoots() error {
	return fmt.Errorf("the fleet's roots do not include the one in %s (version %d): they are another fleet's, or older than it, or the root key was changed in only one of the two",
		r.dir, r.Root.Signed.Version)
}

// meet follows the controller's roots, or else checks that they are ones that the ring has left behind.
// It then adds, in memory, the later ones that devices have handed the controller.
func (r *Ring) meet(s State) error {
	held := int(r.Root.Signed.Version)
	var err error
	if len(s.Roots) > held || len(s.Roots) == held && bytes.Equal(s.Roots[held-1], r.rootData) {
		err = r.Follow(s.Roots)
	} else if !r.hasPassed(s.Roots) {
		err = r.foreignRoots()
	}
	if err != nil {
		return err
	}
	all := slices.Concat(s.Roots, s.Later)
	for len(all) > len(r.roots) {
		data := all[len(r.roots)]
		next, err := trust.NextRoot(r.Root, data)
		if err != nil {
			break // the operator's own chain counts for more than a device's
		}
		r.advance(next, data)
	}
	return nil
}

// hasPassed reports whether the last of roots is in the ring's chain, or is a rival of one that is.
func (r *Ring) hasPassed(roots [][]byte) bool {
	if len(roots) == 0 || len(roots) > len(r.roots) {
		return false
	}
	last := len(roots) - 1
	return bytes.Equal(roots[last], r.roots[last]) || r.rival(roots[last]) != nil
}

// rival returns the root in data if trust.Rivals holds for it and one of the ring's chain.
func (r *Ring) rival(data []byte) *trust.Root {
	if data == nil || slices.ContainsFunc(r.roots, func(own []byte) bool { return bytes.Equal(own, data) }) {
		return nil
	}
	other, err := trust.ParseRoot(data)
	if err != nil || other.Signed.Version < 2 || other.Signed.Version > int64(len(r.roots)) {
		return nil
	}
	own, err := trust.ParseRoot(r.roots[other.Signed.Version-1])
	if err != nil || !trust.Rivals(own, other) {
		return nil
	}
	return other
}
