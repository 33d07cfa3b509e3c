package trust

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io/fs"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"
)

// Carried is a repository's metadata as it travels without a network. Its order stands
// in for the timestamp and the snapshot, which would expire on the way.
type Carried struct {
	Roots   [][]byte `json:"roots"` // from version 1
	Targets []byte   `json:"targets"`
	Order   []byte   `json:"order"` // sealed
}

// Order is what the online key signs for a bundle.
type Order struct {
	Release       json.RawMessage `json:"release"`
	Devices       []string        `json:"devices,omitempty"` // IDs; none means the whole fleet
	Number        int64           `json:"number,omitempty"`  // from the counter that numbers assignments
	Issued        time.Time       `json:"issued"`
	Expires       time.Time       `json:"expires"`
	TargetsSHA256 []byte          `json:"targets_sha256"`
}

// Verify checks what a bundle carries. It returns the bundle's targets, and the newest that the client has seen.
func (c *Client) Verify(ctx context.Context, carried Carried) (order Order, own, newest *Targets, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer Survive(&err)
	root, err := c.followRoots(ctx, carried.fetchRoot)
	if err != nil {
		return order, nil, nil, err
	}
	if _, err := Bundle.Unseal(root, carried.Order, &order); err != nil {
		return order, nil, nil, err
	}
	if sum := sha256.Sum256(carried.Targets); !bytes.Equal(sum[:], order.TargetsSHA256) {
		return order, nil, nil, errors.New("the bundle's list of releases does not belong with the rest: it was altered, or mixed in from another bundle")
	}
	held, heldErr := c.lists.Parse(root, metadata.TARGETS, c.held(TargetsFile))
	if own, err = c.lists.Parse(root, metadata.TARGETS, carried.Targets); err != nil {
		return order, nil, nil, err
	}
	signed := c.floor(root)
	// An order with a later number was signed after the floor was set, whatever the controller's clock read then.
	later := order.Number > signed.Number
	if later {
		signed = floor{Unix: order.Issued.Unix(), Number: order.Number}
	}
	now := c.ownTime(signed)
	now.remedy = "make a new bundle, or else set the device's clock"
	switch {
	case now.time.After(order.Expires):
		return order, nil, nil, now.expired("the bundle")
	case root.Signed.IsExpired(now.time):
		return order, nil, nil, now.expired("the root metadata")
	case own.Signed.IsExpired(now.time):
		return order, nil, nil, now.expired("the targets metadata")
	}
	if later {
		c.setFloor(root, signed)
	} else if order.Number == 0 && order.Issued.After(signed.time()) {
		c.setFloor(root, floor{Unix: order.Issued.Unix(), Number: signed.Number})
	}
	if heldErr == nil && held.Signed.Version > own.Signed.Version {
		return order, own, held, nil
	}
	if !bytes.Equal(c.held(TargetsFile), carried.Targets) {
		c.keep(TargetsFile, carried.Targets)
	}
	return order, own, own, nil
}

func (c Carried) fetchRoot(_ context.Context, path string, _ int64) ([]byte, error) {
	for i, root := range c.Roots {
		if path == Path(metadata.ROOT, int64(i+1)) {
			return root, nil
		}
	}
	return nil, fs.ErrNotExist
}
