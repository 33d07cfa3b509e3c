package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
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

// Fetch returns a file's path in the cache. If the hub cannot be reached, the latest version that is there already will do.
func (c *Client) Fetch(ctx context.Context, a Address) (string, error) {
	path, err := c.fetch(ctx, a)
	if err != nil {
		return "", fmt.Errorf("%v: %w", a, err)
	}
	return path, nil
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
	v, err := c.askPatiently(ctx, a, known)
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
		if err := c.download(ctx, a, v, path); err != nil {
			return "", err
		}
		repo.link(a, v)
	}
	repo.recordCommit(a, v.commit)
	return path, nil
}

// askPatiently tries again after a passing fault, and gives up sooner on a hub that is out of reach if the cache can answer.
func (c *Client) askPatiently(ctx context.Context, a Address, cached bool) (version, error) {
	for failures := 0; ; failures++ {
		v, err := c.ask(ctx, a)
		if errors.Is(err, errUnauthorized) && c.token != "" {
			v, err = c.askWithoutToken(ctx, a)
		}
		var fault passing
		if !errors.As(err, &fault) || failures+1 == maxFailures || cached && fault.unreachable && failures > 0 {
			return v, err
		}
		if err := c.wait(ctx, fault, failures); err != nil {
			return v, err
		}
	}
}

// askWithoutToken is for a token that has expired, which the hub refuses even for public files.
func (c *Client) askWithoutToken(ctx context.Context, a Address) (version, error) {
	token := c.token
	c.token = ""
	v, err := c.ask(ctx, a)
	if errors.Is(err, errUnauthorized) {
		c.token = token
		return v, errors.New("the hub refused it with your token and without (401): check the name, " +
			"and if the token has expired, renew it with hf auth login or set HF_TOKEN")
	}
	return v, err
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
		err = fmt.Errorf("cannot reach the hub: %w; check the network, HF_ENDPOINT and HF_HUB_ETAG_TIMEOUT", err)
		return version{}, passing{error: err, unreachable: true}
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

// maxRetryAfter is the span over which the hub counts requests.
const maxRetryAfter = 5 * time.Minute

func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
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
