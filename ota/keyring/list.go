package keyring

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/ota/trust"
)

const (
	// A controller whose number is this far below a folder's has lost some, and not just been overtaken by another push.
	lostNumbers = int64(time.Minute / time.Millisecond)
	// It is then taken this far past the folder's, to clear the orders that it gave along with the last push.
	lostMargin = int64(time.Hour / time.Millisecond)
)

// Releases lists what is signed, as "NAME VERSION".
func (d *Draft) Releases() (releases []string) {
	for _, target := range slices.Sorted(maps.Keys(d.list.Signed.Targets)) {
		releases = append(releases, releaseOf(target))
	}
	return releases
}

// List is the list of releases as the draft has it so far. The caller must not change it.
func (d *Draft) List() *trust.Targets { return d.list }

// Stale reports whether the controller's list of releases is older than the ring's, or has parted from it.
func (d *Draft) Stale() bool { return d.basis.stale }

// Sign puts a release on the list.
func (d *Draft) Sign(name string, target *trust.Target) {
	if listed := d.list.Signed.Targets[name]; listed != nil {
		target.UnrecognizedFields = listed.UnrecognizedFields
	} else {
		d.added = append(d.added, target)
	}
	d.list.Signed.Targets[name] = target
	d.newTargets = true
}

// Refresh signs the list again as it is, so that it outranks any that devices kept from before a restore,
// and outlasts a wrong clock. Where that takes other people's keys, it does so only if the list is stale.
func (d *Draft) Refresh() {
	if d.Stale() || d.ring.signsAlone(Targets, d.root) {
		d.newTargets = true
	}
}

// Unsign takes a release off the list.
func (d *Draft) Unsign(name, version string) error {
	for _, list := range append([]*trust.Targets{d.list}, d.basis.from...) {
		for target := range list.Signed.Targets {
			if releaseOf(target) == name+" "+version {
				delete(d.list.Signed.Targets, target)
				d.newTargets = true
				return nil
			}
		}
	}
	return fmt.Errorf("%.80q has no signed version %.80q: 'edgectl keys list --releases' shows them", name, version)
}

// startList verifies the controller's list, or a stolen controller could have its own entries signed.
func (d *Draft) startList() (err error) {
	d.shown, err = d.ring.lists.Parse(d.ring.Root, Targets, d.base.Targets)
	if err != nil && !d.Behind() {
		return fmt.Errorf("the controller's list of releases cannot be trusted: %w", err)
	}
	d.basis, err = d.ring.reconcile(d.shown, d.base.Targets)
	if err != nil {
		return err
	}
	d.list = metadata.Targets(time.Time{})
	maps.Copy(d.list.Signed.Targets, d.basis.entries)
	for _, list := range d.basis.from {
		if list.Signed.Expires.After(d.list.Signed.Expires) {
			d.list.Signed.Expires = list.Signed.Expires
		}
	}
	if d.shown == nil {
		return d.passUntrustedList()
	}
	return nil
}

// passUntrustedList takes no release from the controller's list, only the version that the next must follow.
func (d *Draft) passUntrustedList() (err error) {
	defer trust.Survive(&err)
	list, err := metadata.Targets().FromBytes(d.base.Targets)
	if err != nil {
		return fmt.Errorf("the controller's list of releases cannot be read: %w", err)
	}
	version := list.Signed.Version
	if version < 1 || version > 2*trust.MaxNumber {
		return fmt.Errorf("the controller's list of releases cannot be trusted: it claims the version %d", version)
	}
	for name := range list.Signed.Targets {
		if d.list.Signed.Targets[name] == nil {
			d.dropped++
		}
	}
	if !d.basis.lineage.Includes(version) {
		d.basis.lineage = append(d.basis.lineage, version)
		slices.Sort(d.basis.lineage)
	}
	return nil
}

// proposeList returns the next list, not yet signed.
func (d *Draft) proposeList() ([]byte, error) {
	version := d.nextVersion()
	// A controller that offers no number takes only the very next version, however many were signed in vain.
	if d.base.Next != 0 {
		latest, err := d.ring.recall() // another command may have run since the draft began
		if err != nil {
			return nil, err
		}
		latest.Highest = max(latest.Highest, version)
		d.ring.memorize(latest)
	}
	d.basis.lineage.Stamp(d.list, version)
	for _, target := range d.added {
		trust.SetAdded(target, version)
	}
	d.list.Signed.Expires = d.extend(d.list.Signed.Expires)
	return Sign(d.list)
}

func (d *Draft) nextVersion() int64 {
	known := max(slices.Max(d.basis.lineage), d.basis.Highest)
	offered := d.base.Next
	switch {
	case offered < 1 || offered > trust.MaxNumber || known > trust.MaxNumber-lostMargin:
		return known + 1
	case offered < known-lostNumbers:
		return known + lostMargin
	}
	return max(offered, known+1)
}
