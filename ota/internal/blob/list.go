package blob

import (
	"encoding/binary"
	"errors"
	"io"
	"iter"

	"github.com/restic/chunker"

	"edged/internal/format"
	"edged/internal/wire"
)

// These decide where files are cut, and so every release's digest. They must not change.
const (
	polynomial  = chunker.Pol(0x3DA3358B4DC173)
	minChunk    = 16 << 10
	maxChunk    = wire.MaxPiece - 1<<10 // one message each, with room for an encoding's framing
	averageBits = 14
)

const (
	listVersion = 1
	entryBytes  = len(Hash{}) + 4
)

// List names a file's chunks in order. It is stored as a blob itself.
type List []byte

// Chunk is one stretch of a file.
type Chunk struct {
	Hash         Hash
	Offset, Size int64
}

// Split cuts at points that depend on the content, so that an edit changes only nearby chunks.
func Split(r io.Reader) (list List, size int64, err error) {
	cutter := chunker.New(r, polynomial, chunker.WithBoundaries(minChunk, maxChunk), chunker.WithAverageBits(averageBits))
	list = List{listVersion}
	buffer := make([]byte, maxChunk)
	for {
		chunk, err := cutter.Next(buffer)
		if errors.Is(err, io.EOF) {
			return list, size, nil
		}
		if err != nil {
			return nil, 0, err
		}
		hash := Sum(chunk.Data)
		list = binary.BigEndian.AppendUint32(append(list, hash[:]...), uint32(chunk.Length))
		size += int64(chunk.Length)
	}
}

// MaxListBytes bounds the list of a file of this size.
func MaxListBytes(fileSize int64) int64 { return 1 + (fileSize/minChunk+1)*int64(entryBytes) }

// ParseList checks that content lists a file of this size.
func ParseList(content []byte, fileSize int64) (List, error) {
	if len(content)%entryBytes != 1 {
		return nil, errors.New("the chunk list has an impossible length")
	}
	if err := format.Check(int(content[0]), listVersion); err != nil {
		return nil, err
	}
	for chunk := range List(content).Chunks() {
		if chunk.Size == 0 || chunk.Size > maxChunk {
			return nil, errors.New("a chunk has an impossible size")
		}
		fileSize -= chunk.Size
	}
	if fileSize != 0 {
		return nil, errors.New("the chunks do not add up to the file's size")
	}
	return content, nil
}

// Chunks yields each chunk in order.
func (l List) Chunks() iter.Seq[Chunk] {
	return func(yield func(Chunk) bool) {
		var offset int64
		for rest := l[1:]; len(rest) > 0; rest = rest[entryBytes:] {
			size := int64(binary.BigEndian.Uint32(rest[len(Hash{}):]))
			if !yield(Chunk{Hash(rest), offset, size}) {
				return
			}
			offset += size
		}
	}
}

// Read returns the chunk's bytes if file holds them in the chunk's place.
func (c Chunk) Read(file io.ReaderAt) (content []byte, ok bool) {
	content = make([]byte, c.Size)
	n, _ := file.ReadAt(content, c.Offset) // any failure shows as a short read
	return content, n == len(content) && Sum(content) == c.Hash
}
