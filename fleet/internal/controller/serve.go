// Package controller wires the controller's parts together and runs them.
package controller

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"edged/fleet/internal/folder"
	"edged/fleet/internal/web"
	"edged/internal/plaintext"
	"edged/internal/protocol/pki"
)

const (
	headerTimeout   = 15 * time.Second
	requestTimeout  = 5 * time.Minute
	shutdownTimeout = 3 * time.Second
	maxHeaderBytes  = 16 << 10
	maxSecretBytes  = 4 << 10
)

// controller is what lasts for as long as Serve runs, whether or not it leads.
type controller struct {
	web.Server
	certificate tls.Certificate
	front       *web.Front
}

// Serve runs the controller of the fleet in dir until ctx ends. log may be nil.
func Serve(ctx context.Context, dir string, log *slog.Logger) error {
	f, authority, err := folder.OpenWithAuthority(dir)
	if err != nil {
		return err
	}
	lock, err := f.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	_ = os.RemoveAll(f.Path(folder.Attachments)) // that a crash has left; a folder that cannot be written fails its request
	// Binding first lets early clients queue instead of failing.
	listener, err := f.HTTP.Bind()
	if err != nil {
		return err
	}
	defer listener.Close()

	c := controller{Server: web.Server{Folder: f, Authority: authority, Log: cmp.Or(log, slog.New(slog.DiscardHandler))}}
	https, err := c.loadSecrets()
	if err != nil {
		return err
	}
	if c.DB, err = f.OpenDatabase(context.WithoutCancel(ctx)); err != nil { // a stop during the start is a clean stop too
		return err
	}
	defer c.DB.Close()
	c.front = web.NewFront(&c.Server, pki.ClientTLS(authority.Certificate))
	stopAdmitting, err := c.admitToCluster(ctx)
	if err != nil {
		return err
	}
	defer stopAdmitting()

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return c.answer(ctx, web.Listen(listener, https, headerTimeout)) })
	parts.Go(func() error {
		if c.DB.Shared() {
			return c.takeTurns(ctx)
		}
		return c.lead(ctx, func(context.Context) error { return nil })
	})
	return parts.Wait()
}

// loadSecrets returns the HTTPS configuration. Devices and edgectl ask for pki.ServerName, and so never see a public certificate.
func (c *controller) loadSecrets() (_ *tls.Config, err error) {
	f := c.Folder
	for i, hook := range f.Webhooks {
		if hook.SecretFile == "" {
			continue
		}
		secret, err := plaintext.ReadFile(hook.SecretFile, maxSecretBytes)
		if f.Webhooks[i].Secret = []byte(strings.TrimSpace(string(plaintext.UTF8(secret)))); err != nil || len(f.Webhooks[i].Secret) == 0 {
			return nil, errors.Join(fmt.Errorf("a webhook's secret_file, %s, must hold its secret", hook.SecretFile), err)
		}
	}
	hosts := slices.Concat(f.Hosts(f.MQTT), f.Hosts(f.HTTP), []string{"localhost", "127.0.0.1"})
	for _, address := range f.Controllers {
		host, _, _ := net.SplitHostPort(address) // the settings were checked
		hosts = append(hosts, host)
	}
	slices.Sort(hosts)
	if c.certificate, err = c.Authority.IssueController(slices.Compact(hosts)); err != nil {
		return nil, err
	}
	// It is read for each connection, so that a renewed certificate needs no restart.
	choose := func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if f.PublicCertificate == "" || hello.ServerName == pki.ServerName {
			return &c.certificate, nil
		}
		public, err := tls.LoadX509KeyPair(f.PublicCertificate, f.PublicKey)
		return &public, err
	}
	if _, err := choose(&tls.ClientHelloInfo{}); err != nil {
		return nil, fmt.Errorf("the certificate and key under [https] in %s must be a pair of PEM files: %w", folder.Settings, err)
	}
	return &tls.Config{GetCertificate: choose, MinVersion: tls.VersionTLS12}, nil
}

func (c *controller) answer(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           web.RequireTLS(c.front),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: headerTimeout,
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends what is left
	return nil
}
