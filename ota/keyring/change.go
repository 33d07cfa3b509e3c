package keyring

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/durable"
	"edged/ota/trust"
)

const retiredDir = "retired"

// Draft is a proposal in the making.
type Draft struct {
	ring   *Ring
	base   State
	rivals []*trust.Root
	shown  *trust.Targets // the controller's list, or nil if only a revoked key vouches for it
	basis  basis
	// dropped counts the releases on such a list that the ring does not remember.
	dropped int

	root                 *trust.Root
	list                 *trust.Targets
	added                []*trust.Target
	newRoot, newTargets  bool
	renewing             bool
	generated, displaced map[string]string // files, by role
	newOnlineKey         func() (ed25519.PublicKey, error)
}

// Draft follows the fleet's roots, and starts a change to its state.
func (r *Ring) Draft(base State) (d *Draft, err error) {
	err = r.reload()
	if err != nil {
		return nil, err
	}
	d = &Draft{ring: r, base: base, generated: map[string]string{}, displaced: map[string]string{}}
	err = r.meet(base)
	if err != nil {
		return nil, err
	}
	d.findRivals()
	d.root, err = metadata.Root().FromBytes(r.rootData)
	if err != nil {
		return nil, err
	}
	return d, d.startList()
}

// Base is the state that the controller showed.
func (d *Draft) Base() State { return d.base }

// Add lets a key sign for a role.
func (d *Draft) Add(role string, key ed25519.PublicKey) error {
	if trust.Vouches(d.root, tufRoles(role)[0], key) {
		return fmt.Errorf("%s is already a %s key", ShortID(key), role)
	}
	if role != Online && trust.Vouches(d.root, metadata.TIMESTAMP, key) {
		return fmt.Errorf("%s is the controller's key, which must not sign for the operator", ShortID(key))
	}
	public, err := metadata.KeyFromPublicKey(key)
	if err != nil {
		return err
	}
	for _, name := range tufRoles(role) {
		err = errors.Join(err, d.root.Signed.AddKey(public, name))
	}
	d.newRoot = true
	return err
}

func (d *Draft) drop(role string, key ed25519.PublicKey) (err error) {
	for _, name := range tufRoles(role) {
		err = errors.Join(err, d.root.Signed.RevokeKey(trust.KeyID(key), name))
	}
	d.newRoot = true
	return err
}

// Revoke takes the key with this ID, or public key, out of the root and targets roles.
func (d *Draft) Revoke(id string) (err error) {
	id, found := strings.ToLower(strings.TrimSpace(id)), false
	for _, role := range []string{Root, Targets, Online} {
		for _, key := range trust.KeysOf(d.root, tufRoles(role)[0]) {
			if id != ShortID(key) && id != trust.KeyID(key) && id != FormatPublic(key) {
				continue
			}
			if role == Online {
				return errors.New("the controller needs an online key: replace it with 'edgectl keys rotate online'")
			}
			found, err = true, errors.Join(err, d.drop(role, key))
		}
	}
	if !found {
		return fmt.Errorf("the fleet has no key %.80q: 'edgectl keys list' shows them", id)
	}
	return err
}

// SetThreshold sets how many of a role's keys must sign.
func (d *Draft) SetThreshold(role string, count int) {
	d.root.Signed.Roles[role].Threshold, d.newRoot = count, true
}

// ReplaceOnline makes key the controller's only one.
func (d *Draft) ReplaceOnline(key ed25519.PublicKey) (err error) {
	if len(key) != ed25519.PublicKeySize {
		return errors.New("the controller's new key cannot be read")
	}
	old := trust.KeysOf(d.root, metadata.TIMESTAMP)
	err = d.Add(Online, key)
	for _, key := range old {
		err = errors.Join(err, d.drop(Online, key))
	}
	return err
}

// Rotate replaces the role's key with a new one in the ring: its only key, or else the one that the ring holds.
// The online key is the controller's, so only a draft from Begin or Change can replace it.
func (d *Draft) Rotate(role string) error {
	if role == Online {
		key, err := d.newOnlineKey()
		if err != nil {
			return err
		}
		return d.ReplaceOnline(key)
	}
	// A wrong passphrase must show before the new key is sealed with it.
	for _, role := range []string{Root, role} {
		if _, err := d.ring.Keys(role, d.root); err != nil && !heldElsewhere(err) {
			return err
		}
	}
	old := trust.KeysOf(d.root, role)
	if len(old) > 1 {
		old = slices.DeleteFunc(old, func(key ed25519.PublicKey) bool { return d.ring.fileOf(key) == "" })
	}
	if len(old) != 1 {
		return fmt.Errorf("the %s role has several keys, and this folder holds %d: use 'edgectl keys new', 'add' and 'revoke' to say which to replace", role, len(old))
	}
	d.displaced[role] = d.ring.fileOf(old[0])
	return errors.Join(d.generate(role), d.drop(role, old[0]))
}

// generate adds a new key to the ring and to the role.
func (d *Draft) generate(role string) error {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	path := filepath.Join(d.ring.dir, FileName(role+"-"+ShortID(public)))
	if err := Save(path, key, d.ring.passphrase); err != nil {
		return err
	}
	d.generated[role] = path
	d.ring.files, d.ring.opened[path] = append(d.ring.files, path), key
	return d.Add(role, public)
}

// Renew restarts the life of the root and of the list of releases.
func (d *Draft) Renew() {
	d.newRoot = true
	d.newTargets = true
	d.renewing = true
}

// extend returns the next expiry. Only a renewal brings one closer, so that signing under a clock that is behind does no harm.
func (d *Draft) extend(expires time.Time) time.Time {
	next := d.ring.Clock.Expiry(trust.OfflineLifetime)
	if next.After(expires) || d.renewing && !trust.Unset(d.ring.Clock.Now()) {
		return next
	}
	return expires
}

// Propose returns the change, not yet signed.
func (d *Draft) Propose() (p Proposal, err error) {
	p.Base = State{Roots: d.ring.roots, Targets: d.base.Targets}
	for _, role := range []string{Root, Targets} {
		if keys, needed := len(trust.KeysOf(d.root, role)), threshold(d.root, role); needed < 1 || keys < needed {
			return p, fmt.Errorf("the %s role would have %d keys and need %d signatures: add a key, lower its threshold, or use 'edgectl keys rotate %[1]s'", role, keys, needed)
		}
	}
	if d.newRoot {
		d.root.Signed.Version++
		d.root.Signed.Expires = d.extend(d.root.Signed.Expires)
		if p.Root, err = Sign(d.root); err != nil {
			return p, err
		}
	}
	if d.newTargets || d.shown == nil || d.newRoot && d.root.VerifyDelegate(Targets, d.shown) != nil {
		p.Targets, err = d.proposeList()
	}
	return p, err
}

// Tidy is for after the controller has taken the change. It puts a rotated key in the old one's place, and the old one aside.
func (d *Draft) Tidy() error {
	defer d.ring.findKeys()
	for role, path := range d.generated {
		if old := d.displaced[role]; filepath.Dir(old) == filepath.Clean(d.ring.dir) {
			aside := filepath.Join(d.ring.dir, retiredDir, FileName(role+"-"+ShortID(d.ring.public(old))))
			if err := durable.MkdirAll(filepath.Dir(aside), 0o700); err != nil {
				return err
			}
			if err := durable.Rename(old, aside); err != nil {
				return err
			}
		}
		usual := filepath.Join(d.ring.dir, FileName(role))
		if _, err := os.Lstat(usual); errors.Is(err, os.ErrNotExist) {
			if err := durable.Rename(path, usual); err != nil {
				return err
			}
			d.ring.opened[usual] = d.ring.opened[path]
		}
	}
	return nil
}
