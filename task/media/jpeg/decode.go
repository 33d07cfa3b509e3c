package jpeg

import (
	"bytes"
	"cmp"
	"errors"
	"image"
	"slices"
)

var (
	errShort = errors.New("the JPEG ends early")
	errCode  = errors.New("the JPEG's compressed data is corrupt")
)

var ratios = [2][2]image.YCbCrSubsampleRatio{
	{image.YCbCrSubsampleRatio444, image.YCbCrSubsampleRatio440},
	{image.YCbCrSubsampleRatio422, image.YCbCrSubsampleRatio420},
}

// decoder counts the image in units, each of which has a few blocks of every component.
type decoder struct {
	header
	columns, rows int
	bits          stream
}

// Decode returns an *image.Gray or *image.YCbCr. Before it takes memory for the samples it calls
// admit with the image's size, and gives up on an error. ErrOtherKind never comes after that.
func Decode(file []byte, admit func(width, height int) error) (image.Image, error) {
	d := decoder{header: header{codes: usualCodes()}}
	var rest []byte
	for segment := range Segments(file) {
		if segment.Marker != MarkerScan {
			if err := d.read(segment); err != nil && rest != nil {
				return nil, errHeader
			} else if err != nil {
				return nil, err
			}
			continue
		}
		s, err := d.readScan(segment.Data)
		if err == nil && rest == nil {
			err = d.begin(s, len(segment.rest), admit)
		}
		if rest = segment.rest; err == nil {
			err = d.decodeScan(s, rest)
		}
		if err != nil {
			return nil, err
		}
		if !d.progressive {
			return d.image(), nil
		}
	}
	if !bytes.Contains(rest, []byte{0xff, markerEnd}) || slices.ContainsFunc(d.components, func(c component) bool { return c.quantiser == nil }) {
		return nil, errShort
	}
	for i := range d.components {
		d.components[i].reconstruct()
	}
	return d.image(), nil
}

func (d *decoder) begin(first *scan, bytesLeft int, admit func(width, height int) error) error {
	if !d.progressive && len(first.components) < len(d.components) {
		return ErrOtherKind
	}
	if err := admit(d.width, d.height); err != nil {
		return err
	}
	if 8*bytesLeft < d.width*d.height/64 { // a block takes a bit at the least
		return errShort
	}
	luma := d.components[0]
	d.columns, d.rows = (d.width-1)/(8*luma.across)+1, (d.height-1)/(8*luma.down)+1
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

func (d *decoder) image() image.Image {
	luma, bounds := d.components[0], image.Rect(0, 0, d.width, d.height)
	if len(d.components) == 1 {
		return &image.Gray{Pix: luma.samples, Stride: luma.stride, Rect: bounds}
	}
	blue, red := d.components[1], d.components[2]
	return &image.YCbCr{Y: luma.samples, Cb: blue.samples, Cr: red.samples, YStride: luma.stride, CStride: blue.stride,
		SubsampleRatio: ratios[luma.across/blue.across-1][luma.down/blue.down-1], Rect: bounds}
}

// place is one block of a unit. From unit to unit it moves by across or down blocks.
type place struct {
	*component
	x, y, across, down int
}

// layout lists a unit's blocks. In a scan of one component a unit is one block, and none lies wholly outside the image.
func (d *decoder) layout(s *scan) (unit []place, columns, rows int) {
	if c, luma := s.components[0], d.components[0]; len(s.components) == 1 {
		return []place{{c, 0, 0, 1, 1}}, (d.width*c.across-1)/(8*luma.across) + 1, (d.height*c.down-1)/(8*luma.down) + 1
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
