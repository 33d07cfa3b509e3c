package agent

import (
	"cmp"
	"log/slog"
	"path/filepath"

	"edged/agent/internal/api"
	"edged/agent/internal/config"
)

const tokenFile = "api-token"

// port keeps the optional TCP listener in step with the settings. It is for one goroutine.
type port struct {
	server   *api.Server
	flag     string // --listen, which outranks the file
	stateDir string
	log      *slog.Logger

	address string
	open    *api.Port
}

// configure leaves everything as it was if it fails.
func (p *port) configure(settings config.API) error {
	address := cmp.Or(p.flag, settings.Listen)
	if address == "" {
		p.close()
		return nil
	}
	file := cmp.Or(settings.TokenFile, filepath.Join(p.stateDir, tokenFile))
	token, err := api.LoadToken(file)
	if err != nil {
		return err
	}
	if address == p.address {
		p.open.SetToken(token)
		return nil
	}
	next, err := api.ListenPort(address, token)
	if err != nil {
		return err
	}
	p.close()
	p.address, p.open = address, next
	p.log.Info("listening", "address", next.Addr().String(), "token_file", file)
	go func() { _ = p.server.Serve(next) }() // it ends only when closed
	return nil
}

func (p *port) close() {
	if p.open != nil {
		p.open.Revoke()
	}
	p.address, p.open = "", nil
}
