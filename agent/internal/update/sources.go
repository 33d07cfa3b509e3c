package update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"edged/agent/internal/redact"
	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/ota"
)

const (
	mirrorRequests = 8
	mirrorTimeout  = 30 * time.Second
)

// pacer keeps what several sources fetch, together, under a rate.
type pacer struct {
	rate func() int64 // bytes a second; zero is no cap

	turn chan struct{} // filled by the request that goes next

	mu   sync.Mutex
	free time.Time // when the bytes charged so far will have been paid for
}

func newPacer(rate func() int64) *pacer { return &pacer{rate: rate, turn: make(chan struct{}, 1)} }

// limit charges a request what it may bring before it is sent, and puts that right afterwards.
func (p *pacer) limit(source ota.Source) ota.Source {
	return func(ctx context.Context, path string, limit int64) ([]byte, error) {
		if p.rate() == 0 {
			return source(ctx, path, limit)
		}
		guess := min(limit, protocol.MaxPiece)
		p.turn <- struct{}{}
		backoff.Sleep(ctx, p.charge(0))
		p.charge(guess)
		<-p.turn
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		data, err := source(ctx, path, limit)
		p.charge(int64(len(data)) - guess)
		return data, err
	}
}

// charge returns how long it will take to pay for everything.
func (p *pacer) charge(bytes int64) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); p.free.Before(now) {
		p.free = now
	}
	if rate := p.rate(); rate > 0 {
		p.free = p.free.Add(time.Duration(bytes * int64(time.Second) / rate))
	}
	return time.Until(p.free)
}

// mirror reads a copy of the repository from a static web server, which need not be trusted.
type mirror struct {
	address  string
	client   *http.Client
	requests chan struct{}
	complain func(error)
	stalled  atomic.Bool
}

func newMirror(address string, log *slog.Logger) *mirror {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = mirrorRequests
	var once sync.Once
	return &mirror{address: strings.TrimRight(address, "/") + "/", client: &http.Client{Transport: transport, Timeout: mirrorTimeout},
		requests: make(chan struct{}, mirrorRequests),
		complain: func(err error) {
			once.Do(func() { log.Warn("the mirror failed, so the controller makes up for it", "error", err) })
		}}
}

func (m *mirror) close() { m.client.CloseIdleConnections() }

// fetch is an ota.Source.
func (m *mirror) fetch(ctx context.Context, path string, limit int64) ([]byte, error) {
	m.requests <- struct{}{}
	defer func() { <-m.requests }()
	// Whatever waited behind requests that timed out must not wait as long again.
	if m.stalled.Load() {
		return nil, errStalled
	}
	data, err := m.get(ctx, path, limit)
	if err != nil && ctx.Err() == nil {
		m.complain(err)
		if errors.Is(err, context.DeadlineExceeded) {
			m.stalled.Store(true)
		}
	}
	return data, err
}

var errStalled = errors.New("the mirror has stopped answering")

func (m *mirror) get(ctx context.Context, path string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.address+path, nil)
	if err != nil {
		return nil, redact.HTTPError(err)
	}
	response, err := m.client.Do(request)
	if err != nil {
		return nil, redact.HTTPError(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, response.Status)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is longer than the %d bytes that it may have", path, limit)
	}
	return data, err
}
