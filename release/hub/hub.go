// Package hub fetches files from a Hugging Face hub. It honours the variables of the hub's own
// client and shares its cache, so neither downloads what the other already has.
package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const scheme = "hf://"

var (
	// ErrMissing is matched when the hub has no such file, or the cache remembers that it had none.
	ErrMissing = errors.New("no such file")
	// ErrNotCached is matched when the hub cannot be asked, and the cache knows nothing of the file.
	ErrNotCached = errors.New("it is not in the cache")
)

// Address names a file, a folder, or with neither a whole repository.
type Address struct{ Repo, Revision, File string }

// IsAddress reports whether text is meant for Parse.
func IsAddress(text string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), scheme)
}

var validName = regexp.MustCompile(`^\w[\w.-]{0,95}$`)

// Parse reads hf://owner/repo or hf://owner/repo@revision, and any /file after it.
func Parse(text string) (Address, error) {
	wrong := fmt.Errorf("%.200q is not an address on the hub: write hf://OWNER/REPO, hf://OWNER/REPO/FILE or hf://OWNER/REPO@REVISION/FILE", text)
	if !IsAddress(text) {
		return Address{}, wrong
	}
	parts := strings.SplitN(strings.TrimSuffix(strings.TrimSpace(text)[len(scheme):], "/"), "/", 3)
	if len(parts) < 2 {
		return Address{}, wrong
	}
	file := strings.Join(parts[2:], "")
	repo, written, _ := strings.Cut(parts[1], "@")
	revision, err := url.PathUnescape(cmp.Or(written, "main"))
	if err != nil || !validName.MatchString(parts[0]) || !validName.MatchString(repo) || !isPlainPath(revision) ||
		len(parts) == 3 && (!isPlainPath(file) || file != strings.TrimSpace(file)) {
		return Address{}, wrong
	}
	return Address{parts[0] + "/" + repo, revision, file}, nil
}

func isPlainPath(path string) bool {
	return filepath.IsLocal(path) && filepath.Clean(path) == path && path != "." && !strings.ContainsFunc(path, func(r rune) bool { return r < ' ' })
}

func (a Address) String() string {
	text := scheme + a.Repo
	if a.Revision != "main" {
		text += "@" + url.PathEscape(a.Revision)
	}
	if a.File != "" {
		text += "/" + a.File
	}
	return text
}

// Client is the hub as the environment describes it. It fetches one file at a time.
type Client struct {
	// Progress, if set, hears of each download as it goes. The total is negative if the hub does not say.
	Progress func(file string, done, total int64)

	endpoint, token, cache   string
	tokenFile                string
	triedRenewal             bool
	spill                    string             // a temporary folder for what the cache could not take
	answered                 map[Address]answer // so that nothing is asked twice
	cutOff                   error              // why the hub is not asked, if it is not
	askTimeout, stallTimeout time.Duration
	pause                    time.Duration // before the first retry
}

// FromEnvironment reads the HF_ variables.
func FromEnvironment() (*Client, error) {
	user, _ := os.UserHomeDir() // without one the paths are relative, which still works
	folder := func(name, fallback string) string {
		if rest, ok := strings.CutPrefix(setting(name), "~/"); ok {
			return filepath.Join(user, rest)
		}
		return cmp.Or(setting(name), fallback)
	}
	home := folder("HF_HOME", filepath.Join(folder("XDG_CACHE_HOME", filepath.Join(user, ".cache")), "huggingface"))
	c := &Client{
		endpoint:  strings.TrimRight(cmp.Or(setting("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		cache:     folder("HF_HUB_CACHE", folder("HUGGINGFACE_HUB_CACHE", filepath.Join(home, "hub"))),
		pause:     time.Second,
		answered:  map[Address]answer{},
		tokenFile: folder("HF_TOKEN_PATH", filepath.Join(home, "token")),
	}
	if u, err := url.Parse(c.endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("HF_ENDPOINT is not a web address: set it to one that starts with https://, or unset it")
	}
	if IsSet("HF_HUB_OFFLINE") {
		c.cutOff = errors.New("HF_HUB_OFFLINE is set: unset it")
	}
	if !IsSet("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		stored, _ := os.ReadFile(c.tokenFile) // most people have none
		c.token = cmp.Or(setting("HF_TOKEN"), setting("HUGGING_FACE_HUB_TOKEN"), strings.TrimSpace(string(stored)))
		if profile := setting("HF_PROFILE"); profile != "" {
			c.token = readLogins(c.loginsFile())["oauth-"+profile]["hf_token"]
		}
	}
	var errAsk, errStall error
	c.askTimeout, errAsk = seconds("HF_HUB_ETAG_TIMEOUT")
	c.stallTimeout, errStall = seconds("HF_HUB_DOWNLOAD_TIMEOUT")
	return c, errors.Join(errAsk, errStall)
}

// Close removes what was downloaded beside a cache that cannot be written.
func (c *Client) Close() {
	if c.spill != "" {
		_ = os.RemoveAll(c.spill) // it is in the temporary folder
	}
}

func setting(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// IsSet reads one of the hub's switches.
func IsSet(name string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(setting(name)))
}

func seconds(name string) (time.Duration, error) {
	count, err := strconv.ParseFloat(cmp.Or(setting(name), "10"), 64)
	if err != nil || !(count > 0) {
		return 0, fmt.Errorf("%s is %.40q: set it to a number of seconds", name, setting(name))
	}
	const longest = 1e9 // a huge number is how people say "never"
	return time.Duration(min(count, longest) * float64(time.Second)), nil
}
