package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"edged/internal/disk"
	"edged/internal/durable"
)

// loginClient is the public OAuth client to which `hf auth login` has its tokens issued.
const loginClient = "26be6b09-91c5-47da-9861-d2d2bb7a7e36"

// logins is the hub client's stored_tokens file: the fields of each token, by its name.
type logins map[string]map[string]string

// parseLogins reads the INI that Python writes. It returns nil for anything else, which must then not be rewritten.
func parseLogins(text string) logins {
	all := logins{}
	var fields map[string]string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		key, value, isField := strings.Cut(line, " = ")
		switch {
		case line == "":
		case line[0] == '[' && line[len(line)-1] == ']':
			fields = map[string]string{}
			all[line[1:len(line)-1]] = fields
		case isField && fields != nil && key == strings.TrimSpace(key) && !strings.HasPrefix(key, "["):
			fields[key] = value
		default:
			return nil
		}
	}
	return all
}

func (l logins) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(l)) {
		text.WriteString("[" + name + "]\n")
		for _, key := range slices.Sorted(maps.Keys(l[name])) {
			text.WriteString(key + " = " + l[name][key] + "\n")
		}
		text.WriteString("\n")
	}
	return text.String()
}

func (c *Client) loginsFile() string {
	return filepath.Join(filepath.Dir(c.tokenFile), "stored_tokens")
}

func readLogins(path string) logins {
	text, _ := os.ReadFile(path) // most people have none
	return parseLogins(string(text))
}

// renewToken reports whether it has replaced a browser login's token, which lasts only for weeks. It tries once.
// The hub may retire the refresh token as it is used, so the new ones are stored for the hub's own client, under its lock.
func (c *Client) renewToken(ctx context.Context) bool {
	if c.triedRenewal {
		return false
	}
	c.triedRenewal = true
	path := c.loginsFile()
	var name string
	for each, fields := range readLogins(path) {
		if fields["hf_token"] == c.token && fields["refresh_token"] != "" {
			name = each
		}
	}
	if name == "" {
		return false
	}
	lock, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return false
	}
	defer lock.Close()
	if disk.Lock(lock) != nil {
		return false
	}
	all := readLogins(path)
	fields := all[name]
	if fields["hf_token"] == c.token { // or else another program has just renewed it
		// Writing first shows that the new tokens could be kept.
		if durable.WriteFile(path, []byte(all.String()), 0o600) != nil || c.refresh(ctx, fields) != nil {
			return false
		}
		_ = durable.WriteFile(path, []byte(all.String()), 0o600) // the token serves this run even so
		if active, _ := os.ReadFile(c.tokenFile); strings.TrimSpace(string(active)) == c.token {
			_ = durable.WriteFile(c.tokenFile, []byte(fields["hf_token"]), 0o600)
		}
	}
	c.token = cmp.Or(fields["hf_token"], c.token)
	return true
}

// refresh updates a login's fields.
func (c *Client) refresh(ctx context.Context, fields map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, c.stallTimeout)
	defer cancel()
	form := url.Values{
		"grant_type": {"refresh_token"}, "refresh_token": {fields["refresh_token"]},
		"client_id": {cmp.Or(setting("HF_DEVICE_CODE_OAUTH_CLIENT_ID"), loginClient)},
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint+"/oauth/token", strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	stayHome := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := (&http.Client{CheckRedirect: stayHome}).Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var granted struct {
		Access   string `json:"access_token"`
		Refresh  string `json:"refresh_token"`
		Lifetime int64  `json:"expires_in"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&granted)
	if err != nil || granted.Access == "" || strings.ContainsAny(granted.Access+granted.Refresh, "\r\n") {
		return errors.New("the hub granted no token")
	}
	fields["hf_token"] = granted.Access
	fields["refresh_token"] = cmp.Or(granted.Refresh, fields["refresh_token"])
	delete(fields, "expires_at")
	if granted.Lifetime > 0 {
		fields["expires_at"] = strconv.FormatInt(time.Now().Unix()+granted.Lifetime, 10)
	}
	return nil
}

// tokenHasExpired goes by what the login recorded, since the hub may hide a private repository rather than refuse the token.
func (c *Client) tokenHasExpired() bool {
	for _, fields := range readLogins(c.loginsFile()) {
		expiry, err := strconv.ParseInt(fields["expires_at"], 10, 64)
		if err == nil && fields["hf_token"] == c.token && time.Now().Unix() >= expiry {
			return true
		}
	}
	return false
}
