package trust

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/format"
)

const (
	// TimePrefix and a nonce make the path at which a controller tells the time.
	TimePrefix   = "time/"
	maxTimeBytes = 1 << 10

	clockFile    = "clock.json"
	clockVersion = 1
	// The last signed time is stored again once it is this far out, which spares the flash.
	clockSlack = time.Hour
)

// StatedTime is the controller's answer to a request for TimePrefix and a nonce.
type StatedTime struct {
	Nonce string `json:"nonce,omitempty"`
	Unix  int64  `json:"unix"`
	// Number is the controller's counter at that time. It orders two readings of a clock that may have been wrong.
	Number int64 `json:"number,omitempty"`
}

// clock is the time by which expiry is judged, and whose it is.
type clock struct {
	time          time.Time
	whose, remedy string
}

// askTime prefers the controller's clock to the device's, which may read 1970 or 2106.
// The nonce keeps an old answer from being replayed along with old metadata.
func (c *Client) askTime(ctx context.Context, fetch Fetch, root *Root) (clock, error) {
	nonce := rand.Text()
	answer, err := fetch(ctx, TimePrefix+nonce, maxTimeBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return clock{}, err
	}
	var stated StatedTime
	if _, err := SignedTime.Unseal(root, answer, &stated); err != nil || stated.Nonce != nonce {
		return c.ownTime(c.floor(root)), nil
	}
	now := time.Unix(stated.Unix, 0)
	if now.Sub(c.floor(root).time()).Abs() > clockSlack {
		c.setFloor(root, floor{Unix: stated.Unix, Number: stated.Number})
	}
	return clock{now, "the controller's clock", "the controller is not renewing it, or it was frozen on the way; see 'edgectl keys list'"}, nil
}

// ownTime is the device's clock, but never earlier than the last time that the controller signed.
func (c *Client) ownTime(signed floor) clock {
	now := c.Now.Now()
	if now.Before(signed.time()) {
		return clock{signed.time(), "the last time that the controller signed", "it was frozen or replayed"}
	}
	return clock{now, "the device's clock", "it was frozen or replayed, unless that clock is wrong"}
}

// floor is the last time that the controller signed, as a device stores it.
type floor struct {
	Unix   int64 `json:"unix"`
	Number int64 `json:"number,omitempty"`
	// Sum is missing from the first release's file, which has no Number either.
	Sum string `json:"sum,omitempty"`
}

func (f floor) time() time.Time { return time.Unix(f.Unix, 0) }

// sum covers the online keys too, so that a floor ends with the key that set it, as it does if a digit rots.
func (f floor) sum(root *Root) string {
	return checksum(fmt.Append(nil, f.Unix, f.Number, root.Signed.Roles[metadata.TIMESTAMP].KeyIDs))
}

func (c *Client) floor(root *Root) floor {
	var stored floor
	err := format.Unmarshal(c.held(clockFile), clockVersion, &stored)
	switch {
	case err == nil && stored.Sum == stored.sum(root):
		return stored
	case err == nil && stored.Sum == "":
		return floor{Unix: stored.Unix}
	}
	return floor{}
}

func (c *Client) setFloor(root *Root, f floor) {
	f.Sum = f.sum(root)
	data, err := format.Marshal(clockVersion, f)
	if err == nil {
		c.keep(clockFile, data)
	}
}

func (k clock) expired(what string) error {
	return fmt.Errorf("%s has expired by %s, which reads %s: %s", what, k.whose, k.time.UTC().Format(time.DateOnly), k.remedy)
}
