package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/backup"
	"edged/fleet/internal/broker"
	"edged/fleet/internal/folder"
)

// Holder is a person or program with an API token.
type Holder = api.Holder

// AuditEntry is a line of the audit log.
type AuditEntry = api.Entry

// Grant returns a new API token. The role is "viewer" or "operator".
func (c *Client) Grant(ctx context.Context, name, role string) (string, error) {
	secret, err := ask[api.Secret](ctx, c, http.MethodPost, "/v1/access", api.Holder{Name: name, Role: role})
	return secret.Token, err
}

// Revoke ends a holder's API token, and signs its browsers out.
func (c *Client) Revoke(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, "/v1/access/"+url.PathEscape(name), nil, nil)
}

// Holders lists who has an API token.
func (c *Client) Holders(ctx context.Context) ([]Holder, error) {
	return ask[[]Holder](ctx, c, http.MethodGet, "/v1/access", nil)
}

// Audit returns the latest entries of the audit log that contain search, newest first.
func (c *Client) Audit(ctx context.Context, search string, limit int) ([]AuditEntry, error) {
	return ask[[]AuditEntry](ctx, c, http.MethodGet, fmt.Sprintf("/v1/audit?limit=%d&search=%s", limit, url.QueryEscape(search)), nil)
}

// DashboardLink returns a URL that signs one browser in, within ten minutes.
func (c *Client) DashboardLink(ctx context.Context) (string, error) {
	ticket, err := ask[api.Secret](ctx, c, http.MethodPost, "/v1/tickets", nil)
	link := url.URL{Scheme: "https", Host: c.folder.HTTP.Local(), Path: "/sign-in", Fragment: ticket.Token}
	if host, _, _ := net.SplitHostPort(link.Host); net.ParseIP(host).IsLoopback() {
		link.Scheme = "http"
	}
	return link.String(), err
}

// BackupContents says what became of the signing keys in a backup.
type BackupContents = backup.Contents

// RestoreOptions adjusts a restore.
type RestoreOptions = backup.RestoreOptions

// Backup writes the fleet in dir to one file, with its signing keys sealed by the passphrase. The controller may be running.
func Backup(ctx context.Context, dir, file string, passphrase backup.Passphrase) (BackupContents, error) {
	f, err := folder.Open(dir)
	if err != nil {
		return BackupContents{}, err
	}
	return backup.Write(ctx, f, file, passphrase)
}

// Restore makes a fleet's folder from what Backup wrote. It never replaces one.
func Restore(ctx context.Context, dir, file string, options RestoreOptions) (backup.Report, error) {
	return backup.Restore(ctx, file, dir, options)
}

// WriteBrokerConfig writes a folder under out for each external broker in the fleet's settings, and returns their configuration files.
func WriteBrokerConfig(dir, out string) ([]string, error) {
	f, authority, err := folder.OpenWithAuthority(dir)
	if err != nil {
		return nil, err
	}
	if len(f.Brokers) == 0 {
		return nil, fmt.Errorf("%s names no external broker: add a [[broker]] table with mqtt = \"HOST:PORT\" for Mosquitto, or one for each NATS node that also has nats and route", f.Path(folder.Settings))
	}
	return broker.WriteConfig(out, f.Brokers, authority)
}

// WriteObserver writes credentials to out with which an MQTT client may read what devices publish. It returns a broker's address.
func WriteObserver(dir, out string, lifetime time.Duration) (address string, err error) {
	if lifetime < time.Second || lifetime > 366*24*time.Hour {
		return "", invalid{errors.New("an observer's certificate lasts from a second to a year, since it cannot be revoked")}
	}
	f, authority, err := folder.OpenWithAuthority(dir)
	if err != nil {
		return "", err
	}
	return f.Addresses(f.MQTT)[0], broker.WriteObserver(out, authority, lifetime)
}
