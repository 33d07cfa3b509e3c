package trust

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/protocol"
)

const (
	maxSmallBytes = 512 << 10 // root, timestamp and snapshot
	// MaxTargetsBytes is room for about 20,000 releases.
	MaxTargetsBytes = 4 << 20

	// RootFile is the name of the trusted root in a Client's folder.
	RootFile      = "root.json"
	timestampFile = "timestamp.json"
)

// Fetch reads a repository file of at most limit bytes.
type Fetch func(ctx context.Context, path string, limit int64) ([]byte, error)

// Client follows TUF's client workflow. It keeps what it has verified in Dir,
// and so notices older metadata being replayed.
type Client struct {
	Dir string
	Now Clock      // the device's own clock, if not time.Now
	mu  sync.Mutex // one refresh at a time

	timestamps Cache[metadata.TimestampType]
	snapshots  Cache[metadata.SnapshotType]
	lists      ListCache

	files    sync.Mutex // guards the rest, and is never held while fetching
	root     checkedRoot
	unsaved  map[string][]byte  // files that are still to be written, by name
	versions *protocol.Metadata // nil after a change
}

// Refresh returns the repository's current targets, or the client's own if those are later.
func (c *Client) Refresh(ctx context.Context, fetch Fetch) (targets *Targets, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer Survive(&err)
	root, err := c.followRoots(ctx, fetch)
	if err != nil {
		return nil, err
	}
	now, err := c.askTime(ctx, fetch, root)
	if err != nil {
		return nil, err
	}
	if root.Signed.IsExpired(now.time) {
		return nil, now.expired("the root metadata")
	}
	r := refresh{c, fetch, root, now}
	snapshot, err := r.timestamp(ctx)
	if err != nil {
		return nil, err
	}
	list, err := r.snapshot(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	return r.targets(ctx, list)
}

// refresh is one pass from the timestamp to the targets. Held metadata that is garbled, or
// that a revoked key signed, fails its signature check and so sets no lowest version.
type refresh struct {
	*Client
	fetch Fetch
	root  *Root
	now   clock
}

// timestamp returns what the current timestamp says of the snapshot.
func (r refresh) timestamp(ctx context.Context) (*metadata.MetaFiles, error) {
	data, err := r.fetch(ctx, TimestampPath, maxSmallBytes)
	if err != nil {
		return nil, err
	}
	heldData := r.held(timestampFile)
	held, heldErr := r.timestamps.Parse(r.root, metadata.TIMESTAMP, heldData)
	offered, err := r.timestamps.Parse(r.root, metadata.TIMESTAMP, data)
	switch {
	case err != nil:
		return nil, err
	case heldErr == nil && offered.Signed.Version < held.Signed.Version:
		return nil, fmt.Errorf("the timestamp metadata is stale: it was replayed, or restored from a backup (it is version %d, and the device holds %d)",
			offered.Signed.Version, held.Signed.Version)
	case offered.Signed.IsExpired(r.now.time):
		return nil, r.now.expired("the timestamp metadata")
	}
	if !bytes.Equal(data, heldData) {
		r.keep(timestampFile, data)
	}
	return offered.Signed.Meta[SnapshotFile], nil
}

// snapshot returns what the named snapshot says of the targets.
func (r refresh) snapshot(ctx context.Context, named *metadata.MetaFiles) (*metadata.MetaFiles, error) {
	data, fetched, err := r.obtain(ctx, metadata.SNAPSHOT, named, r.held(SnapshotFile), maxSmallBytes)
	if err != nil {
		return nil, err
	}
	snapshot, err := r.snapshots.Parse(r.root, metadata.SNAPSHOT, data)
	switch {
	case err != nil:
		return nil, err
	case snapshot.Signed.Version != named.Version:
		return nil, explain(metadata.SNAPSHOT, errOtherVersion)
	case snapshot.Signed.IsExpired(r.now.time):
		return nil, r.now.expired("the snapshot metadata")
	}
	if fetched {
		r.keep(SnapshotFile, data)
	}
	return snapshot.Signed.Meta[TargetsFile], nil
}

// targets never goes back to an older list. A controller restored from a backup names
// one, and whatever the later list still vouches for can be installed meanwhile.
func (r refresh) targets(ctx context.Context, named *metadata.MetaFiles) (*Targets, error) {
	data := r.held(TargetsFile)
	fetched := false
	list, err := r.lists.Parse(r.root, metadata.TARGETS, data)
	if err != nil || list.Signed.Version <= named.Version {
		data, fetched, err = r.obtain(ctx, metadata.TARGETS, named, data, MaxTargetsBytes)
		if err != nil {
			return nil, err
		}
		if fetched || list == nil {
			list, err = r.lists.Parse(r.root, metadata.TARGETS, data)
		}
		if err != nil {
			return nil, err
		}
		if list.Signed.Version != named.Version {
			return nil, explain(metadata.TARGETS, errOtherVersion)
		}
	}
	if list.Signed.IsExpired(r.now.time) {
		return nil, r.now.expired("the targets metadata")
	}
	if fetched {
		r.keep(TargetsFile, data)
	}
	return list, nil
}

var errOtherVersion = &metadata.ErrLengthOrHashMismatch{Msg: "it has another version than the one named"}

// obtain returns the file that has the named length and hash: the held one, or else the repository's.
func (r refresh) obtain(ctx context.Context, role string, named *metadata.MetaFiles, held []byte, limit int64) (data []byte, fetched bool, err error) {
	if len(named.Hashes) > 0 && named.VerifyLengthHashes(held) == nil {
		return held, false, nil
	}
	data, err = r.fetch(ctx, Path(role, named.Version), limit)
	if err != nil {
		return nil, false, err
	}
	return data, true, explain(role, named.VerifyLengthHashes(data))
}

// explain puts go-tuf's errors in an operator's words.
func explain(role string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, &metadata.ErrUnsignedMetadata{}):
		return fmt.Errorf("the %s metadata has no valid signature by this fleet's key: it was altered, or signed with another key", role)
	case errors.Is(err, &metadata.ErrBadVersionNumber{}):
		return fmt.Errorf("the %s metadata is stale: it was replayed, or restored from a backup (%w)", role, err)
	case errors.Is(err, &metadata.ErrLengthOrHashMismatch{}):
		return fmt.Errorf("the %s metadata does not belong with the rest: it was altered, or mixed in from another time (%w)", role, err)
	}
	return fmt.Errorf("the %s metadata is damaged or was altered: %w", role, err)
}
