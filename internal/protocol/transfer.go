package protocol

import (
	"encoding/binary"
	"errors"

	"edged/internal/format"
)

// MaxPiece is the most file content that one message carries.
const MaxPiece = 63 << 10

// MaxWindow is the most Fetch requests that a device may have unanswered.
const MaxWindow = 128

// Fetch asks for one piece of a file in the release repository.
type Fetch struct {
	ID     uint64 `json:"id"`
	Path   string `json:"path"`
	Offset int64  `json:"offset,omitempty"`
	// Compressed is always set, since the first release's controller would otherwise decompress each blob.
	Compressed bool `json:"compressed,omitempty"`
	// Reply is set if Path is that of a request's ReplyName.
	Reply *Reply `json:"reply,omitempty"`
}

// Piece answers a Fetch. It is binary, since it carries model bytes.
type Piece struct {
	Outcome  Outcome
	ID       uint64
	FileSize uint64
	Data     []byte
}

// Outcome says whether a Piece holds data.
type Outcome byte

// An unknown outcome counts as Unreadable.
const (
	Found Outcome = iota
	NotFound
	Unreadable
)

// NotAssigned is the data of an Unreadable piece whose file belongs to none of the device's releases.
const NotAssigned = "not assigned"

const pieceHeader = 18

// Encode returns the piece's payload.
func (p Piece) Encode() []byte {
	out := append(make([]byte, 0, pieceHeader+len(p.Data)), version, byte(p.Outcome))
	out = binary.BigEndian.AppendUint64(out, p.ID)
	out = binary.BigEndian.AppendUint64(out, p.FileSize)
	return append(out, p.Data...)
}

// DecodePiece reads a payload. The piece's data shares its memory.
func DecodePiece(payload []byte) (Piece, error) {
	if len(payload) < pieceHeader || len(payload) > pieceHeader+MaxPiece {
		return Piece{}, errors.New("a piece has an impossible length")
	}
	if err := format.Check(int(payload[0]), version); err != nil {
		return Piece{}, err
	}
	return Piece{
		Outcome:  Outcome(payload[1]),
		ID:       binary.BigEndian.Uint64(payload[2:]),
		FileSize: binary.BigEndian.Uint64(payload[10:]),
		Data:     payload[pieceHeader:],
	}, nil
}
