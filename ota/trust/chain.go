package trust

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/durable"
	"edged/internal/format"
	"edged/internal/protocol"
)

const (
	maxRotations = 1024
	chainFile    = "roots.json"
	chainVersion = 1
)

// storedChain is every root up to the trusted one. A controller restored from a backup may need them back.
type storedChain struct {
	Roots [][]byte `json:"roots"` // from version 1
	Sum   string   `json:"sum"`
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// RootID names what a root says, whichever signatures it carries.
func RootID(root *Root) string {
	signed, _ := json.Marshal(root.Signed) // it was read from JSON
	return checksum(signed)
}

// Rivals reports whether other is a second root of the same version as root, made with the
// same root keys. One more root then follows both, and so brings their devices together again.
func Rivals(root, other *Root) bool {
	return other.Signed.Version == root.Signed.Version && RootID(other) != RootID(root) && SameRootKeys(root, other)
}

// SameRootKeys reports whether two roots, each signed by itself, ask the same signatures of the next.
func SameRootKeys(a, b *Root) bool {
	first := a.Signed.Roles[metadata.ROOT]
	second := b.Signed.Roles[metadata.ROOT]
	return first.Threshold == second.Threshold &&
		slices.Equal(slices.Sorted(slices.Values(first.KeyIDs)), slices.Sorted(slices.Values(second.KeyIDs))) &&
		a.VerifyDelegate(metadata.ROOT, b) == nil
}

// RefreshRoot follows the repository's key rotations.
func (c *Client) RefreshRoot(ctx context.Context, fetch Fetch) (root *Root, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer Survive(&err)
	return c.followRoots(ctx, fetch)
}

func (c *Client) followRoots(ctx context.Context, fetch Fetch) (*Root, error) {
	root, err := c.trustedRoot()
	if err != nil {
		return nil, err
	}
	durable.Sweep(c.Dir)
	c.mend()
	chain := c.chain(root)
	for range maxRotations {
		data, err := fetch(ctx, Path(metadata.ROOT, root.Signed.Version+1), maxSmallBytes)
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err != nil {
			return nil, err
		}
		next, err := NextRoot(root.Root, data)
		if err != nil {
			return nil, err
		}
		root = checkedRoot{next, data}
		if chain != nil {
			chain = append(chain, data)
			c.keepChain(chain)
		}
		c.keep(RootFile, data)
		c.files.Lock()
		c.root = root
		c.files.Unlock()
		c.mend()
	}
	if chain == nil {
		c.fetchChain(ctx, fetch, root)
	}
	return root.Root, nil
}

// chain returns the roots that end in root, or nil if the client lacks any.
func (c *Client) chain(root checkedRoot) [][]byte {
	version := root.Signed.Version
	if version <= 1 {
		return [][]byte{root.file}
	}
	var stored storedChain
	err := format.Unmarshal(c.held(chainFile), chainVersion, &stored)
	if err != nil || stored.Sum != checksum(slices.Concat(stored.Roots...)) {
		return nil
	}
	if int64(len(stored.Roots)) < version || !bytes.Equal(stored.Roots[version-1], root.file) {
		return nil
	}
	return stored.Roots[:version]
}

func (c *Client) keepChain(roots [][]byte) {
	data, err := format.Marshal(chainVersion, storedChain{roots, checksum(slices.Concat(roots...))})
	if err == nil {
		c.keep(chainFile, data)
	}
}

// fetchChain is for a device that was enrolled after a rotation, or lost its copy. If it fails, the next refresh tries again.
func (c *Client) fetchChain(ctx context.Context, fetch Fetch, root checkedRoot) {
	var chain [][]byte
	var last *Root
	for version := int64(1); version < root.Signed.Version; version++ {
		data, err := fetch(ctx, Path(metadata.ROOT, version), maxSmallBytes)
		if err != nil {
			return
		}
		if last == nil {
			last, err = ParseRoot(data)
		} else {
			last, err = NextRoot(last, data)
		}
		if err != nil {
			return
		}
		chain = append(chain, data)
	}
	_, err := NextRoot(last, root.file)
	if err == nil {
		c.keepChain(append(chain, root.file))
	}
}

// RootsFrom returns the roots from a version on, as many as one report may carry.
func (c *Client) RootsFrom(version int64) (roots [][]byte) {
	root, err := c.trustedRoot()
	if err != nil || version < 1 || version > root.Signed.Version {
		return nil
	}
	chain := c.chain(root)
	if chain == nil {
		return [][]byte{root.file} // which is enough after a single change of keys
	}
	size := 0
	for _, data := range chain[version-1:] {
		size += len(data)
		if size > protocol.MaxRootBytes && roots != nil {
			break
		}
		roots = append(roots, data)
	}
	return roots
}
