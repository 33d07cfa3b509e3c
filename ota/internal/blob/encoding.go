package blob

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"

	"edged/internal/format"
)

// A stored blob's first byte says how the rest is encoded. The hash covers the
// decoded content, so compressing a blob changes no signature.
const (
	plain = 1
	// The content's length in two bytes, then Zstandard frames.
	squeezed = 2
	// The same, with a frame for every fourth byte. That puts the exponents of
	// floats together, which is all that compresses in most weights.
	planar = 3

	planes      = 4
	headerBytes = 3
)

// Overhead is how much longer than its content a stored blob may be.
const Overhead = 1

// ErrMismatch marks a blob that does not hold what its name says.
var ErrMismatch = errors.New("its content does not match the signed hash")

// Neither constructor fails with these options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(math.MaxUint16+1))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(1<<20))
		return d
	})
)

// Plain returns content's stored form, uncompressed.
func Plain(content []byte) []byte { return append([]byte{plain}, content...) }

// Encode returns content's shortest stored form.
func Encode(content []byte) []byte {
	best := Plain(content)
	if len(content) > math.MaxUint16 {
		return best
	}
	header := func(encoding byte) []byte {
		return binary.BigEndian.AppendUint16(append(make([]byte, 0, len(best)+64), encoding), uint16(len(content)))
	}
	apart, plane := header(planar), make([]byte, 0, len(content)/planes+1)
	for first := range planes {
		plane = plane[:0]
		for i := first; i < len(content); i += planes {
			plane = append(plane, content[i])
		}
		apart = encoder().EncodeAll(plane, apart)
	}
	for _, candidate := range [][]byte{encoder().EncodeAll(content, header(squeezed)), apart} {
		if len(candidate) < len(best) {
			best = candidate
		}
	}
	return best
}

// Decode returns a stored blob's content, provided that it has this hash.
func (h Hash) Decode(stored []byte) ([]byte, error) {
	content, err := expand(stored)
	switch {
	case errors.Is(err, format.ErrNewer):
		return nil, fmt.Errorf("%w, or its %w", ErrMismatch, err)
	case err != nil || Sum(content) != h:
		return nil, ErrMismatch
	}
	return content, nil
}

func expand(stored []byte) ([]byte, error) {
	if len(stored) == 0 {
		return nil, ErrMismatch
	}
	if err := format.Check(int(stored[0]), planar); err != nil || stored[0] == plain {
		return stored[1:], err
	}
	if len(stored) < headerBytes {
		return nil, ErrMismatch
	}
	size := int(binary.BigEndian.Uint16(stored[1:]))
	content, err := decoder().DecodeAll(stored[headerBytes:], make([]byte, 0, size))
	if err != nil || stored[0] == squeezed {
		return content, err
	}
	joined, next := make([]byte, len(content)), 0
	for first := range planes {
		for i := first; i < len(joined); i += planes {
			joined[i] = content[next]
			next++
		}
	}
	return joined, nil
}
