package api

import (
	"encoding/binary"
	"errors"

	"edged/internal/format"
)

const packedVersion = 1

// Pack is Blobs without JSON, which would take most of an upload's time: a version byte, then each content after its 4-byte length.
func Pack(contents [][]byte) []byte {
	size := 1
	for _, content := range contents {
		size += 4 + len(content)
	}
	packed := append(make([]byte, 0, size), packedVersion)
	for _, content := range contents {
		packed = append(binary.BigEndian.AppendUint32(packed, uint32(len(content))), content...)
	}
	return packed
}

// Unpack is the inverse of Pack. The contents share packed's memory.
func Unpack(packed []byte) (contents [][]byte, err error) {
	const maxBlobs = 4096
	if len(packed) == 0 {
		return nil, errors.New("the upload is empty")
	}
	if err := format.Check(int(packed[0]), packedVersion); err != nil {
		return nil, err
	}
	for rest := packed[1:]; len(rest) > 0; {
		if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) || len(contents) == maxBlobs {
			return nil, errors.New("the upload is cut short, or has over 4,096 blobs")
		}
		end := 4 + int(binary.BigEndian.Uint32(rest))
		contents, rest = append(contents, rest[4:end]), rest[end:]
	}
	return contents, nil
}
