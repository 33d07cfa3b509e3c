package blob

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/restic/chunker"

	"edged/internal/format"
	"edged/internal/protocol"
)

// These decide where files are cut, and so every release's digest. They must not change.
const (
	polynomial  = chunker.Pol(0x3DA3358B4DC173)
	minChunk    = 16 << 10
	MaxChunk    = protocol.MaxPiece - 1<<10 // one message each, with room for an encoding's framing
	averageBits = 14
)

const (
	listVersion = 1
	entryBytes  = len(Hash{}) + 4
)

// PageBytes is how much of a long list is fetched, and so held in memory, at a time.
const PageBytes = 60 << 10

// List names a file's chunks in order. It is stored as a blob itself.
type List []byte

// Chunk is one stretch of a file.
type Chunk struct {
	Hash         Hash
	Offset, Size int64
}

// MaxListBytes bounds the list of a file of this size.
func MaxListBytes(fileSize int64) int64 { return 1 + (fileSize/minChunk+1)*int64(entryBytes) }

// Split cuts at points that depend on the content, so that an edit changes only nearby chunks. It writes their List.
func Split(content io.Reader, list io.Writer) (size int64, err error) {
	cutter := chunker.New(content, polynomial, chunker.WithBoundaries(minChunk, MaxChunk), chunker.WithAverageBits(averageBits))
	out, buffer := bufio.NewWriter(list), make([]byte, MaxChunk)
	_ = out.WriteByte(listVersion) // Flush reports any failure to write
	for {
		chunk, err := cutter.Next(buffer)
		if errors.Is(err, io.EOF) {
			return size, out.Flush()
		}
		if err != nil {
			return 0, err
		}
		hash := Sum(chunk.Data)
		_, _ = out.Write(binary.BigEndian.AppendUint32(hash[:], uint32(chunk.Length)))
		size += int64(chunk.Length)
	}
}

// ReadList yields each chunk of a file of this size in order, or else one error.
func ReadList(list io.Reader, fileSize int64) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		in := bufio.NewReader(list)
		version, err := in.ReadByte()
		if err == nil {
			err = format.Check(int(version), listVersion)
		}
		var entry [entryBytes]byte
		for offset := int64(0); err == nil; {
			_, err = io.ReadFull(in, entry[:])
			chunk := Chunk{Hash(entry[:]), offset, int64(binary.BigEndian.Uint32(entry[len(Hash{}):]))}
			switch {
			case errors.Is(err, io.EOF) && offset == fileSize:
				return
			case err != nil:
			case chunk.Size == 0 || chunk.Size > min(MaxChunk, fileSize-offset):
				err = errors.New("a chunk has an impossible size")
			case !yield(chunk, nil):
				return
			}
			offset += chunk.Size
		}
		yield(Chunk{}, fmt.Errorf("the chunk list does not describe the file: %w", err))
	}
}

// Chunks returns all that ReadList yields.
func (l List) Chunks(fileSize int64) (chunks []Chunk, err error) {
	for chunk, err := range ReadList(bytes.NewReader(l), fileSize) {
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, chunk)
	}
	return chunks, nil
}

// Read returns the chunk's bytes if file holds them in the chunk's place. They are in buffer, if that is large enough.
func (c Chunk) Read(file io.ReaderAt, buffer []byte) (content []byte, ok bool) {
	content = slices.Grow(buffer[:0], int(c.Size))[:c.Size]
	n, _ := file.ReadAt(content, c.Offset) // any failure shows as a short read
	return content, n == len(content) && Sum(content) == c.Hash
}
