package fleet

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/folder"
	"edged/internal/backoff"
	"edged/internal/plaintext"
	"edged/internal/protocol/enroll"
	"edged/internal/protocol/jsonhttp"
	"edged/internal/protocol/pki"
)

const defaultTokenLifetime = 24 * time.Hour

// Device is one enrolled device, as it last reported.
type Device = api.Device

// Client drives a controller. Its calls wait a few seconds for one that is starting.
type Client struct {
	folder    folder.Folder
	authority [sha256.Size]byte
	http      *jsonhttp.Client
	others    []*jsonhttp.Client // where there are several controllers
}

// NewClient reads the addresses and credentials in a fleet's folder.
// The environment variable EDGECTL_TOKEN, if set, takes the place of the operator's API token.
func NewClient(dir string) (*Client, error) {
	f, err := folder.Open(dir)
	if err != nil {
		return nil, err
	}
	authority, err := pki.LoadCertificate(f.Path(folder.Certificate))
	if err != nil {
		return nil, err
	}
	token := []byte(os.Getenv("EDGECTL_TOKEN"))
	if len(token) == 0 {
		if token, err = os.ReadFile(f.Path(folder.APIToken)); err != nil {
			return nil, fmt.Errorf("this command needs the operator's folder, or a token in EDGECTL_TOKEN: %w", err)
		}
	}
	dial := func(address string) *jsonhttp.Client {
		return jsonhttp.New(address, pki.ClientTLS(authority), strings.TrimSpace(string(plaintext.UTF8(token))))
	}
	c := &Client{folder: f, authority: sha256.Sum256(authority.Raw), http: dial(f.HTTP.Local())}
	for _, address := range f.Controllers {
		c.others = append(c.others, dial(address))
	}
	return c, nil
}

func (c *Client) call(ctx context.Context, method, path string, request, response any) error {
	delay := backoff.Delay{First: 50 * time.Millisecond, Longest: 400 * time.Millisecond}
	for start := time.Now(); ; {
		err := c.http.Call(ctx, method, path, request, response)
		for _, other := range c.others {
			if jsonhttp.Unreachable(err) {
				err = other.Call(ctx, method, path, request, response)
			}
		}
		if _, foreign := errors.AsType[*tls.CertificateVerificationError](err); foreign {
			return fmt.Errorf("what answers at %s is not the controller of %s: stop it, or change the port in %s", c.folder.HTTP.Local(), c.folder.Dir, folder.Settings)
		}
		if !jsonhttp.Unreachable(err) {
			return err
		}
		if time.Since(start) > jsonhttp.Patience {
			return fmt.Errorf("no controller answers: start it with 'edgectl serve --dir %s' (%w)", c.folder.Dir, err)
		}
		if !delay.Sleep(ctx) {
			return ctx.Err()
		}
	}
}

// ask is call for routes whose bad requests are the caller's wrong arguments.
func ask[T any](ctx context.Context, c *Client, method, path string, request any) (response T, err error) {
	err = c.call(ctx, method, path, request, &response)
	if refusal, refused := errors.AsType[*jsonhttp.Refusal](err); refused && refusal.Status == http.StatusBadRequest {
		err = invalid{err}
	}
	return response, err
}

// Token returns an enrolment token for so many devices. A lifetime of zero means a day.
func (c *Client) Token(ctx context.Context, uses int, lifetime time.Duration) (string, error) {
	if lifetime == 0 {
		lifetime = defaultTokenLifetime
	}
	request := api.TokenRequest{Uses: uses, LifetimeSeconds: int64(lifetime / time.Second)}
	if err := request.Check(); err != nil {
		return "", invalid{err}
	}
	// The pin comes from the operator's copy, so a stolen controller cannot give new devices its own root.
	root, err := os.ReadFile(c.folder.Path(folder.OperatorRoot))
	if err != nil {
		return "", err
	}
	var response api.TokenResponse
	if err := c.call(ctx, http.MethodPost, "/v1/tokens", request, &response); err != nil {
		return "", err
	}
	token := enroll.Token{Authority: c.authority, Root: sha256.Sum256(root), Addresses: response.Addresses}
	copy(token.Secret[:], response.Secret)
	return token.String(), nil
}

// Devices lists the fleet by name.
func (c *Client) Devices(ctx context.Context) (devices []Device, err error) {
	err = c.call(ctx, http.MethodGet, "/v1/devices", nil, &devices)
	return devices, err
}

// DevicesWhere lists the devices that a selector matches, such as "site=north,board=*jetson*".
func (c *Client) DevicesWhere(ctx context.Context, where string) ([]Device, error) {
	return ask[[]Device](ctx, c, http.MethodGet, "/v1/devices?where="+url.QueryEscape(where), nil)
}

// Label changes the labels of the named device, or else of those that a selector matches, and returns how many it picked.
// An empty value removes a label.
func (c *Client) Label(ctx context.Context, name, where string, labels map[string]string) (int, error) {
	changed, err := ask[api.Changed](ctx, c, http.MethodPost, "/v1/labels", api.Labels{Device: name, Where: where, Labels: labels})
	return changed.Devices, err
}

// Removal says what Remove did.
type Removal = api.Removal

// Remove takes a device out of the fleet and disconnects it. It goes on serving what it has.
// Unless keepTokens is set, the enrolment tokens that it has used admit no more devices.
func (c *Client) Remove(ctx context.Context, name string, keepTokens bool) (Removal, error) {
	name, err := enroll.CleanName(name)
	if err != nil {
		return Removal{}, err
	}
	var removal Removal
	err = c.call(ctx, http.MethodDelete, fmt.Sprintf("/v1/devices/%s?keep_tokens=%t", url.PathEscape(name), keepTokens), nil, &removal)
	return removal, err
}
