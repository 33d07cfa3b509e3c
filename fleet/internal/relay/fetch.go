package relay

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"edged/internal/pki"
	"edged/internal/wire"
	"edged/ota"
)

const maxPathBytes = 512

type fetch struct {
	wire.Fetch
	device string
	quota  *quota
}

func (s *session) enqueue(request fetch) {
	if len(request.Path) > maxPathBytes {
		return
	}
	select {
	case request.quota.fetches <- struct{}{}:
	default:
		return
	}
	select {
	case s.fetches <- request:
	default:
		<-request.quota.fetches
	}
}

func (s *session) answerFetches(ctx context.Context) {
	buffer := make([]byte, wire.MaxPiece)
	for {
		select {
		case <-s.conn.Done():
			return
		case request := <-s.fetches:
			piece, err := s.answer(request, buffer)
			if piece.Outcome == wire.Unreadable && request.quota.reports.Allow() {
				s.Log.Warn("did not send a file to a device", "device", request.device, "path", request.Path, "error", err)
			}
			<-request.quota.fetches
			_ = s.conn.Publish(ctx, wire.Down(request.device, wire.KindPiece), piece.Encode()) // the device asks again
		}
	}
}

func (r Relay) answer(request fetch, buffer []byte) (wire.Piece, error) {
	err := r.access.Check(request.device, request.Path)
	if errors.Is(err, ota.ErrNotAssigned) {
		return wire.Piece{ID: request.ID, Outcome: wire.Unreadable, Data: []byte(wire.NotAssigned)}, err
	}
	if err != nil {
		return wire.Piece{ID: request.ID, Outcome: wire.Unreadable}, err
	}
	if !strings.HasPrefix(request.Path, pki.RenewalPrefix) {
		if request.Compressed {
			return readPiece(r.Repository.Compressed(), request.Fetch, buffer)
		}
		return readPiece(r.Repository, request.Fetch, buffer)
	}
	certificate, err := r.Authority.Renew(request.Path, func(id string) bool { return id == request.device })
	switch {
	case err != nil:
		return wire.Piece{ID: request.ID, Outcome: wire.Unreadable}, err
	case certificate == nil:
		return wire.Piece{ID: request.ID, Outcome: wire.NotFound}, nil
	}
	return wire.Piece{ID: request.ID, FileSize: uint64(len(certificate)), Data: certificate}, nil
}

// readPiece returns an answer even with an error.
func readPiece(files fs.FS, request wire.Fetch, buffer []byte) (wire.Piece, error) {
	failed := wire.Piece{ID: request.ID, Outcome: wire.Unreadable}
	file, err := files.Open(request.Path)
	if errors.Is(err, fs.ErrNotExist) {
		failed.Outcome = wire.NotFound
	}
	if err != nil {
		return failed, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return failed, err
	}
	content, ok := file.(io.ReaderAt)
	if !ok {
		return failed, fs.ErrInvalid
	}
	n, err := content.ReadAt(buffer, request.Offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return failed, err
	}
	return wire.Piece{ID: request.ID, FileSize: uint64(info.Size()), Data: buffer[:n]}, nil
}
