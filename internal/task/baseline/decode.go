package baseline

import (
	"errors"
	"image"
)

var (
	errShort = errors.New("the JPEG ends early")
	errCode  = errors.New("the JPEG's compressed data is corrupt")
)

var ratios = [2][2]image.YCbCrSubsampleRatio{
	{image.YCbCrSubsampleRatio444, image.YCbCrSubsampleRatio440},
	{image.YCbCrSubsampleRatio422, image.YCbCrSubsampleRatio420},
}

// Decode returns an *image.Gray or *image.YCbCr. Before it takes memory for
// the samples it calls admit with the image's size, and gives up on an error.
func Decode(file []byte, admit func(width, height int) error) (image.Image, error) {
	h := header{codes: usualCodes()}
	if err := h.read(file); err != nil {
		return nil, err
	}
	if err := admit(h.width, h.height); err != nil {
		return nil, err
	}
	luma := &h.components[0]
	columns, rows := (h.width-1)/(8*luma.across)+1, (h.height-1)/(8*luma.down)+1
	if 4*len(h.scan) < columns*rows*luma.across*luma.down { // a block takes two bits at the least
		return nil, errShort
	}
	for i := range h.components {
		c := &h.components[i]
		c.stride = 8 * c.across * columns
		c.samples = make([]byte, c.stride*8*c.down*rows)
	}
	if err := h.decodeScan(columns, rows); err != nil {
		return nil, err
	}
	bounds := image.Rect(0, 0, h.width, h.height)
	if len(h.components) == 1 {
		return &image.Gray{Pix: luma.samples, Stride: luma.stride, Rect: bounds}, nil
	}
	blue, red := &h.components[1], &h.components[2]
	return &image.YCbCr{Y: luma.samples, Cb: blue.samples, Cr: red.samples, YStride: luma.stride, CStride: blue.stride,
		SubsampleRatio: ratios[luma.across/blue.across-1][luma.down/blue.down-1], Rect: bounds}, nil
}

func (h *header) decodeScan(columns, rows int) error {
	bits := stream{data: make([]byte, 0, len(h.scan)+slack)}
	var block [64]int32
	for unit := range columns * rows {
		if unit == 0 || h.interval > 0 && unit%h.interval == 0 {
			h.scan = bits.load(h.scan)
			for i := range h.components {
				h.components[i].lastDC = 0
			}
		}
		column, row := unit%columns, unit/columns
		for i := range h.components {
			if err := h.components[i].decodeUnit(&bits, &block, column, row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *component) decodeUnit(bits *stream, block *[64]int32, column, row int) error {
	for y := row * c.down; y < (row+1)*c.down; y++ {
		for x := column * c.across; x < (column+1)*c.across; x++ {
			samples := c.samples[8*(y*c.stride+x):]
			switch reach := bits.block(c, block); {
			case bits.overrun():
				return errShort
			case reach == 0:
				return errCode
			case reach == 1:
				inverseFlat(block, samples, c.stride)
			default:
				inverse(block, samples, c.stride)
			}
		}
	}
	return nil
}
