package keyring

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/ota/trust"
)

const lostRootKey = "If the root key was rotated after the backup and no copy of the new one is left, nothing can reach the devices that followed: " +
	"run 'edgectl keys recover --abandon', and enrol those again"

// Behind reports whether the controller lacks a root that the ring or a device holds, as after a restore.
func (d *Draft) Behind() bool {
	return len(d.base.Roots) < len(d.ring.roots) || d.forked()
}

// forked reports whether someone holds another root of the latest version.
func (d *Draft) forked() bool {
	return slices.ContainsFunc(d.rivals, func(rival *trust.Root) bool { return rival.Signed.Version == d.ring.Root.Signed.Version })
}

// findRivals takes only what the present root keys signed, so that a revoked one has no say.
func (d *Draft) findRivals() {
	for _, data := range slices.Concat(d.base.Roots[len(d.base.Roots)-1:], d.base.Later, [][]byte{d.base.Rival}) {
		rival := d.ring.rival(data)
		if rival != nil && trust.SameRootKeys(d.ring.Root, rival) {
			d.rivals = append(d.rivals, rival)
		}
	}
}

// misdated reports whether the root was signed by a clock that had not been set, and this one has.
func (d *Draft) misdated() bool {
	return trust.Unset(d.root.Signed.Expires.Add(-trust.OfflineLifetime)) && !trust.Unset(d.ring.Clock.Now())
}

// Recover gives a restored controller the roots that came after its backup. Where those name keys
// that were lost with it, it signs one more root with new ones. It says what changed, if anything.
func (r *Ring) Recover(ctx context.Context, c Controller) (changes []string, err error) {
	d, err := r.draftFrom(ctx, c)
	if err != nil || !d.Behind() {
		return nil, err
	}
	return d.recover(ctx, c, true)
}

// recover saves a proposal for the holders of the root keys only if it was asked for by name.
func (d *Draft) recover(ctx context.Context, c Controller, asked bool) (changes []string, err error) {
	latest := d.root.Signed.Version
	plan, err := d.planRecovery()
	if err != nil {
		return nil, err
	}
	_, rootKeyErr := d.ring.Keys(Root, d.root)
	if plan.needsRoot() && rootKeyErr != nil {
		if !heldElsewhere(rootKeyErr) {
			return nil, rootKeyErr
		}
		if !asked {
			return nil, fmt.Errorf("the fleet's keys changed after the controller's backup was made, and this folder lacks the root key (%s) that must sign for new ones: "+
				"run 'edgectl keys recover --key FILE' with it. %s", shortIDs(trust.KeysOf(d.root, Root)), lostRootKey)
		}
	}
	err = d.carryOut(plan)
	if err != nil {
		return nil, err
	}
	changes, err = d.commit(ctx, c)
	if _, pending := errors.AsType[*Pending](err); pending && plan.needsRoot() && rootKeyErr != nil {
		return nil, fmt.Errorf("%w. %s", err, lostRootKey)
	}
	if err != nil {
		return nil, err
	}
	if d.dropped > 0 {
		d.ring.warn(fmt.Sprintf("%d of the controller's releases were left off the list, since only a revoked key vouches for them: push again any that is still wanted", d.dropped))
	}
	if rootKeyErr != nil && plan.rootKeyGone {
		d.ring.warn("the root key in this folder was replaced after the backup: without the new one, this fleet's keys can never be changed or renewed")
	}
	if int64(len(d.base.Roots)) < latest {
		changes = slices.Insert(changes, 0, fmt.Sprintf("take back the roots up to %d", latest))
	}
	return changes, nil
}

// recovery is what must change on top of the latest root.
type recovery struct {
	forked      bool
	newOnline   bool
	newTargets  bool
	revoke      []ed25519.PublicKey // targets keys
	rootKeyGone bool
}

func (p recovery) needsRoot() bool {
	return p.forked || p.newOnline || p.newTargets || len(p.revoke) > 0
}

func (d *Draft) planRecovery() (plan recovery, err error) {
	revoked, err := d.revokedKeys()
	if err != nil {
		return plan, err
	}
	controllers, err := trust.ParseRoot(d.base.Roots[len(d.base.Roots)-1])
	if err != nil {
		return plan, fmt.Errorf("the controller's root cannot be read: %w", err)
	}
	plan.forked = d.forked()
	for _, key := range trust.KeysOf(d.root, metadata.TIMESTAMP) {
		if contains(revoked[metadata.TIMESTAMP], key) || !trust.Vouches(controllers, metadata.TIMESTAMP, key) {
			plan.newOnline = true
		}
	}
	var good []ed25519.PublicKey
	for _, key := range trust.KeysOf(d.root, Targets) {
		if contains(revoked[Targets], key) {
			plan.revoke = append(plan.revoke, key)
		} else {
			good = append(good, key)
		}
	}
	// A folder that holds only a replaced key came from the backup, and the key that replaced it is lost.
	lost := !d.ring.holdsAny(good) && d.ring.holdsAny(revoked[Targets])
	plan.newTargets = lost || len(good) < threshold(d.root, Targets)
	if lost && len(good) == 1 && threshold(d.root, Targets) == 1 {
		plan.revoke = append(plan.revoke, good[0])
	}
	plan.rootKeyGone = d.ring.holdsAny(revoked[Root])
	return plan, nil
}

// revokedKeys lists, by role, the keys that any known root has dropped. A root signed in ignorance of that may still name them.
func (d *Draft) revokedKeys() (map[string][]ed25519.PublicKey, error) {
	var chain []*trust.Root
	for _, data := range d.ring.roots {
		root, err := trust.ParseRoot(data)
		if err != nil {
			return nil, fmt.Errorf("read the chain of roots in %s: %w", d.ring.dir, err)
		}
		chain = append(chain, root)
	}
	revoked := map[string][]ed25519.PublicKey{}
	for _, root := range slices.Concat(chain[1:], d.rivals) {
		parent := chain[max(0, min(int(root.Signed.Version)-2, len(chain)-1))]
		for _, role := range []string{Root, Targets, metadata.TIMESTAMP} {
			for _, key := range trust.KeysOf(parent, role) {
				if !trust.Vouches(root, role, key) {
					revoked[role] = append(revoked[role], key)
				}
			}
		}
	}
	return revoked, nil
}

func (d *Draft) carryOut(plan recovery) (err error) {
	d.newRoot = plan.needsRoot()
	if plan.newOnline {
		err = d.Rotate(Online)
	}
	if plan.newTargets && err == nil {
		err = d.generate(Targets)
		d.displaced[Targets] = d.ring.usualFile(Targets)
	}
	for _, key := range plan.revoke {
		err = errors.Join(err, d.drop(Targets, key))
	}
	if d.Stale() && d.ring.signsAlone(Targets, d.root) {
		d.newTargets = true
	}
	return err
}

func contains(keys []ed25519.PublicKey, key ed25519.PublicKey) bool {
	return slices.ContainsFunc(keys, func(other ed25519.PublicKey) bool { return other.Equal(key) })
}
