package picture

import (
	"bytes"
	"encoding/binary"

	"edged/task/media/jpeg"
)

// orientation says how to stand a stored image upright: reverse its axes, then swap them.
type orientation struct{ reverseX, reverseY, swap bool }

// orientations is indexed by the value of EXIF's tag.
var orientations = [...]orientation{
	2: {reverseX: true},
	3: {reverseX: true, reverseY: true},
	4: {reverseY: true},
	5: {swap: true},
	6: {reverseY: true, swap: true},
	7: {reverseX: true, reverseY: true, swap: true},
	8: {reverseX: true, swap: true},
}

const (
	exifPrefix     = "Exif\x00\x00"
	orientationTag = 0x0112
	longType       = 4
	entryBytes     = 12
)

// readOrientation takes broken metadata for none, as viewers do.
func readOrientation(exif []byte) orientation {
	tiff := bytes.TrimPrefix(exif, []byte(exifPrefix))
	if len(tiff) < 8 {
		return orientation{}
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := skip(tiff, order.Uint32(tiff[4:]))
	if len(directory) < 2 {
		return orientation{}
	}
	for left, entry := order.Uint16(directory), directory[2:]; left > 0 && len(entry) >= entryBytes; left, entry = left-1, entry[entryBytes:] {
		value := uint32(order.Uint16(entry[8:]))
		if order.Uint16(entry[2:]) == longType {
			value = order.Uint32(entry[8:])
		}
		if order.Uint16(entry) == orientationTag && value < uint32(len(orientations)) {
			return orientations[value]
		}
	}
	return orientation{}
}

func skip(data []byte, count uint32) []byte { return data[min(uint64(count), uint64(len(data))):] }

func exifOfJPEG(file []byte) []byte {
	for s := range jpeg.Segments(file) {
		if s.Marker == jpeg.MarkerScan {
			break
		}
		if s.Marker == jpeg.MarkerExif && bytes.HasPrefix(s.Data, []byte(exifPrefix)) {
			return s.Data
		}
	}
	return nil
}

func exifOfPNG(file []byte) []byte {
	for chunk := skip(file, 8); len(chunk) > 12; chunk = skip(chunk[12:], binary.BigEndian.Uint32(chunk)) {
		if string(chunk[4:8]) == "eXIf" {
			return chunk[8:]
		}
	}
	return nil
}

func exifOfWebP(file []byte) []byte {
	for chunk := skip(file, 12); len(chunk) > 8; chunk = skip(chunk[8:], (binary.LittleEndian.Uint32(chunk[4:])+1)&^1) {
		if string(chunk[:4]) == "EXIF" {
			return chunk[8:]
		}
	}
	return nil
}
