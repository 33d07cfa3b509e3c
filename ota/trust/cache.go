package trust

import (
	"bytes"
	"sync/atomic"

	"github.com/theupdateframework/go-tuf/v2/metadata"
)

// maxCachedBytes keeps a long list of releases from staying in an idle device's memory.
const maxCachedBytes = 128 << 10

// Cache spares parsing and verifying the same metadata twice running. It is safe for concurrent use.
type Cache[T metadata.Roles] struct {
	last atomic.Pointer[verified[T]]
}

// ListCache is a Cache for the list of releases.
type ListCache = Cache[metadata.TargetsType]

type verified[T metadata.Roles] struct {
	root *Root
	data []byte
	meta *metadata.Metadata[T]
}

// Parse reads metadata that root vouches for, expired or not. The caller must change neither root nor the result.
func (c *Cache[T]) Parse(root *Root, role string, data []byte) (meta *metadata.Metadata[T], err error) {
	last := c.last.Load()
	if last != nil && last.root == root && bytes.Equal(last.data, data) {
		return last.meta, nil
	}
	defer Survive(&err)
	meta, err = new(metadata.Metadata[T]).FromBytes(data)
	if err == nil {
		err = root.VerifyDelegate(role, meta)
	}
	if err != nil {
		return nil, explain(role, err)
	}
	if len(data) <= maxCachedBytes {
		c.last.Store(&verified[T]{root, bytes.Clone(data), meta})
	}
	return meta, nil
}
