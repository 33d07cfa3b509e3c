package relay

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"edged/internal/protocol"
	"edged/internal/protocol/pki"
	"edged/ota/repository"
)

const maxPathBytes = 512

type fetch struct {
	protocol.Fetch
	device string
	quota  *quota
	// awaited reports that the fetch carried a reply for which a request was waiting.
	awaited bool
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
	if request.Reply != nil { // taken now, so that replies keep their order and the queue holds no results
		request.awaited = s.Requests.Hear(request.device, request.Path, *request.Reply)
		request.Reply = nil
	}
	select {
	case s.fetches <- request:
	default:
		<-request.quota.fetches
	}
}

func (s *session) answerFetches(ctx context.Context) {
	buffer := make([]byte, protocol.MaxPiece)
	for {
		select {
		case <-s.conn.Done():
			return
		case request := <-s.fetches:
			piece, err := s.answer(request, buffer)
			if piece.Outcome == protocol.Unreadable && request.quota.reports.Allow() {
				s.Log.Warn("did not send a file to a device", "device", request.device, "path", request.Path, "error", err)
			}
			<-request.quota.fetches
			_ = s.conn.Publish(ctx, protocol.Down(request.device, protocol.KindPiece), piece.Encode()) // the device asks again
		}
	}
}

func (r Relay) answer(request fetch, buffer []byte) (protocol.Piece, error) {
	if request.awaited {
		return protocol.Piece{ID: request.ID}, nil
	}
	if strings.HasPrefix(request.Path, protocol.RequestPrefix) {
		return readPiece(r.Requests.Files(request.device), request.Fetch, buffer)
	}
	err := r.access.Check(request.device, request.Path)
	if errors.Is(err, repository.ErrNotAssigned) {
		return protocol.Piece{ID: request.ID, Outcome: protocol.Unreadable, Data: []byte(protocol.NotAssigned)}, err
	}
	if err != nil {
		return protocol.Piece{ID: request.ID, Outcome: protocol.Unreadable}, err
	}
	if !strings.HasPrefix(request.Path, pki.RenewalPrefix) {
		return readPiece(r.Repository, request.Fetch, buffer)
	}
	certificate, err := r.Authority.Renew(request.Path, func(id string) bool { return id == request.device })
	switch {
	case err != nil:
		return protocol.Piece{ID: request.ID, Outcome: protocol.Unreadable}, err
	case certificate == nil:
		return protocol.Piece{ID: request.ID, Outcome: protocol.NotFound}, nil
	}
	return protocol.Piece{ID: request.ID, FileSize: uint64(len(certificate)), Data: certificate}, nil
}

// readPiece returns an answer even with an error.
func readPiece(files fs.FS, request protocol.Fetch, buffer []byte) (protocol.Piece, error) {
	failed := protocol.Piece{ID: request.ID, Outcome: protocol.Unreadable}
	file, err := files.Open(request.Path)
	if errors.Is(err, fs.ErrNotExist) {
		failed.Outcome = protocol.NotFound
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
	return protocol.Piece{ID: request.ID, FileSize: uint64(info.Size()), Data: buffer[:n]}, nil
}
