package picture

import (
	"fmt"
	"image"
	"image/color"
	"strings"
)

func rowsOf(decoded image.Image, colours *palette) rowReader {
	switch m := decoded.(type) {
	case *image.YCbCr:
		return rowsOfYCbCr(m, colours)
	case *image.NYCbCrA:
		opaque := rowsOfYCbCr(&m.YCbCr, colours)
		return func(x, y int, into []pixel) {
			opaque(x, y, into)
			for i, alpha := range m.A[m.AOffset(x, y):][:len(into)] {
				into[i] = overWhite(into[i], alpha)
			}
		}
	case *image.Gray:
		return func(x, y int, into []pixel) {
			for i, level := range m.Pix[m.PixOffset(x, y):][:len(into)] {
				into[i] = grey(level)
			}
		}
	case *image.RGBA: // which the decoders use only for opaque images
		return rowsOfBytes(m.Pix, m.Stride, 4, 0, 2)
	case *image.NRGBA:
		return func(x, y int, into []pixel) {
			row := m.Pix[m.PixOffset(x, y):]
			for i := range into {
				p := (*[4]byte)(row[4*i:])
				into[i] = overWhite(rgb(p[0], p[1], p[2]), p[3])
			}
		}
	}
	m := decoded.(image.RGBA64Image) // as every type of package image is
	return func(x, y int, into []pixel) {
		for i := range into {
			into[i] = ofPremultiplied(m.RGBA64At(x+i, y))
		}
	}
}

func overWhite(p pixel, alpha byte) pixel {
	if alpha == 255 {
		return p
	}
	mix := func(level byte) byte { return 255 - byte((int(255-level)*int(alpha)+127)/255) }
	return rgb(mix(byte(p)), mix(byte(p>>16)), mix(byte(p>>32)))
}

func ofPremultiplied(c color.RGBA64) pixel {
	level := func(v uint16) byte { return byte((uint32(v) + 0xffff - uint32(c.A) + 128) / 257) }
	return rgb(level(c.R), level(c.G), level(c.B))
}

// rowsOfBytes reads pixels of size bytes, with green second and red and blue where given.
func rowsOfBytes(data []byte, stride, size, red, blue int) rowReader {
	return func(x, y int, into []pixel) {
		row := data[y*stride+x*size:]
		for i := range into {
			into[i] = rgb(row[i*size+red], row[i*size+1], row[i*size+blue])
		}
	}
}

// rawFrame reads rows that have no padding. Chroma is repeated rather than interpolated, as in OpenCV.
func (m Image) rawFrame() (source, error) {
	data, width, height := m.Data, m.Width, m.Height
	if err := checkSize(width, height); err != nil {
		return source{}, err
	}
	s, area := source{width: width, height: height}, width*height
	var size, odd int
	format := strings.ToLower(strings.TrimSpace(m.Format))
	switch format {
	case "rgb":
		size, s.row = 3*area, rowsOfBytes(data, 3*width, 3, 0, 2)
	case "bgr":
		size, s.row = 3*area, rowsOfBytes(data, 3*width, 3, 2, 0)
	case "nv12":
		size, odd = area*3/2, (width|height)&1
		s.row = func(x, y int, into []pixel) {
			luma, chroma := data[y*width:], data[area+y/2*width:]
			for i := range into {
				into[i] = videoRange.pixel(luma[x+i], chroma[(x+i)&^1], chroma[(x+i)|1])
			}
		}
	case "yuyv":
		size, odd = 2*area, width&1
		s.row = func(x, y int, into []pixel) {
			row := data[2*y*width:]
			for i := range into {
				pair := 2 * ((x + i) &^ 1)
				into[i] = videoRange.pixel(row[2*(x+i)], row[pair+1], row[pair+3])
			}
		}
	default:
		return source{}, fmt.Errorf("%w: the format is %.40q: use rgb, bgr, nv12 or yuyv for a raw frame, and none for a file", ErrUnreadable, m.Format)
	}
	switch {
	case odd != 0:
		return source{}, fmt.Errorf("%w: %s pairs its pixels, so it cannot be %d×%d: give an even size", ErrUnreadable, format, width, height)
	case len(data) != size:
		return source{}, fmt.Errorf("%w: %d×%d in %s takes %d bytes, but the frame has %d: check its size, and that its rows have no padding",
			ErrUnreadable, width, height, format, size, len(data))
	}
	return s, nil
}
