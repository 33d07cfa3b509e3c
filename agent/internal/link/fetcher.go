package link

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"edged/agent/internal/update"
	"edged/internal/protocol"
)

// A transfer is given up, to be resumed later, after this long without a piece, or after so many tries for one.
const (
	maxSilence = 45 * time.Second
	attempts   = 10
)

// fetcher reads repository files over MQTT, piece by piece.
type fetcher struct {
	send func(context.Context, protocol.Fetch) error

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]question
	open    int // requests, however often each has been sent
	window  window
	heard   time.Time
	vacancy signal
}

// question is one sending of a request. Each has its own ID, so that an answer says how long it took.
type question struct {
	sent   time.Time
	answer chan protocol.Piece
}

func newFetcher(send func(context.Context, protocol.Fetch) error) *fetcher {
	// IDs start from the clock so that a late answer to an earlier session matches nothing.
	return &fetcher{send: send, lastID: uint64(time.Now().UnixMicro()), pending: map[uint64]question{}, window: newWindow(), vacancy: newSignal()}
}

// fetch is an ota.Source.
func (f *fetcher) fetch(ctx context.Context, path string, limit int64) ([]byte, error) {
	var content []byte
	for {
		piece, err := f.request(ctx, protocol.Fetch{Path: path, Offset: int64(len(content)), Compressed: true})
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w: %w", update.ErrLink, err)
		case piece.Outcome == protocol.NotFound:
			return nil, fmt.Errorf("the controller has lost %s: push the release again (%w)", path, fs.ErrNotExist)
		case piece.Outcome == protocol.Unreadable && string(piece.Data) == protocol.NotAssigned:
			return nil, fmt.Errorf("the controller withholds %s, since it has no record of that release being for this device: push or bundle it for this device", path)
		case piece.Outcome != protocol.Found:
			return nil, fmt.Errorf("the controller cannot read %s: see its log", path)
		case piece.FileSize > uint64(limit):
			return nil, fmt.Errorf("%s is longer than the %d bytes that it may have: it was damaged or altered", path, limit)
		case content == nil && uint64(len(piece.Data)) == piece.FileSize:
			return piece.Data, nil
		}
		content = append(content, piece.Data...)
		if uint64(len(content)) == piece.FileSize {
			return content, nil
		}
		if uint64(len(content)) > piece.FileSize || len(piece.Data) != protocol.MaxPiece {
			return nil, fmt.Errorf("the pieces of %s do not add up to its size", path)
		}
	}
}

func (f *fetcher) request(ctx context.Context, message protocol.Fetch) (protocol.Piece, error) {
	for !f.admit() {
		select {
		case <-f.vacancy:
		case <-ctx.Done():
			return protocol.Piece{}, ctx.Err()
		}
	}
	var ids []uint64
	defer func() { f.release(ids) }()
	answer, start := make(chan protocol.Piece, 1), time.Now()
	for range attempts {
		id, timeout := f.ask(answer)
		ids = append(ids, id)
		message.ID = id
		if err := f.send(ctx, message); err != nil {
			return protocol.Piece{}, err
		}
		select {
		case piece := <-answer:
			return piece, nil
		case <-ctx.Done():
			return protocol.Piece{}, ctx.Err()
		case <-time.After(timeout):
		}
		if silence := f.timedOut(timeout); min(silence, time.Since(start)) > maxSilence {
			break
		}
	}
	return protocol.Piece{}, errors.New("the controller stopped answering")
}

func (f *fetcher) admit() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open >= f.window.size() {
		return false
	}
	if f.open++; f.open < f.window.size() {
		f.vacancy.raise() // for the next in line
	}
	return true
}

func (f *fetcher) ask(answer chan protocol.Piece) (id uint64, timeout time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastID++
	f.pending[f.lastID] = question{time.Now(), answer}
	return f.lastID, f.window.timeout
}

// timedOut returns how long the link has been silent. One lost message among others that arrive is no reason to slow down.
func (f *fetcher) timedOut(timeout time.Duration) (silence time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if silence = time.Since(f.heard); silence >= timeout {
		f.window.stalled(timeout)
	}
	return silence
}

func (f *fetcher) release(ids []uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range ids {
		delete(f.pending, id)
	}
	f.open--
	f.vacancy.raise()
}

// deliver drops what is garbled, repeated or unasked for; a timeout covers each.
func (f *fetcher) deliver(payload []byte) {
	piece, err := protocol.DecodePiece(payload)
	if err != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	q := f.pending[piece.ID]
	select {
	case q.answer <- piece:
		f.heard = time.Now()
		f.window.answered(f.heard.Sub(q.sent), f.open)
	default:
	}
}
