package jpeg

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
)

var (
	errShort = errors.New("the JPEG ends early")
	errCode  = errors.New("the JPEG's compressed data is corrupt")
)

// decoder counts the image in units, each of which has a few blocks of every component.
type decoder struct {
	header
	columns, rows int
	bits          stream
}

// Decode returns a file's samples. Before it takes memory for them it
// calls admit with the image's size, and gives up on an error.
func Decode(file []byte, admit func(width, height int) error) (*Image, error) {
	d := decoder{header: header{codes: usualCodes()}}
	var rest []byte
	for segment := range Segments(file) {
		if segment.Marker != MarkerScan {
			if err := d.read(segment); err != nil {
				return nil, err
			}
			continue
		}
		s, err := d.readScan(segment.Data)
		if err == nil && rest == nil {
			err = d.begin(len(segment.rest), admit)
		}
		if rest = segment.rest; err == nil {
			err = d.decodeScan(s, rest)
		}
		if err != nil {
			return nil, err
		}
		if !d.progressive && d.scannedAll() {
			return d.image(), nil
		}
	}
	if !bytes.Contains(rest, []byte{0xff, markerEnd}) || !d.scannedAll() {
		return nil, errShort
	}
	for i := range d.components {
		d.components[i].reconstruct()
	}
	return d.image(), nil
}

// scannedAll reports whether every component has been in a scan, which is when it takes its quantiser.
func (d *decoder) scannedAll() bool {
	return !slices.ContainsFunc(d.components, func(c component) bool { return c.quantiser == nil })
}

func (d *decoder) begin(bytesLeft int, admit func(width, height int) error) error {
	if err := admit(d.width, d.height); err != nil {
		return err
	}
	samples := 0
	for i := range d.components {
		width, height := d.sizeOf(&d.components[i])
		samples += width * height
	}
	if 8*bytesLeft < samples/64 { // a block takes a bit at the least
		return errShort
	}
	d.columns, d.rows = (d.width-1)/(8*d.across)+1, (d.height-1)/(8*d.down)+1
	d.bits.data = make([]byte, 0, bytesLeft+slack)
	for i := range d.components {
		c := &d.components[i]
		c.stride = 8 * c.across * d.columns
		c.samples = make([]byte, c.stride*8*c.down*d.rows)
		if d.progressive {
			c.blocks = make([]partialBlock, len(c.samples)/64)
		}
	}
	return nil
}

func (d *decoder) image() *Image {
	m := &Image{Width: d.width, Height: d.height, Colours: d.colours()}
	for i := range d.components {
		c := &d.components[i]
		width, height := d.sizeOf(c)
		m.Planes = append(m.Planes, Plane{
			samples: c.samples, stride: c.stride, width: width, height: height,
			across: share{c.across, d.across}, down: share{c.down, d.down},
		})
	}
	return m
}

// place is one block of a unit. From unit to unit it moves by across or down blocks.
type place struct {
	*component
	x, y, across, down int
}

// layout lists a unit's blocks. In a scan of one component a unit is one block, and none lies wholly outside the image.
func (d *decoder) layout(s *scan) (unit []place, columns, rows int) {
	if len(s.components) == 1 {
		width, height := d.sizeOf(s.components[0])
		return []place{{s.components[0], 0, 0, 1, 1}}, (width-1)/8 + 1, (height-1)/8 + 1
	}
	for _, c := range s.components {
		for i := range c.across * c.down {
			unit = append(unit, place{c, i % c.across, i / c.across, c.across, c.down})
		}
	}
	return unit, d.columns, d.rows
}

func (d *decoder) decodeScan(s *scan, data []byte) error {
	unit, columns, rows := d.layout(s)
	bits, untilRestart := &d.bits, 0
	var block [64]int32
	for row := range rows {
		for column := range columns {
			if untilRestart--; untilRestart < 0 {
				data, untilRestart, s.emptyRun = bits.load(data), cmp.Or(d.interval, rows*columns)-1, 0
				for _, c := range s.components {
					c.lastDC = 0
				}
			}
			for _, p := range unit {
				if x, y := column*p.across+p.x, row*p.down+p.y; d.progressive {
					s.advance(bits, p.component, &p.blocks[y*p.stride/8+x])
				} else {
					p.put(x, y, &block, bits.block(p.component, &block))
				}
				if bits.overrun() {
					return errShort
				}
				if bits.corrupt {
					return errCode
				}
			}
		}
	}
	return nil
}

// put turns a block's coefficients into samples, and zeroes them for the next block.
func (c *component) put(x, y int, block *[64]int32, flat bool) {
	samples := c.samples[8*(y*c.stride+x):][:7*c.stride+8]
	if flat {
		inverseFlat(block, samples, c.stride)
	} else {
		inverse(block, samples, c.stride)
	}
}
