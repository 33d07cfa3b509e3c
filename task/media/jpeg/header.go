package jpeg

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"image"
	"image/jpeg"
	"slices"
	"sync"
)

// ErrOtherKind means a file that is not for this package, and that image/jpeg may still read.
var ErrOtherKind = errors.New("not a usual kind of JPEG")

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
	blocks       []partialBlock // of a progressive image
}

type header struct {
	width, height int
	components    []component
	quantisers    [4]*[64]int32
	codes         [2][4]*huffman // DC, then AC
	interval      int            // units between restart markers
	progressive   bool
}

// usualCodes are the tables of T.81's annex K, which Motion JPEG frames leave out and image/jpeg writes.
var usualCodes = sync.OnceValue(func() [2][4]*huffman {
	var file bytes.Buffer
	var h header
	_ = jpeg.Encode(&file, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil) // a buffer takes any write
	for s := range Segments(file.Bytes()) {
		_ = h.read(s) // it is well formed
	}
	for _, table := range slices.Concat(h.codes[0][:], h.codes[1][:]) {
		table.index() // now, since they are shared
	}
	return h.codes
})

// read takes any segment but a scan.
func (h *header) read(s Segment) error {
	switch m := s.Marker; {
	case m >= markerBaseline && m <= markerProgressive:
		h.progressive = m == markerProgressive
		return h.readFrame(s.Data)
	case m == markerHuffman:
		return h.readCodes(s.Data)
	case m > markerProgressive && m <= markerLastKind:
		return ErrOtherKind
	case m == markerQuantise:
		return h.readQuantisers(s.Data)
	case m == markerInterval && len(s.Data) == 2:
		h.interval = int(binary.BigEndian.Uint16(s.Data))
	case m == markerAdobe && len(s.Data) >= 12 && bytes.HasPrefix(s.Data, []byte("Adobe")) && s.Data[11] == 0 && len(h.components) != 1:
		return ErrOtherKind // RGB or CMYK
	}
	return nil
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

// scan is one pass over some components. A progressive one holds the coefficients
// first to last, without their lowest bits, or else one more bit of each.
type scan struct {
	components  []*component
	first, last int
	refines     bool
	dropped     uint
	emptyRun    int // blocks still to come that have no new coefficient
}

func (h *header) readScan(data []byte) (*scan, error) {
	if len(data) < 6 || len(data) != 4+2*int(data[0]) || int(data[0]) > len(h.components) {
		return nil, errHeader
	}
	s := &scan{last: 63}
	if band := data[len(data)-3:]; h.progressive {
		s = &scan{first: int(band[0]), last: int(band[1]), refines: band[2]>>4 != 0, dropped: uint(band[2] & 15)}
		if s.first > s.last || s.last > 63 || s.last > 0 && (s.first == 0 || data[0] > 1) {
			return nil, errHeader
		}
	}
	for entry := range slices.Chunk(data[1:len(data)-3], 2) {
		i := slices.IndexFunc(h.components, func(c component) bool { return c.id == entry[0] && !s.has(c.id) })
		dc, ac := entry[1]>>4, entry[1]&15
		if i < 0 || max(dc, ac, h.components[i].quantiserID) > 3 {
			return nil, errHeader
		}
		c := &h.components[i]
		c.quantiser, c.dc, c.ac = cmp.Or(c.quantiser, h.quantisers[c.quantiserID]), h.codes[0][dc], h.codes[1][ac]
		if c.quantiser == nil || s.first == 0 && !s.refines && !c.dc.index() || s.last > 0 && !c.ac.index() {
			return nil, errHeader
		}
		s.components = append(s.components, c)
	}
	return s, nil
}

func (s *scan) has(id byte) bool {
	return slices.ContainsFunc(s.components, func(c *component) bool { return c.id == id })
}
