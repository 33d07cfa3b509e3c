package tflite

import (
	"bytes"
	"math"
)

// The FlexBuffers types that custom operators' settings use. The FlatBuffers library for Go does not read that format.
const (
	flexInt        = 1
	flexUint       = 2
	flexFloat      = 3
	flexMap        = 9
	flexVector     = 10
	flexIntVector  = 11
	flexUintVector = 12
	flexBool       = 26
)

const (
	maxFlexKeys     = 64
	maxFlexKeyBytes = 128
	maxFlexList     = 4096
)

// settings are a custom operator's. Each is one number or a list of them; those of other types are left out.
type settings map[string][]float64

func (s settings) number(key string, fallback float64) float64 {
	if len(s[key]) != 1 {
		return fallback
	}
	return s[key][0]
}

// whole returns a count or an index.
func (s settings) whole(key string, fallback int) int {
	return int(min(max(s.number(key, float64(fallback)), math.MinInt32), math.MaxInt32))
}

type flex []byte

func readSettings(data []byte) settings {
	const trailerBytes = 2 // the root's type and width
	f := flex(data)
	need(len(f) > trailerBytes, "a custom operator has no settings")
	rootWidth := int(f[len(f)-1])
	kind, width := unpack(f[len(f)-2])
	need(kind == flexMap, "a custom operator's settings are not a map")
	values := f.follow(len(f)-trailerBytes-rootWidth, rootWidth)
	count := f.length(values, width, maxFlexKeys)
	keys := f.follow(values-3*width, width)
	keyWidth := int(f.unsigned(values-2*width, width) % 256)

	found := settings{}
	for i := range count {
		name := f[f.follow(keys+i*keyWidth, keyWidth):]
		name, _, _ = bytes.Cut(name[:min(len(name), maxFlexKeyBytes)], []byte{0})
		found[string(name)] = f.value(values+i*width, width, f.typeAt(values+count*width+i))
	}
	return found
}

func unpack(packed byte) (kind, width int) { return int(packed >> 2), 1 << (packed & 3) }

func (f flex) typeAt(at int) byte { return byte(f.unsigned(at, 1)) }

func (f flex) unsigned(at, width int) (number uint64) {
	need(width >= 1 && width <= 8 && at >= 0 && at <= len(f)-width, "a custom operator's settings are damaged")
	for i, b := range f[at:][:width] {
		number |= uint64(b) << (8 * i)
	}
	return number
}

// follow returns the position that an offset points back to.
func (f flex) follow(at, width int) int {
	offset := f.unsigned(at, width)
	need(offset <= uint64(at), "a custom operator's settings are damaged")
	return at - int(offset)
}

func (f flex) length(start, width, most int) int {
	count := f.unsigned(start-width, width)
	need(count <= uint64(most), "a custom operator has a list of %d settings; the limit is %d", count, most)
	return int(count)
}

func (f flex) value(at, width int, packed byte) (numbers []float64) {
	kind, elementWidth := unpack(packed)
	if kind != flexVector && kind != flexIntVector && kind != flexUintVector {
		return f.number(at, width, kind)
	}
	start := f.follow(at, width)
	count := f.length(start, elementWidth, maxFlexList)
	for i := range count {
		elementKind := kind - flexIntVector + flexInt
		if kind == flexVector {
			elementKind, _ = unpack(f.typeAt(start + count*elementWidth + i))
		}
		numbers = append(numbers, f.number(start+i*elementWidth, elementWidth, elementKind)...)
	}
	return numbers
}

// number returns a list of one, or nil for a type that is no number.
func (f flex) number(at, width, kind int) []float64 {
	bits := f.unsigned(at, width)
	unused := 64 - 8*width
	switch {
	case kind == flexInt:
		return []float64{float64(int64(bits<<unused) >> unused)}
	case kind == flexUint, kind == flexBool:
		return []float64{float64(bits)}
	case kind == flexFloat && width == 4:
		return []float64{float64(math.Float32frombits(uint32(bits)))}
	case kind == flexFloat && width == 8:
		return []float64{math.Float64frombits(bits)}
	}
	return nil
}
