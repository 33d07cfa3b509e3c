// Package keyring holds an operator's signing keys, and makes the changes to a fleet's metadata that they sign.
package keyring

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/format"
	"edged/internal/trust"
)

// The roles, as operators know them. Online stands for TUF's snapshot and timestamp.
const (
	Root    = metadata.ROOT
	Targets = metadata.TARGETS
	Online  = "online"
)

const (
	keySuffix    = ".key"
	chainFile    = "roots.json"
	chainVersion = 1
)

// FileName is the usual name of a role's key.
func FileName(role string) string { return role + keySuffix }

func tufRoles(role string) []string {
	if role == Online {
		return []string{metadata.TIMESTAMP, metadata.SNAPSHOT}
	}
	return []string{role}
}

// Ring is a folder of keys, and the root that their owner trusts.
type Ring struct {
	Root  *trust.Root
	Clock trust.Clock // dates what the ring signs

	dir, passphrase string
	files           []string
	rootData        []byte
	opened          map[string]ed25519.PrivateKey // by file, since opening one is slow by design
}

// Open reads the root in dir, and finds the keys there. extra names key files kept elsewhere.
func Open(dir, passphrase string, extra ...string) (*Ring, error) {
	r := &Ring{dir: dir, passphrase: passphrase, files: slices.Concat(extra, Files(dir)), opened: map[string]ed25519.PrivateKey{}}
	var err error
	if r.rootData, err = os.ReadFile(filepath.Join(dir, trust.RootFile)); err != nil {
		return nil, fmt.Errorf("this needs the operator's folder: %w", err)
	}
	if r.Root, err = trust.ParseRoot(r.rootData); err != nil {
		return nil, fmt.Errorf("read the root in %s: %w", dir, err)
	}
	for _, path := range extra {
		if r.opened[path], err = Load(path, passphrase); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Files lists the keys in dir.
func Files(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be read has none
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), keySuffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// Follow moves the trusted root to the last of a fleet's roots, checking each against the one before.
func (r *Ring) Follow(roots [][]byte) error {
	held := r.Root.Signed.Version
	if held < 1 || int64(len(roots)) < held || !bytes.Equal(roots[held-1], r.rootData) {
		return fmt.Errorf("the fleet's roots do not include the one in %s (version %d): they are another fleet's, or older than it", r.dir, held)
	}
	for _, data := range roots[held:] {
		next, err := trust.NextRoot(r.Root, data)
		if err == nil {
			err = trust.Put(r.dir, trust.RootFile, data)
		}
		if err != nil {
			return err
		}
		r.Root, r.rootData = next, data
	}
	if len(roots) == 1 || len(r.chain()) == len(roots) {
		return nil
	}
	return format.Save(filepath.Join(r.dir, chainFile), chainVersion, State{Roots: roots})
}

// chain returns the roots that lead to the trusted one, for a proposal to carry.
func (r *Ring) chain() [][]byte {
	var held State
	if format.Load(filepath.Join(r.dir, chainFile), chainVersion, &held) != nil {
		return [][]byte{r.rootData}
	}
	return held.Roots
}

// Keys opens the keys that any of roots names for role. With none, the error says why.
func (r *Ring) Keys(role string, roots ...*trust.Root) (keys []ed25519.PrivateKey, err error) {
	named := func(key ed25519.PublicKey) bool {
		return slices.ContainsFunc(roots, func(root *trust.Root) bool { return trust.Vouches(root, role, key) })
	}
	for _, path := range r.files {
		usual := filepath.Base(path) == FileName(role)
		if public := r.public(path); !usual && (public == nil || !named(public)) {
			continue
		}
		key, problem := r.open(path)
		if problem == nil && !named(trust.Public(key)) {
			problem = fmt.Errorf("%s is %w %s key, so devices would refuse its signature: restore one that 'edgectl keys list' shows", path, errForeignKey, role)
		}
		if problem != nil {
			err = cmp.Or(err, problem)
		} else if !slices.ContainsFunc(keys, func(k ed25519.PrivateKey) bool { return k.Equal(key) }) {
			keys = append(keys, key)
		}
	}
	if len(keys) > 0 {
		return keys, nil
	}
	return nil, cmp.Or(err, fmt.Errorf("%s holds %w for the %s role: put one there, or sign where it is kept (%w)", r.dir, errNoKey, role, os.ErrNotExist))
}

var errNoKey, errForeignKey = errors.New("no key"), errors.New("not this fleet's")

// heldElsewhere tells a key that another person may have from one that is here but cannot be opened.
func heldElsewhere(err error) bool { return errors.Is(err, errNoKey) || errors.Is(err, errForeignKey) }

func (r *Ring) open(path string) (ed25519.PrivateKey, error) {
	if key := r.opened[path]; key != nil {
		return key, nil
	}
	key, err := Load(path, r.passphrase)
	r.opened[path] = key
	return key, err
}

// public is nil for a file that does not say without being opened.
func (r *Ring) public(path string) ed25519.PublicKey {
	if key := r.opened[path]; key != nil {
		return trust.Public(key)
	}
	file, _ := readKey(path)
	return file.Public
}

// fileOf returns the file that holds a key, or "".
func (r *Ring) fileOf(key ed25519.PublicKey) string {
	for _, path := range r.files {
		if key.Equal(r.public(path)) {
			return path
		}
	}
	return ""
}

// Role describes who may sign for one role.
type Role struct {
	Name      string `json:"role"`
	Threshold int    `json:"threshold"`
	Keys      []Key  `json:"keys"`
}

// Key describes one public key.
type Key struct {
	ID     string `json:"id"`
	Public string `json:"public"`
	File   string `json:"file,omitempty"` // where this ring holds it
}

// Roles describes the trusted root.
func (r *Ring) Roles() (roles []Role) {
	for _, name := range []string{Root, Targets} {
		_, _ = r.open(filepath.Join(r.dir, FileName(name))) // older files name their key only once opened
	}
	roles = describeRoles(r.Root)
	for _, role := range roles {
		for i, key := range trust.KeysOf(r.Root, tufRoles(role.Name)[0]) {
			role.Keys[i].File = r.fileOf(key)
		}
	}
	return roles
}

func describeRoles(root *trust.Root) (roles []Role) {
	for _, name := range []string{Root, Targets, Online} {
		role := Role{Name: name, Threshold: threshold(root, tufRoles(name)[0])}
		for _, key := range trust.KeysOf(root, tufRoles(name)[0]) {
			role.Keys = append(role.Keys, Key{ID: ShortID(key), Public: FormatPublic(key)})
		}
		roles = append(roles, role)
	}
	return roles
}

func threshold(root *trust.Root, role string) int {
	if root.Signed.Roles[role] == nil {
		return 1
	}
	return root.Signed.Roles[role].Threshold
}
