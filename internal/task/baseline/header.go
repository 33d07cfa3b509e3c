package baseline

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/jpeg"
	"sync"
)

// ErrOtherKind means a file that is not for this package, and that image/jpeg may still read.
var ErrOtherKind = errors.New("not a baseline grey or YCbCr JPEG")

var errHeader = errors.New("a JPEG table or header is malformed")

type component struct {
	id           byte
	across, down int // blocks in one unit of the scan
	quantiserID  byte
	quantiser    *[64]int32 // in zigzag order
	dc, ac       *huffman
	lastDC       int32
	samples      []byte
	stride       int
}

type header struct {
	width, height int
	components    []component
	quantisers    [4]*[64]int32
	codes         [2][4]*huffman // DC, then AC
	interval      int            // units between restart markers
	scan          []byte
}

// usualCodes are the tables of T.81's annex K, which Motion JPEG frames leave out and image/jpeg writes.
var usualCodes = sync.OnceValue(func() [2][4]*huffman {
	var file bytes.Buffer
	var h header
	_ = jpeg.Encode(&file, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil) // a buffer takes any write
	_ = h.read(file.Bytes())
	return h.codes
})

func (h *header) read(file []byte) (err error) {
	for s := range Segments(file) {
		switch m := s.Marker; {
		case m == markerBaseline || m == markerExtended:
			err = h.readFrame(s.Data)
		case m == markerHuffman:
			err = h.readCodes(s.Data)
		case m > markerExtended && m <= markerLastKind:
			err = ErrOtherKind
		case m == markerQuantise:
			err = h.readQuantisers(s.Data)
		case m == markerInterval && len(s.Data) == 2:
			h.interval = int(binary.BigEndian.Uint16(s.Data))
		case m == markerAdobe && len(s.Data) >= 12 && bytes.HasPrefix(s.Data, []byte("Adobe")) && s.Data[11] == 0:
			err = ErrOtherKind // RGB or CMYK
		case m == MarkerScan:
			h.scan = s.rest
			return h.readScan(s.Data)
		}
		if err != nil {
			return err
		}
	}
	return errShort
}

func (h *header) readFrame(data []byte) error {
	if h.components != nil || len(data) < 6 || len(data) != 6+3*int(data[5]) {
		return errHeader
	}
	h.height, h.width = int(binary.BigEndian.Uint16(data[1:])), int(binary.BigEndian.Uint16(data[3:]))
	for c := data[6:]; len(c) > 0; c = c[3:] {
		h.components = append(h.components, component{id: c[0], across: int(c[1] >> 4), down: int(c[1] & 15), quantiserID: c[2]})
	}
	switch c := h.components; {
	case data[0] != 8 || h.width == 0 || h.height == 0:
	case len(c) == 1:
		c[0].across, c[0].down = 1, 1
		return nil
	case len(c) == 3 && c[0].id != 'R' && c[1].across == c[2].across && c[1].down == c[2].down &&
		wholeOrHalf(c[1].across, c[0].across) && wholeOrHalf(c[1].down, c[0].down):
		return nil
	}
	return ErrOtherKind
}

func wholeOrHalf(chroma, luma int) bool { return chroma >= 1 && chroma <= luma && luma <= 2 }

func (h *header) readQuantisers(data []byte) error {
	for len(data) > 0 {
		size, id := 1+int(data[0]>>4), data[0]&15
		if size > 2 || id > 3 || len(data) <= 64*size {
			return errHeader
		}
		table := new([64]int32)
		for i, b := range data[1 : 1+64*size] {
			table[i/size] = table[i/size]<<8 | int32(b)
		}
		h.quantisers[id], data = table, data[1+64*size:]
	}
	return nil
}

func (h *header) readCodes(data []byte) error {
	for len(data) > 0 {
		class, id := data[0]>>4, data[0]&15
		if class > 1 || id > 3 || len(data) < 17 {
			return errHeader
		}
		end := 17
		for _, count := range data[1:17] {
			end += int(count)
		}
		if end > len(data) {
			return errHeader
		}
		h.codes[class][id], data = &huffman{counts: data[1:17], symbols: data[17:end]}, data[end:]
	}
	return nil
}

func (h *header) readScan(data []byte) error {
	if h.components == nil || len(data) != 4+2*len(h.components) {
		return ErrOtherKind
	}
	for i := range h.components {
		c := &h.components[i]
		id, dc, ac := data[1+2*i], data[2+2*i]>>4, data[2+2*i]&15
		if id != c.id {
			return ErrOtherKind
		}
		if max(dc, ac, c.quantiserID) > 3 {
			return errHeader
		}
		c.quantiser, c.dc, c.ac = h.quantisers[c.quantiserID], h.codes[0][dc], h.codes[1][ac]
		if c.quantiser == nil || c.dc == nil || c.ac == nil {
			return errHeader
		}
		if err := errors.Join(c.dc.index(), c.ac.index()); err != nil {
			return errHeader
		}
	}
	return nil
}
