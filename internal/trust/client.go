package trust

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"
	"github.com/theupdateframework/go-tuf/v2/metadata/trustedmetadata"

	"edged/internal/durable"
)

const (
	maxSmallBytes = 512 << 10 // root, timestamp and snapshot
	// MaxTargetsBytes is room for about 20,000 releases.
	MaxTargetsBytes = 4 << 20
	maxRotations    = 1024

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

	checked atomic.Pointer[checkedRoot]
}

// checkedRoot spares parsing and verifying the same file for every assignment.
type checkedRoot struct {
	file []byte
	root *Root
}

func (c *Client) trust(file []byte) (*trustedmetadata.TrustedMetadata, error) {
	if last := c.checked.Load(); last != nil && bytes.Equal(last.file, file) {
		return &trustedmetadata.TrustedMetadata{Root: last.root, Targets: map[string]*Targets{}, RefTime: time.Now().UTC()}, nil
	}
	trusted, err := trustedmetadata.New(file)
	if err == nil {
		c.checked.Store(&checkedRoot{file, trusted.Root})
	}
	return trusted, err
}

// Root returns the newest root that the client has verified.
func (c *Client) Root() (*Root, error) {
	trusted, err := c.start()
	if err != nil {
		return nil, err
	}
	return trusted.Root, nil
}

func (c *Client) start() (trusted *trustedmetadata.TrustedMetadata, err error) {
	path := filepath.Join(c.Dir, RootFile)
	usedSpare, err := durable.ReadOrSpare(path, func(path string) (err error) {
		defer Survive(&err)
		data, err := os.ReadFile(path)
		if err == nil {
			trusted, err = c.trust(data)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the trusted root %s is unusable: enrol the device again (%w)", path, err)
	}
	if !usedSpare {
		durable.KeepSpare(path)
	}
	return trusted, nil
}

// RefreshRoot follows the repository's key rotations.
func (c *Client) RefreshRoot(ctx context.Context, fetch Fetch) (root *Root, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer Survive(&err)
	trusted, err := c.followRoots(ctx, fetch)
	if err != nil {
		return nil, err
	}
	return trusted.Root, nil
}

func (c *Client) followRoots(ctx context.Context, fetch Fetch) (*trustedmetadata.TrustedMetadata, error) {
	trusted, err := c.start()
	if err != nil {
		return nil, err
	}
	durable.Sweep(c.Dir)
	for range maxRotations {
		data, err := fetch(ctx, Path(metadata.ROOT, trusted.Root.Signed.Version+1), maxSmallBytes)
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err != nil {
			return nil, err
		}
		if _, err := trusted.UpdateRoot(data); err != nil {
			return nil, explain(metadata.ROOT, err)
		}
		if err := Put(c.Dir, RootFile, data); err != nil {
			return nil, err
		}
		durable.KeepSpare(filepath.Join(c.Dir, RootFile))
	}
	return trusted, nil
}

// Refresh returns the repository's current targets.
func (c *Client) Refresh(ctx context.Context, fetch Fetch) (targets *Targets, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer Survive(&err)
	trusted, err := c.followRoots(ctx, fetch)
	if err != nil {
		return nil, err
	}
	clock, err := c.askTime(ctx, fetch, trusted.Root)
	if err != nil {
		return nil, err
	}
	trusted.RefTime = clock.time
	download := func(role, path string, limit int64, verify func([]byte) error) error {
		data, err := fetch(ctx, path, limit)
		if err != nil {
			return err
		}
		if err := verify(data); err != nil {
			return clock.explain(role, err)
		}
		return Put(c.Dir, role+".json", data)
	}

	// Held metadata may be expired or garbled; what can be read still sets the lowest version accepted.
	_, heldErr := trusted.UpdateTimestamp(c.held(timestampFile))
	err = download(metadata.TIMESTAMP, TimestampPath, maxSmallBytes, func(data []byte) error {
		return errorOf(trusted.UpdateTimestamp(data))
	})
	if errors.Is(err, &metadata.ErrEqualVersionNumber{}) {
		err = clock.explain(metadata.TIMESTAMP, heldErr)
	}
	if err != nil {
		return nil, err
	}

	if _, stale := trusted.UpdateSnapshot(c.held(snapshotFile), true); stale != nil {
		path := Path(metadata.SNAPSHOT, trusted.Timestamp.Signed.Meta[snapshotFile].Version)
		if err := download(metadata.SNAPSHOT, path, maxSmallBytes, func(data []byte) error {
			return errorOf(trusted.UpdateSnapshot(data, false))
		}); err != nil {
			return nil, err
		}
	}

	if _, stale := trusted.UpdateTargets(c.held(targetsFile)); stale != nil {
		path := Path(metadata.TARGETS, trusted.Snapshot.Signed.Meta[targetsFile].Version)
		if err := download(metadata.TARGETS, path, MaxTargetsBytes, func(data []byte) error {
			return errorOf(trusted.UpdateTargets(data))
		}); err != nil {
			return nil, err
		}
	}
	return trusted.Targets[metadata.TARGETS], nil
}

func (c *Client) held(file string) []byte {
	data, _ := os.ReadFile(filepath.Join(c.Dir, file)) // a missing file is fetched, as a stale one is
	return data
}

func errorOf[T any](_ T, err error) error { return err }

// explain puts go-tuf's errors in an operator's words.
func explain(role string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, &metadata.ErrUnsignedMetadata{}):
		return fmt.Errorf("the %s metadata has no valid signature by this fleet's key: it was altered, or signed with another key", role)
	case errors.Is(err, &metadata.ErrEqualVersionNumber{}):
		return err
	case errors.Is(err, &metadata.ErrBadVersionNumber{}):
		return fmt.Errorf("the %s metadata is stale: it was replayed, or restored from a backup (%w)", role, err)
	case errors.Is(err, &metadata.ErrLengthOrHashMismatch{}):
		return fmt.Errorf("the %s metadata does not belong with the rest: it was altered, or mixed in from another time (%w)", role, err)
	}
	return fmt.Errorf("the %s metadata is damaged or was altered: %w", role, err)
}
