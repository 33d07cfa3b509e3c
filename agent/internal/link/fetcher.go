package link

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"edged/internal/wire"
)

const (
	firstWindow = 2
	// Half of the controller's limit, which leaves room for repeated requests.
	maxWindow = wire.MaxWindow / 2
	// The window shrinks when answers take longer than this, so that on a slow
	// link keep-alives are not queued behind a megabyte of model.
	slowAnswer   = time.Second
	leastTimeout = 2 * time.Second
	attempts     = 4 // each waits twice as long as the one before
)

// errLink marks a failure of the connection rather than of what came over it.
var errLink = errors.New("the transfer was interrupted")

// fetcher reads repository files over MQTT, piece by piece.
type fetcher struct {
	send func(context.Context, wire.Fetch) error

	mu        sync.Mutex
	lastID    uint64
	pending   map[uint64]chan wire.Piece
	window    int
	roundTrip time.Duration // smoothed
	vacancy   signal
}

func newFetcher(send func(context.Context, wire.Fetch) error) *fetcher {
	// IDs start from the clock so that a late answer to an earlier session matches nothing.
	return &fetcher{send: send, lastID: uint64(time.Now().UnixMicro()), pending: map[uint64]chan wire.Piece{}, window: firstWindow, vacancy: newSignal()}
}

// fetch is an ota.Source.
func (f *fetcher) fetch(ctx context.Context, path string, limit int64) ([]byte, error) {
	var content []byte
	for {
		piece, err := f.request(ctx, path, int64(len(content)))
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w: %w", errLink, err)
		case piece.Outcome == wire.NotFound:
			return nil, fmt.Errorf("the controller has lost %s: push the release again (%w)", path, fs.ErrNotExist)
		case piece.Outcome != wire.Found:
			return nil, fmt.Errorf("the controller cannot read %s: see its log", path)
		case piece.FileSize > uint64(limit):
			return nil, fmt.Errorf("%s is longer than the %d bytes that it may have: it was damaged or altered", path, limit)
		}
		content = append(content, piece.Data...)
		if uint64(len(content)) == piece.FileSize {
			return content, nil
		}
		if uint64(len(content)) > piece.FileSize || len(piece.Data) != wire.MaxPiece {
			return nil, fmt.Errorf("the pieces of %s do not add up to its size", path)
		}
	}
}

func (f *fetcher) request(ctx context.Context, path string, offset int64) (wire.Piece, error) {
	answer := make(chan wire.Piece, 1)
	id, timeout, admitted := f.admit(answer)
	for ; !admitted; id, timeout, admitted = f.admit(answer) {
		select {
		case <-f.vacancy:
		case <-ctx.Done():
			return wire.Piece{}, ctx.Err()
		}
	}
	start := time.Now()
	defer func() { f.release(id, time.Since(start)) }()
	for range attempts {
		if err := f.send(ctx, wire.Fetch{ID: id, Path: path, Offset: offset}); err != nil {
			return wire.Piece{}, err
		}
		select {
		case piece := <-answer:
			return piece, nil
		case <-ctx.Done():
			return wire.Piece{}, ctx.Err()
		case <-time.After(timeout):
			timeout *= 2
		}
	}
	return wire.Piece{}, errors.New("the controller stopped answering")
}

func (f *fetcher) admit(answer chan wire.Piece) (id uint64, timeout time.Duration, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.pending) >= f.window {
		return 0, 0, false
	}
	f.lastID++
	f.pending[f.lastID] = answer
	if len(f.pending) < f.window {
		f.vacancy.raise() // for the next in line
	}
	return f.lastID, min(max(leastTimeout, 3*f.roundTrip), 10*leastTimeout), true
}

func (f *fetcher) release(id uint64, took time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.pending, id)
	f.roundTrip += (took - f.roundTrip) / 4
	if took > slowAnswer {
		f.window = max(f.window/2, 1)
	} else {
		f.window = min(f.window+1, maxWindow)
	}
	f.vacancy.raise()
}

// deliver drops what is garbled, repeated or unasked for; a timeout covers each.
func (f *fetcher) deliver(payload []byte) {
	piece, err := wire.DecodePiece(payload)
	if err != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case f.pending[piece.ID] <- piece:
	default:
	}
}
