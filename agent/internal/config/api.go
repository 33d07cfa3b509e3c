package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strings"

	"edged/internal/tomlfile"
)

// API is the [api] table.
type API struct {
	Listen    string // a loopback address, or empty for the socket alone
	TokenFile string // empty means the one in the state folder
}

func readAPI(t *tomlfile.Table) API {
	a := API{TokenFile: t.String("token_file", "")}
	if a.TokenFile != "" && !filepath.IsAbs(a.TokenFile) {
		t.Refuse("token_file", "must name a file: give its whole path, starting with /")
	}
	if listen := t.Value("listen"); listen != nil {
		var err error
		if a.Listen, err = Loopback(fmt.Sprint(listen)); err != nil {
			t.Refuse("listen", "%w", err)
		}
	}
	return a
}

// Loopback turns "8000", ":8000" or "localhost:8000" into an address, and refuses any that other machines could reach.
func Loopback(written string) (string, error) {
	text := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(written)), "http://"), "/")
	if text == "" {
		return "", nil
	}
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	if host, port, err := net.SplitHostPort(text); err == nil && (host == "" || host == "localhost") {
		text = "127.0.0.1:" + port
	}
	address, err := netip.ParseAddrPort(text)
	if err != nil {
		return "", errors.New(`must be an address and a port, such as "127.0.0.1:8000"`)
	}
	if !address.Addr().IsLoopback() {
		return "", fmt.Errorf("is %.80q, which other machines could reach without encryption: use 127.0.0.1 or [::1], behind a TLS proxy if need be", address)
	}
	return address.String(), nil
}
