package trust

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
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

type statedTime struct {
	Nonce string `json:"nonce,omitempty"`
	Unix  int64  `json:"unix"`
	// Number is the controller's counter at that time. It orders two readings of a clock that may have been wrong.
	Number int64 `json:"number,omitempty"`
}

// TellTime answers a request for TimePrefix and nonce.
func TellTime(nonce string, now time.Time, number int64, onlineKey ed25519.PrivateKey) ([]byte, error) {
	return signedTime.Seal(statedTime{nonce, now.Unix(), number}, onlineKey)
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
	var stated statedTime
	if _, err := signedTime.Unseal(root, answer, &stated); err != nil || stated.Nonce != nonce {
		return c.ownTime(), nil
	}
	now := time.Unix(stated.Unix, 0)
	if now.Sub(c.lastSignedTime()).Abs() > clockSlack {
		c.noteSignedTime(now)
	}
	return clock{now, "the controller's clock", "the controller is not renewing it, or it was frozen on the way; see 'edgectl keys list'"}, nil
}

// ownTime is the device's clock, but never earlier than the last time that the controller signed.
func (c *Client) ownTime() clock {
	now := c.Now.Now()
	if floor := c.lastSignedTime(); now.Before(floor) {
		return clock{floor, "the last time that the controller signed", "it was frozen or replayed"}
	}
	return clock{now, "the device's clock", "it was frozen or replayed, unless that clock is wrong"}
}

func (c *Client) lastSignedTime() time.Time {
	var stated statedTime
	_ = format.Load(filepath.Join(c.Dir, clockFile), clockVersion, &stated) // without it, there is no floor
	return time.Unix(stated.Unix, 0)
}

func (c *Client) noteSignedTime(now time.Time) {
	_ = format.Save(filepath.Join(c.Dir, clockFile), clockVersion, statedTime{Unix: now.Unix()}) // tried again at the next refresh
}

func (k clock) expired(what string) error {
	return fmt.Errorf("%s has expired by %s, which reads %s: %s", what, k.whose, k.time.UTC().Format(time.DateOnly), k.remedy)
}

func (k clock) explain(role string, err error) error {
	if expired, ok := errors.AsType[*metadata.ErrExpiredMetadata](err); ok {
		if expired.Msg == "final root.json is expired" { // go-tuf checks the root along with the timestamp
			role = metadata.ROOT
		}
		return k.expired("the " + role + " metadata")
	}
	return explain(role, err)
}
