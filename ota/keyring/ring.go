// Package keyring holds an operator's signing keys, and makes the changes to a fleet's metadata that they sign.
package keyring

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/ota/trust"
)

// The roles, as operators know them. Online stands for TUF's snapshot and timestamp.
const (
	Root    = metadata.ROOT
	Targets = metadata.TARGETS
	Online  = "online"
)

const keySuffix = ".key"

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

	Warn func(string) // hears of what does not stop the work, if set

	dir, passphrase string
	extra, files    []string
	opened          map[string]ed25519.PrivateKey // by file, since opening one is slow by design
	rootData        []byte
	roots           [][]byte // from version 1 to Root, or nil if the folder lacks any
	unsaved         bool     // roots has some that the folder does not
	lists           trust.ListCache
}

// Open reads the root in dir, and finds the keys there. extra names key files kept elsewhere.
func Open(dir, passphrase string, extra ...string) (*Ring, error) {
	r := &Ring{dir: dir, passphrase: passphrase, extra: extra, opened: map[string]ed25519.PrivateKey{}}
	err := r.reload()
	if err != nil {
		return nil, err
	}
	for _, path := range extra {
		if r.opened[path], err = Load(path, passphrase); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// findKeys lists the key files afresh, and forgets what was opened from one that now holds another key.
func (r *Ring) findKeys() {
	r.files = slices.Concat(r.extra, Files(r.dir))
	for path, key := range r.opened {
		file, err := readKey(path)
		if key == nil || err != nil || !file.Public.Equal(Public(key)) {
			delete(r.opened, path)
		}
	}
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
		if problem == nil && !named(Public(key)) {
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

// public is nil for a file that cannot be read.
func (r *Ring) public(path string) ed25519.PublicKey {
	if key := r.opened[path]; key != nil {
		return Public(key)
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

// usualFile returns the file with the role's usual name if its key is known, or "".
func (r *Ring) usualFile(role string) string {
	path := filepath.Join(r.dir, FileName(role))
	if r.public(path) == nil {
		return ""
	}
	return path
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
