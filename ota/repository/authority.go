package repository

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/durable"
	"edged/ota/internal/online"
	"edged/ota/keyring"
	"edged/ota/trust"
)

const (
	onlineKeyFile = "online.key"
	// A new online key waits here until a root names it.
	nextOnlineKeyFile = "online-next.key"
)

// authority is a repository's roots, and the online key that the newest names.
type authority struct {
	roots     [][]byte
	root      *trust.Root
	onlineKey ed25519.PrivateKey
}

// current notices a root that another process has added.
func (r *Repository) current() (*authority, error) {
	held := r.authority.Load()
	var roots [][]byte
	if held != nil {
		roots = slices.Clip(held.roots)
	}
	for {
		data, err := os.ReadFile(filepath.Join(r.dir, trust.Path(metadata.ROOT, int64(len(roots)+1))))
		if errors.Is(err, fs.ErrNotExist) && len(roots) > 0 {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("read the repository's root: %w", err)
		}
		roots = append(roots, data)
	}
	if held != nil && len(held.roots) == len(roots) {
		return held, nil
	}
	a := &authority{roots: roots}
	var err error
	if a.root, err = trust.ParseRoot(roots[len(roots)-1]); err != nil {
		return nil, fmt.Errorf("read the root %s: %w", filepath.Join(r.dir, trust.Path(metadata.ROOT, int64(len(roots)))), err)
	}
	if a.onlineKey, _, err = r.onlineKeyOf(a.root); err != nil {
		return nil, err
	}
	r.authority.CompareAndSwap(held, a)
	return a, nil
}

func (r *Repository) onlineKeyOf(root *trust.Root) (key ed25519.PrivateKey, path string, err error) {
	for _, name := range []string{nextOnlineKeyFile, onlineKeyFile} { // in the order that a rename cannot slip through
		path = filepath.Join(r.keyDir, name)
		if key, err = keyring.Load(path, ""); err == nil && !slices.ContainsFunc([]string{metadata.TIMESTAMP, metadata.SNAPSHOT}, func(role string) bool {
			return !trust.Vouches(root, role, keyring.Public(key)) || root.Signed.Roles[role].Threshold != 1
		}) {
			return key, path, nil
		}
	}
	if err == nil {
		err = fmt.Errorf("%s is not this fleet's timestamp key, so devices would refuse its signature: restore it from a backup", path)
	}
	return nil, "", err
}

// Root returns the newest TUF root, for TrustRoot.
func (r *Repository) Root() []byte {
	roots := r.Roots()
	return roots[len(roots)-1]
}

// Roots returns every TUF root, oldest first.
func (r *Repository) Roots() [][]byte {
	_, _ = r.current() // Renew reports a new root that cannot be used
	return slices.Clone(r.authority.Load().roots)
}

// Renew signs the snapshot and timestamp again once half their life is gone,
// if a clock that ran ahead signed them, or if a device holds later ones. Call it at least daily.
func (r *Repository) Renew() error {
	return r.change(func(a *authority, head online.Head) error {
		if r.checked != len(a.roots) {
			if err := r.adopt(a, head); err != nil {
				return err
			}
			r.checked = len(a.roots)
			var err error
			if head, err = r.readHead(); err != nil {
				return err
			}
		}
		return r.renew(a, head)
	})
}

func (r *Repository) renew(a *authority, head online.Head) error {
	left := head.Expires.Sub(r.clock.Now())
	if left > trust.OnlineLifetime/2 && left < 2*trust.OnlineLifetime && head.Version >= r.reportedTimestamp.Load() {
		return nil
	}
	return r.advance(a, head)
}

func (r *Repository) advance(a *authority, head online.Head) error {
	r.Witness(head.TargetsVersion)
	err := head.Advance(r.dir, a.onlineKey, r.Next(), r.clock)
	if err != nil {
		return err
	}
	_, err = r.readHead()
	return err
}

// adopt brings the head into line with the newest root, which also finishes an Amend that was interrupted.
func (r *Repository) adopt(a *authority, head online.Head) error {
	if _, path, err := r.onlineKeyOf(a.root); err == nil && filepath.Base(path) == nextOnlineKeyFile {
		if err := durable.Rename(path, filepath.Join(r.keyDir, onlineKeyFile)); err != nil {
			return err
		}
	}
	if _, err := r.parseList(a.root, head.Targets); err != nil {
		for _, version := range slices.Backward(online.Versions(r.dir, metadata.TARGETS)) {
			next, _ := os.ReadFile(filepath.Join(r.dir, trust.Path(metadata.TARGETS, version)))
			_, err := r.parseList(a.root, next)
			if err == nil && version > head.TargetsVersion {
				head.TargetsVersion, head.Targets = version, next
				return r.advance(a, head)
			}
		}
	}
	if online.SignedBy(a.root, r.dir) {
		return nil
	}
	return r.advance(a, head)
}

// NextOnlineKey makes a new online key, which takes over once Amend is given a root that names it.
func (r *Repository) NextOnlineKey() (public ed25519.PublicKey, err error) {
	err = r.change(func(a *authority, head online.Head) error {
		if err := r.adopt(a, head); err != nil {
			return err
		}
		key, err := keyring.Generate(filepath.Join(r.keyDir, nextOnlineKeyFile), "")
		if err == nil {
			public = keyring.Public(key)
		}
		return err
	})
	return public, err
}

// HoldsNextOnlineKey reports whether NextOnlineKey made this key in onlineKeyDir.
func HoldsNextOnlineKey(onlineKeyDir string, public ed25519.PublicKey) bool {
	key, err := keyring.Load(filepath.Join(onlineKeyDir, nextOnlineKeyFile), "")
	return err == nil && keyring.Public(key).Equal(public)
}

// NewOnlineKey is NextOnlineKey for the operator's ring.
func (r *Repository) NewOnlineKey(context.Context) (ed25519.PublicKey, error) {
	return r.NextOnlineKey()
}

// State is the signed metadata, for the operator's ring to build on.
func (r *Repository) State(context.Context) (state keyring.State, err error) {
	err = r.change(func(a *authority, head online.Head) error {
		later := r.laterRoots(a)
		state = keyring.State{Roots: slices.Clone(a.roots), Targets: head.Targets, Next: r.Next(), Later: later.Roots, Rival: later.Rival}
		return nil
	})
	return state, err
}

// Amend takes the next root, the next targets metadata, or both, as the operator signed them.
func (r *Repository) Amend(rootData, targetsData []byte) error {
	return r.amend(nil, rootData, targetsData)
}

// Apply is Publish or Amend for the operator's ring. It first takes any of the proposal's roots that a restore has lost.
func (r *Repository) Apply(ctx context.Context, p keyring.Proposal) error {
	if p.Index != nil {
		return r.Publish(ctx, p.Targets, p.Index)
	}
	return r.amend(p.Base.Roots, p.Root, p.Targets)
}

func (r *Repository) amend(chain [][]byte, rootData, targetsData []byte) error {
	return r.change(func(a *authority, head online.Head) error {
		added := slices.Clone(chain[min(len(chain), len(a.roots)):])
		if rootData != nil {
			added = append(added, rootData)
		}
		root, err := r.checkRoots(a, added)
		if err != nil {
			return err
		}
		if targetsData == nil {
			_, err = r.parseList(root, head.Targets)
		} else {
			head, err = r.withList(root, head, targetsData)
		}
		if err != nil {
			return err
		}
		// The roots are the point of no return, so what must go with them is stored first.
		if err := trust.Put(r.dir, trust.Path(metadata.TARGETS, head.TargetsVersion), head.Targets); err != nil {
			return err
		}
		if err := r.putRoots(int64(len(a.roots)), added); err != nil {
			return err
		}
		if a, err = r.current(); err != nil {
			return err
		}
		r.laterRoots(a)
		if err := r.advance(a, head); err != nil {
			return err
		}
		return r.adopt(a, head)
	})
}

// checkRoots returns the root that the repository would end on.
func (r *Repository) checkRoots(a *authority, added [][]byte) (root *trust.Root, err error) {
	root = a.root
	for _, data := range added {
		root, err = trust.NextRoot(root, data)
		if err != nil {
			return nil, err
		}
	}
	err = r.laterRoots(a).admits(root)
	if err != nil {
		return nil, err
	}
	_, _, err = r.onlineKeyOf(root)
	if err != nil {
		return nil, errors.New("the new root names an online key that the controller does not hold: make the change again")
	}
	return root, nil
}

func (r *Repository) withList(root *trust.Root, head online.Head, data []byte) (online.Head, error) {
	list, err := r.parseList(root, data)
	if err != nil {
		return head, err
	}
	if !succeeds(list, head) {
		return head, errors.New("the list of releases has changed since this was signed: make the change again")
	}
	head.TargetsVersion = list.Signed.Version
	head.Targets = data
	return head, nil
}

// putRoots writes the first one last. The others do not count until it is there, so an interruption adds all or none.
func (r *Repository) putRoots(held int64, added [][]byte) error {
	for _, version := range online.Versions(r.dir, metadata.ROOT) {
		if version <= held {
			continue
		}
		err := durable.RemoveAll(filepath.Join(r.dir, trust.Path(metadata.ROOT, version))) // left by such an interruption
		if err != nil {
			return err
		}
	}
	for i, data := range slices.Backward(added) {
		err := trust.Put(r.dir, trust.Path(metadata.ROOT, held+1+int64(i)), data)
		if err != nil {
			return err
		}
	}
	return nil
}

// Warnings says what is about to expire, and what to do about it.
func (r *Repository) Warnings() (warnings []string) {
	if err := r.change(func(a *authority, head online.Head) error {
		if head.Expires.Sub(r.clock.Now()) < trust.OnlineLifetime/2-time.Hour {
			warnings = append(warnings, fmt.Sprintf("the controller has failed to renew its metadata, so updates stop on %s: see its log", head.Expires.Format(time.DateOnly)))
		}
		warnings = append(warnings, r.restoreWarnings(a, head)...)
		targets, err := r.parseList(a.root, head.Targets)
		if err == nil {
			warnings = append(warnings, trust.Warnings(a.root, targets, r.clock.Now())...)
		}
		return err
	}); err != nil {
		warnings = append(warnings, "devices cannot update: "+err.Error())
	}
	return warnings
}
