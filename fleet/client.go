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
	"edged/internal/enroll"
	"edged/internal/jsonhttp"
	"edged/internal/pki"
	"edged/internal/plaintext"
)

const defaultTokenLifetime = 24 * time.Hour

// Device is one enrolled device, as it last reported.
type Device = api.Device

// Client drives a controller. Its calls wait a few seconds for one that is starting.
type Client struct {
	folder    folder.Folder
	authority [sha256.Size]byte
	http      *jsonhttp.Client
}

// NewClient reads the addresses and credentials in a fleet's folder.
func NewClient(dir string) (*Client, error) {
	f, err := folder.Open(dir)
	if err != nil {
		return nil, err
	}
	authority, err := pki.LoadCertificate(f.Path(folder.Certificate))
	if err != nil {
		return nil, err
	}
	token, err := os.ReadFile(f.Path(folder.APIToken))
	if err != nil {
		return nil, fmt.Errorf("this command needs the operator's folder: %w", err)
	}
	bearer := strings.TrimSpace(string(plaintext.UTF8(token)))
	return &Client{f, sha256.Sum256(authority.Raw), jsonhttp.New(f.HTTP.Local(), pki.ClientTLS(authority), bearer)}, nil
}

func (c *Client) call(ctx context.Context, method, path string, request, response any) error {
	delay := backoff.Delay{First: 50 * time.Millisecond, Longest: 400 * time.Millisecond}
	for start := time.Now(); ; {
		err := c.http.Call(ctx, method, path, request, response)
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

// Remove takes a device out of the fleet and disconnects it. It goes on serving what it has.
func (c *Client) Remove(ctx context.Context, name string) error {
	name, err := enroll.CleanName(name)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodDelete, "/v1/devices/"+url.PathEscape(name), nil, nil)
}
