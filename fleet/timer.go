package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"edged/fleet/internal/folder"
	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/protocol/enroll"
	"edged/internal/protocol/jsonhttp"
	"edged/ota/signing"
)

// A request that is lost, as to a restart of either end, is made again for this long after the first loss.
const (
	returnPatience = 45 * time.Second
	askAgainEvery  = 3 * time.Second
)

// Timer has one device time models that are no releases.
type Timer struct {
	client *Client
	device string
	signer *signing.Signer
}

// Timer checks all that it can beforehand: the token's role, the device and its version, the way to it, and the keys.
func (c *Client) Timer(ctx context.Context, device, passphrase string) (*Timer, error) {
	device, err := enroll.CleanName(device)
	if err != nil {
		return nil, err
	}
	if err := c.request(ctx, deviceRequest{device: device, kind: protocol.RequestPing}, nil); err != nil {
		return nil, err
	}
	if _, _, _, err := c.draftKeys(ctx); err != nil {
		return nil, err
	}
	signer, err := signing.OpenSigner(c.folder.Path(folder.Operator), passphrase)
	if err != nil {
		return nil, err
	}
	return &Timer{c, device, signer}, signer.CanAttach()
}

// Name is the device's.
func (t *Timer) Name() string { return t.device }

// Time signs the files at these slash paths under dir, and has the device time the candidate among them.
func (t *Timer) Time(ctx context.Context, dir string, files []string, candidate protocol.Candidate, progress func(doing string, done, total int64)) (protocol.Timing, error) {
	attachment, err := signing.OpenAttachment(ctx, dir, files)
	if err != nil {
		return protocol.Timing{}, err
	}
	defer attachment.Close()
	r := deviceRequest{device: t.device, kind: protocol.RequestTime, arguments: candidate, attachment: attachment, signer: t.signer, progress: progress}
	var timing protocol.Timing
	if err := t.persist(ctx, r, &timing); err != nil {
		return protocol.Timing{}, err
	}
	timing.Bound()
	if timing.LatencyMs == 0 && timing.NoRoom == "" && timing.Failure == "" {
		return timing, fmt.Errorf("the result from %s has no latency", t.device)
	}
	return timing, nil
}

func (t *Timer) persist(ctx context.Context, r deviceRequest, result any) error {
	var firstLoss time.Time
	for {
		err := t.client.request(ctx, r, result)
		if err == nil || isFinal(err) {
			return err
		}
		if firstLoss.IsZero() {
			firstLoss = time.Now()
		}
		if ctx.Err() != nil || time.Since(firstLoss) > returnPatience {
			return err
		}
		r.report("waiting to ask again, since "+err.Error(), 0, 0)
		if !backoff.Sleep(ctx, askAgainEvery) {
			return ctx.Err()
		}
	}
}

// isFinal tells a refusal from a device or a controller that is away, or busy.
func isFinal(err error) bool {
	refusal, refused := errors.AsType[*jsonhttp.Refusal](err)
	final := []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusInternalServerError}
	return errors.Is(err, errDeviceRefuses) || refused && slices.Contains(final, refusal.Status)
}
