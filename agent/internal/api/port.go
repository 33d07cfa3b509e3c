package api

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"

	"edged/internal/durable"
	"edged/internal/plaintext"
)

const minTokenBytes, maxTokenBytes = 16, 1024

// Port is a TCP listener whose callers need a token, and are never administrators.
type Port struct {
	*net.TCPListener
	token atomic.Pointer[string] // nil once revoked
}

// ListenPort listens on address, which the caller has checked to be loopback.
func ListenPort(address, token string) (*Port, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another port for api.listen or --listen", err)
	}
	p := &Port{TCPListener: listener.(*net.TCPListener)}
	p.SetToken(token)
	return p, nil
}

// SetToken replaces the token, for open connections too.
func (p *Port) SetToken(token string) { p.token.Store(&token) }

// Revoke closes the port, and refuses further requests on the connections that it accepted.
func (p *Port) Revoke() {
	p.token.Store(nil)
	_ = p.Close() // it may be closed already
}

func (p *Port) accepts(authorization string) bool {
	scheme, given, _ := strings.Cut(authorization, " ")
	token := p.token.Load()
	return token != nil && strings.EqualFold(scheme, "Bearer") &&
		subtle.ConstantTimeCompare([]byte(strings.TrimSpace(given)), []byte(*token)) == 1
}

// LoadToken reads the token in a file, first making one up if there is no such file.
func LoadToken(path string) (string, error) {
	text, err := plaintext.ReadFile(path, maxTokenBytes)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(rand.Text() + "\n")
		if err = durable.MkdirAll(filepath.Dir(path), 0o750); err == nil {
			err = durable.WriteFile(path, text, 0o600)
		}
	}
	if err != nil {
		return "", fmt.Errorf("the API's token: %w: set api.token_file to a file that edged can read", err)
	}
	token := strings.TrimSpace(string(plaintext.Normalize(text)))
	if len(token) < minTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold one token of at least %d ASCII characters without spaces: fix it, or delete it to get a new one", path, minTokenBytes)
	}
	return token, nil
}
