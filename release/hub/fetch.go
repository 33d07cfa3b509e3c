package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"edged/internal/backoff"
)

// version is what the hub says of a file before it is downloaded.
type version struct {
	commit, etag string
	size         int64
}

var validTag = regexp.MustCompile(`^\w[\w-]{0,127}$`)

type answer struct {
	path string
	err  error
}

// Fetch returns a file's path in the cache, or in a folder that lasts until Close.
// If the hub cannot be reached, the latest version that is in the cache already will do.
func (c *Client) Fetch(ctx context.Context, a Address) (string, error) {
	got, known := c.answered[a]
	if !known {
		got.path, got.err = c.fetch(ctx, a)
	}
	if got.err == nil || errors.Is(got.err, ErrMissing) {
		c.answered[a] = got
	}
	if got.err != nil {
		return "", fmt.Errorf("%v: %w", a, got.err)
	}
	return got.path, nil
}

func (c *Client) fetch(ctx context.Context, a Address) (string, error) {
	repo := c.cacheOf(a)
	cached, cacheErr := repo.lookUp(a)
	known := !errors.Is(cacheErr, ErrNotCached)
	if c.cutOff != nil {
		if !known {
			return "", fmt.Errorf("%w, and %w", cacheErr, c.cutOff)
		}
		return cached, cacheErr
	}
	var v version
	err := c.patiently(ctx, known, func() (err error) {
		v, err = c.ask(ctx, a)
		return err
	})
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case known && errors.As(err, new(passing)):
		c.cutOff = err // so that no further file waits for the hub
		return cached, cacheErr
	case errors.Is(err, ErrMissing):
		repo.recordAbsent(a, v.commit)
		return "", err
	case err != nil:
		return "", err
	}
	path, held := repo.holds(a, v)
	if !held {
		path = repo.blob(v)
		err := c.download(ctx, a, v, path)
		if errors.Is(err, errUnwritable) {
			return c.downloadAside(ctx, a, v)
		}
		if err != nil {
			return "", err
		}
		repo.link(a, v)
	}
	repo.recordCommit(a, v.commit)
	return path, nil
}

// downloadAside is for a file that a shared, read-only cache lacks.
func (c *Client) downloadAside(ctx context.Context, a Address, v version) (_ string, err error) {
	if c.spill == "" {
		c.spill, err = os.MkdirTemp("", "edgectl-")
		if err != nil {
			return "", fmt.Errorf("%w: %w", err, errUnwritable)
		}
	}
	path := filepath.Join(c.spill, v.etag)
	return path, c.download(ctx, a, v, path)
}

// patiently asks again after a passing fault, and gives up sooner on a hub that is out of reach if the cache can answer.
func (c *Client) patiently(ctx context.Context, cached bool, ask func() error) error {
	if c.tokenHasExpired() {
		c.renewToken(ctx)
	}
	for failures := 0; ; failures++ {
		err := ask()
		if errors.Is(err, errUnauthorized) && c.token != "" && c.renewToken(ctx) {
			err = ask()
		}
		if errors.Is(err, errUnauthorized) && c.token != "" {
			err = c.withoutToken(ask)
		}
		var fault passing
		if !errors.As(err, &fault) || failures+1 == maxFailures || cached && fault.unreachable && failures > 0 {
			return err
		}
		if err := c.wait(ctx, fault, failures); err != nil {
			return err
		}
	}
}

// withoutToken is for a token that has expired, which the hub refuses even for public files.
func (c *Client) withoutToken(ask func() error) error {
	token := c.token
	c.token = ""
	err := ask()
	if errors.Is(err, errUnauthorized) {
		c.token = token
		return errors.New("the hub refused it with your token and without (401): check the name, " +
			"and if the token has expired, renew it with hf auth login or set HF_TOKEN")
	}
	return err
}

// wait pauses for as long as the hub asked, or else twice as long as before.
func (c *Client) wait(ctx context.Context, fault passing, failures int) error {
	if fault.retryAfter > maxRetryAfter {
		return passing{error: fmt.Errorf("%w, in %v", fault.error, fault.retryAfter.Round(time.Second))}
	}
	if !backoff.Sleep(ctx, max(fault.retryAfter, c.pause<<failures)) {
		return ctx.Err()
	}
	return nil
}

func (c *Client) request(ctx context.Context, method string, a Address) (*http.Request, error) {
	address := c.endpoint + "/" + a.Repo + "/resolve/" + url.PathEscape(a.Revision) + (&url.URL{Path: "/" + a.File}).EscapedPath()
	return c.requestFor(ctx, method, address)
}

func (c *Client) requestFor(ctx context.Context, method, address string) (*http.Request, error) {
	r, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	r.Header.Set("User-Agent", "edgectl")
	if r.Header.Set("Accept-Encoding", "identity"); c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	return r, nil
}

func (c *Client) ask(ctx context.Context, a Address) (version, error) {
	ctx, cancel := context.WithTimeout(ctx, c.askTimeout)
	defer cancel()
	r, err := c.request(ctx, http.MethodHead, a)
	if err != nil {
		return version{}, err
	}
	response, err := (&http.Client{CheckRedirect: stopAtStorage}).Do(r)
	if err != nil {
		return version{}, unreachable(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return version{commit: response.Header.Get("X-Repo-Commit")}, refusal(response)
	}
	h := response.Header
	v := version{cmp.Or(h.Get("X-Repo-Commit"), a.Revision), strings.Trim(strings.TrimPrefix(cmp.Or(h.Get("X-Linked-Etag"), h.Get("Etag")), "W/"), `"`), -1}
	if size, err := strconv.ParseInt(h.Get("X-Linked-Size"), 10, 64); err == nil {
		v.size = size
	} else if response.StatusCode == http.StatusOK {
		v.size = response.ContentLength
	}
	if !validTag.MatchString(v.etag) || !isPlainPath(v.commit) {
		return v, errors.New("the answer has no usable ETag, so it is not from a Hugging Face hub: check HF_ENDPOINT and any proxy")
	}
	return v, nil
}

// stopAtStorage keeps the redirect to where a large file is stored, which has the file's particulars.
// It follows the others: within the hub to a renamed repository or a small file, or from a mirror to the hub.
func stopAtStorage(next *http.Request, via []*http.Request) error {
	header := next.Response.Header
	describesFile := header.Get("X-Linked-Etag") != "" || header.Get("X-Repo-Commit") != ""
	if describesFile && next.URL.Host != via[len(via)-1].URL.Host {
		return http.ErrUseLastResponse
	}
	return keepTokenHome(next, via)
}

// passing is a fault that trying again may get past.
type passing struct {
	error
	unreachable bool          // no answer came at all
	retryAfter  time.Duration // how long the hub asked to be left alone
}

func unreachable(cause error) error {
	return passing{error: fmt.Errorf("cannot reach the hub: %w; check the network, HF_ENDPOINT and HF_HUB_ETAG_TIMEOUT", cause), unreachable: true}
}

// maxRetryAfter is the span over which the hub counts requests.
const maxRetryAfter = 5 * time.Minute

// spentLimit finds the seconds until a rate limit that has run out is reset.
var spentLimit = regexp.MustCompile(`;\s*r=0\s*;\s*t=(\d+)`)

func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if reset := spentLimit.FindStringSubmatch(header.Get("Ratelimit")); text == "" && reset != nil {
		text = reset[1]
	}
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return time.Until(date)
	}
	return 0
}

var errUnauthorized = errors.New("the hub refused it (401)")

func refusal(response *http.Response) error {
	const gainAccess = "check the name, and for a private or gated model, accept its terms and set HF_TOKEN"
	switch code := response.StatusCode; {
	case code == http.StatusNotFound:
		return fmt.Errorf("%w on the hub: check the names and their letter case", ErrMissing)
	case code == http.StatusUnauthorized:
		return fmt.Errorf("%w: %s", errUnauthorized, gainAccess)
	case code == http.StatusForbidden:
		return fmt.Errorf("the hub refused it (%d): %s", code, gainAccess)
	case code == http.StatusTooManyRequests, code >= http.StatusInternalServerError:
		return passing{error: fmt.Errorf("the hub answered %d: try again later", code), retryAfter: retryAfter(response.Header)}
	default:
		return fmt.Errorf("the hub answered %d: check HF_ENDPOINT and any proxy", code)
	}
}
