package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"edged/internal/disk"
)

const (
	maxRedirects = 10
	// maxFailures is how many tries in a row may bring nothing.
	maxFailures = 5
)

var errUnwritable = errors.New("set HF_HOME to a folder that can be written")

// download carries on from what an earlier try or run left, and gives the blob its name only once it is whole and right.
func (c *Client) download(ctx context.Context, a Address, v version, blob string) error {
	if _, err := os.Stat(blob); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(blob), 0o755); err != nil {
		return fmt.Errorf("%w: %w", err, errUnwritable)
	}
	f, err := os.OpenFile(blob+".incomplete", os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return fmt.Errorf("%w: %w", err, errUnwritable)
	}
	defer f.Close()
	if errors.Is(disk.TryLock(f), disk.ErrLocked) {
		return errors.New("another program is downloading it: wait for that to finish")
	}
	for failures, furthest := 0, int64(0); ; failures++ {
		held, err := c.resume(ctx, a, v, f)
		if err == nil {
			break
		}
		if held > furthest {
			failures, furthest = 0, held
		}
		var fault passing
		if failures+1 == maxFailures || !errors.As(err, &fault) {
			return fmt.Errorf("%w; running the command again carries on from byte %d", err, held)
		}
		if err := c.wait(ctx, fault, failures); err != nil {
			return err
		}
	}
	if err := verify(f, v); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return os.Rename(f.Name(), blob)
}

// resume appends what f lacks, and returns how much it then holds.
func (c *Client) resume(ctx context.Context, a Address, v version, f *os.File) (held int64, err error) {
	if held, err = f.Seek(0, io.SeekEnd); err != nil || v.size >= 0 && held >= v.size {
		return held, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(c.stallTimeout, func() { cancel(fmt.Errorf("nothing came for %v, which HF_HUB_DOWNLOAD_TIMEOUT sets", c.stallTimeout)) })
	defer stalled.Stop()
	r, err := c.request(ctx, http.MethodGet, a)
	if err != nil {
		return held, err
	}
	if held > 0 {
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-", held))
	}
	response, err := (&http.Client{CheckRedirect: keepTokenHome}).Do(r)
	if err != nil {
		return held, passing{error: err}
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusRequestedRangeNotSatisfiable:
		return held, nil
	case code == http.StatusOK: // it does not resume
		if held, err = 0, f.Truncate(0); err != nil {
			return 0, err
		}
	case code != http.StatusPartialContent || !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", held)):
		return held, refusal(response)
	}
	for buffer := make([]byte, 256<<10); v.size < 0 || held <= v.size; stalled.Reset(c.stallTimeout) {
		n, err := response.Body.Read(buffer)
		if _, err := f.Write(buffer[:n]); err != nil {
			return held, err
		}
		if held += int64(n); c.Progress != nil {
			c.Progress(a.File, held, v.size)
		}
		if errors.Is(err, io.EOF) && held >= v.size {
			break
		} else if err != nil {
			return held, passing{error: fmt.Errorf("the download broke off: %w", err)}
		}
	}
	return held, nil
}

// keepTokenHome withholds the token from the hosts that store large files, even where they are the hub's subdomains.
func keepTokenHome(next *http.Request, via []*http.Request) error {
	if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme {
		next.Header.Del("Authorization")
	}
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

// verify checks the content against the tag, which is a large file's SHA-256 or a small one's Git hash.
func verify(f *os.File, v version) error {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	want, _ := hex.DecodeString(v.etag) // a mirror's own kind of tag leaves only the size to check
	var digest hash.Hash
	switch len(want) {
	case sha256.Size:
		digest = sha256.New()
	case sha1.Size:
		digest = sha1.New()
		_, _ = fmt.Fprintf(digest, "blob %d\x00", size)
	}
	whole := v.size < 0 || size == v.size
	if whole && digest != nil {
		if _, err := io.Copy(digest, io.NewSectionReader(f, 0, size)); err != nil {
			return err
		}
		whole = string(digest.Sum(nil)) == string(want)
	}
	if !whole {
		return errors.New("what arrived is not what the hub announced, and was thrown away: run the command again")
	}
	return nil
}
