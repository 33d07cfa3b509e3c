// Package jpeg decodes 8-bit JPEG files, sequential or progressive, at any
// sampling. It exists because image/jpeg takes several times as long over them
// and refuses some, and it gives the samples that libjpeg does.
package jpeg

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// Markers, from table B.1 of ITU-T T.81.
const (
	markerBaseline    = 0xc0
	markerProgressive = 0xc2
	markerHuffman     = 0xc4
	markerLastKind    = 0xcf
	markerRestart0    = 0xd0
	markerRestart7    = 0xd7
	markerStart       = 0xd8
	markerEnd         = 0xd9
	MarkerScan        = 0xda
	markerQuantise    = 0xdb
	markerInterval    = 0xdd
	markerJFIF        = 0xe0
	MarkerExif        = 0xe1
	markerAdobe       = 0xee
)

// Segment is one marker's parameters, and the part of the file that follows them.
type Segment struct {
	Marker     byte
	Data, rest []byte
}

// Segments walks a JPEG file of any kind, up to its end or to a segment that is cut short.
func Segments(file []byte) iter.Seq[Segment] {
	return func(yield func(Segment) bool) {
		for {
			at := bytes.IndexByte(file, 0xff)
			if at < 0 || at+4 > len(file) || file[at+1] == markerEnd {
				return
			}
			marker := file[at+1]
			if marker == 0 || marker == 0xff || marker >= markerRestart0 && marker <= markerStart {
				file = file[at+1:]
				continue
			}
			end := at + 2 + int(binary.BigEndian.Uint16(file[at+2:]))
			if end < at+4 || end > len(file) || !yield(Segment{marker, file[at+4 : end], file[end:]}) {
				return
			}
			file = file[end:]
		}
	}
}
