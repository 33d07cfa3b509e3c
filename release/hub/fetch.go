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
)

// version is what the hub says of a file before it is downloaded.
type version struct {
	commit, etag string
	size         int64
}

var validTag = regexp.MustCompile(`^\w[\w-]{0,127}$`)

// Fetch returns a file's path in the cache. If the hub cannot be reached, the latest version that is there already will do.
func (c *Client) Fetch(ctx context.Context, a Address) (string, error) {
	repo := filepath.Join(c.cache, "models--"+strings.ReplaceAll(a.Repo, "/", "--"))
	var v version
	err := fmt.Errorf("%w in the cache, and HF_HUB_OFFLINE is set: unset it", ErrMissing)
	if !c.offline {
		v, err = c.ask(ctx, a)
	}
	if err != nil {
		commit, _ := os.ReadFile(filepath.Join(repo, "refs", a.Revision)) // a commit has no such file
		cached := filepath.Join(repo, "snapshots", cmp.Or(strings.TrimSpace(string(commit)), a.Revision), a.File)
		if _, absent := os.Stat(cached); absent == nil && ctx.Err() == nil && (c.offline || errors.As(err, new(passing))) {
			return cached, nil
		}
		return "", fmt.Errorf("%v: %w", a, err)
	}
	blob := filepath.Join(repo, "blobs", v.etag)
	if err := c.download(ctx, a, v, blob); err != nil {
		return "", fmt.Errorf("%v: %w", a, err)
	}
	return blob, record(repo, a, v, blob)
}

// record files a blob under its commit, and that under its branch.
func record(repo string, a Address, v version, blob string) error {
	link, ref := filepath.Join(repo, "snapshots", v.commit, a.File), filepath.Join(repo, "refs", a.Revision)
	target, err := filepath.Rel(filepath.Dir(link), blob)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o755), os.MkdirAll(filepath.Dir(ref), 0o755)); err != nil {
		return err
	}
	if old, _ := os.Readlink(link); old != target {
		_ = os.Remove(link)
		_ = os.Symlink(target, link) // without links, only offline use suffers
	}
	if v.commit == a.Revision {
		return nil
	}
	return os.WriteFile(ref, []byte(v.commit), 0o644)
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
	// A large file's particulars are in the redirect to where it is stored. One within the hub is a renamed repository, or a small file.
	response, err := (&http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != r.URL.Host || len(via) >= maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}}).Do(r)
	if err != nil {
		return version{}, passing{fmt.Errorf("cannot reach the hub: %w; check the network, HF_ENDPOINT and HF_HUB_ETAG_TIMEOUT", err)}
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return version{}, refusal(response)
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

// passing is a fault that trying again may get past.
type passing struct{ error }

func refusal(response *http.Response) error {
	switch code := response.StatusCode; {
	case code == http.StatusNotFound:
		return fmt.Errorf("%w on the hub: check the names and their letter case", ErrMissing)
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return fmt.Errorf("the hub refused it (%d): check the name, and for a private or gated model, accept its terms and set HF_TOKEN", code)
	case code == http.StatusTooManyRequests, code >= http.StatusInternalServerError:
		return passing{fmt.Errorf("the hub answered %d: try again later", code)}
	default:
		return fmt.Errorf("the hub answered %d: check HF_ENDPOINT and any proxy", code)
	}
}
