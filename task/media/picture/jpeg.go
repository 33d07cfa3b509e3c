package picture

import (
	"fmt"

	"edged/task/media/jpeg"
)

// maxScans bounds a progressive JPEG, whose every scan passes over the whole image. Encoders write about ten.
const maxScans = 64

func decodeJPEG(file []byte, admit func(width, height int) error) (source, error) {
	scans := 0
	for s := range jpeg.Segments(file) {
		if s.Marker == jpeg.MarkerScan {
			scans++
		}
	}
	if scans > maxScans {
		return source{}, fmt.Errorf("it has %d scans, and the limit is %d", scans, maxScans)
	}
	m, err := jpeg.Decode(file, admit)
	if err != nil {
		return source{}, err
	}
	if usual := m.Usual(); usual != nil {
		return source{width: m.Width, height: m.Height, row: rowsOf(usual, fullRange)}, nil
	}
	return source{width: m.Width, height: m.Height, row: rowsOfPlanes(m)}, nil
}

// rowsOfPlanes reads a JPEG of three or four components, each at its own sampling.
func rowsOfPlanes(m *jpeg.Image) rowReader {
	var rows [4][]byte
	for c := range rows {
		rows[c] = make([]byte, m.Width)
	}
	return func(x, y int, into []pixel) {
		for c := range m.Planes {
			m.Planes[c].Row(x, y, rows[c][:len(into)])
		}
		for i := range into {
			first, second, third, black := rows[0][i], rows[1][i], rows[2][i], rows[3][i]
			switch m.Colours {
			case jpeg.RGB:
				into[i] = rgb(first, second, third)
			case jpeg.CMYK:
				into[i] = ofInks(rgb(255-first, 255-second, 255-third), 255-black)
			case jpeg.YCCK:
				into[i] = ofInks(fullRange.pixel(first, second, third), 255-black)
			default:
				into[i] = fullRange.pixel(first, second, third)
			}
		}
	}
}

// ofInks takes cyan, magenta and yellow in a pixel's lanes, and converts as Pillow does without a profile.
func ofInks(inks pixel, black byte) pixel {
	paper := int(255 - black)
	level := func(ink byte) byte { return byte(paper - (int(ink)*paper+127)/255) }
	return rgb(level(byte(inks)), level(byte(inks>>16)), level(byte(inks>>32)))
}
