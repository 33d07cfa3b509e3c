package jpeg

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"slices"
	"sync"
)

var (
	errHeader    = errors.New("a JPEG table or header is malformed")
	errOtherKind = errors.New("the JPEG is lossless, hierarchical or arithmetic-coded, and only baseline and progressive ones are read")
)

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
	across, down  int // the most blocks that any component has in a unit
	components    []component
	quantisers    [4]*[64]int32
	codes         [2][4]*huffman // DC, then AC
	interval      int            // units between restart markers
	progressive   bool
	jfif, adobe   bool // which of their segments the file has
	transform     byte // of Adobe's: zero for colours that are stored as they are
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
		return errOtherKind
	case m == markerQuantise:
		return h.readQuantisers(s.Data)
	case m == markerInterval && len(s.Data) == 2:
		h.interval = int(binary.BigEndian.Uint16(s.Data))
	case m == markerJFIF && bytes.HasPrefix(s.Data, []byte("JFIF\x00")):
		h.jfif = true
	case m == markerAdobe && len(s.Data) >= 12 && bytes.HasPrefix(s.Data, []byte("Adobe")):
		h.adobe, h.transform = true, s.Data[11]
	}
	return nil
}

// colours weighs the file's segments and its components' names in libjpeg's order, since T.81 leaves the matter open.
func (h *header) colours() Colours {
	c := h.components
	switch {
	case len(c) == 1:
		return Grey
	case len(c) == 4 && h.transform == 0:
		return CMYK
	case len(c) == 4:
		return YCCK
	case h.jfif:
		return YCbCr
	case h.adobe && h.transform == 0, !h.adobe && c[0].id == 'R' && c[1].id == 'G' && c[2].id == 'B':
		return RGB
	}
	return YCbCr
}

// sizeOf counts a component's samples that lie in the image.
func (h *header) sizeOf(c *component) (width, height int) {
	return (h.width*c.across-1)/h.across + 1, (h.height*c.down-1)/h.down + 1
}

func (h *header) readFrame(data []byte) error {
	if h.components != nil || len(data) < 6 || len(data) != 6+3*int(data[5]) {
		return errHeader
	}
	h.height, h.width = int(binary.BigEndian.Uint16(data[1:])), int(binary.BigEndian.Uint16(data[3:]))
	count := data[5]
	switch {
	case data[0] != 8:
		return fmt.Errorf("the JPEG has %d bits to a sample, and only 8 are read", data[0])
	case count != 1 && count != 3 && count != 4:
		return fmt.Errorf("the JPEG has %d components, which make neither grey nor colour", count)
	case h.width == 0 || h.height == 0:
		return errors.New("the JPEG's header gives it no pixels")
	}
	for entry := range slices.Chunk(data[6:], 3) {
		c := component{id: entry[0], across: int(entry[1] >> 4), down: int(entry[1] & 15), quantiserID: entry[2]}
		if count == 1 { // it has nothing to be sampled against
			c.across, c.down = 1, 1
		}
		if min(c.across, c.down) < 1 || max(c.across, c.down) > 4 {
			return errHeader
		}
		h.across, h.down = max(h.across, c.across), max(h.down, c.down)
		h.components = append(h.components, c)
	}
	return nil
}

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
