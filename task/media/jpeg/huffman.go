package jpeg

import (
	"bytes"
	"encoding/binary"
)

const (
	quickBits = 11 // codes up to this long take one look-up
	// slack follows a scan's bytes, so that no block can read past them: 64 codes of under five bytes, and two loads.
	slack = 64*5 + 16
)

// code is a decoded symbol: a run of zeros, then a value of size bits.
type code struct{ total, length, size, run uint8 }

type huffman struct {
	counts, symbols []byte
	quick           *[1 << quickBits]code // zero where the code is longer
}

func newCode(length int, symbol byte) code {
	return code{total: uint8(length) + symbol&15, length: uint8(length), size: symbol & 15, run: symbol >> 4}
}

// index readies the table, and reports whether there is one and it is a prefix code.
func (h *huffman) index() bool {
	if h == nil || h.quick != nil {
		return h != nil
	}
	h.quick = new([1 << quickBits]code)
	at, symbols := 0, h.symbols
	for length := 1; length <= quickBits; length++ {
		for range h.counts[length-1] {
			end := at + 1<<(quickBits-length)
			if end > len(h.quick) {
				return false
			}
			for ; at < end; at++ {
				h.quick[at] = newCode(length, symbols[0])
			}
			symbols = symbols[1:]
		}
	}
	return true
}

// search finds the code that bits starts with, or returns the zero code.
func (h *huffman) search(bits uint64) code {
	first, skipped := 0, 0
	for i, count := range h.counts {
		if n := int(bits>>(63-i)) - first; n < int(count) {
			return newCode(i+1, h.symbols[skipped+n])
		}
		first, skipped = (first+int(count))<<1, skipped+int(count)
	}
	return code{}
}

// endsBlock tells the other symbols that have no value from the one for sixteen zeros.
func (c code) endsBlock() bool { return c.size == 0 && c.run != 15 }

// value reads the signed number that follows the code at the top of bits.
func (c code) value(bits uint64) int32 {
	bits <<= c.length & 63
	negative := int32(^int64(bits) >> 63)
	return int32(bits>>1>>((63-c.size)&63)) + negative&(1-1<<(c.size&31))
}

// stream is the coded bits between two markers.
type stream struct {
	data    []byte // ends in slack
	next    int
	bits    uint64 // from the top down
	held    uint
	corrupt bool // some bits were no code
}

// load takes the bytes before scan's next marker, without their stuffing. It
// returns what follows a restart marker, or nothing after any other.
func (s *stream) load(scan []byte) (rest []byte) {
	data := s.data[:0]
	for len(scan) > 0 {
		run, after, _ := bytes.Cut(scan, []byte{0xff})
		data = append(data, run...)
		for len(after) > 0 && after[0] == 0xff {
			after = after[1:]
		}
		if len(after) == 0 || after[0] != 0 {
			if len(after) > 0 && after[0] >= markerRestart0 && after[0] <= markerRestart7 {
				rest = after[1:]
			}
			break
		}
		data, scan = append(data, 0xff), after[1:]
	}
	*s = stream{data: append(data, make([]byte, slack)...)}
	return rest
}

func (s *stream) overrun() bool { return 8*s.next-int(s.held) > 8*(len(s.data)-slack) }

// peek returns at least 56 bits.
func (s *stream) peek() uint64 {
	s.bits |= binary.BigEndian.Uint64(s.data[s.next:]) >> (s.held & 63)
	s.next += int(63-s.held) >> 3
	s.held |= 56
	return s.bits
}

func (s *stream) take(count uint8) int {
	bits := s.peek()
	s.bits, s.held = bits<<(count&63), s.held-uint(count)
	return int(bits >> 1 >> ((63 - count) & 63))
}

func (s *stream) symbol(table *huffman) (_ code, value int32) {
	bits := s.peek()
	symbol := table.quick[bits>>(64-quickBits)]
	if symbol.total == 0 {
		symbol = table.search(bits)
		s.corrupt = s.corrupt || symbol.total == 0
	}
	s.bits, s.held = bits<<(symbol.total&63), s.held-uint(symbol.total)
	return symbol, symbol.value(bits)
}

// block reads one block's dequantised coefficients into zeroed memory. It returns
// whether only the first is set. For speed it keeps the stream in variables, where peek and take would not.
func (s *stream) block(c *component, into *[64]int32) (flat bool) {
	data, next, bits, held := s.data, s.next, s.bits, s.held
	table, quick, quantiser := c.dc, c.dc.quick, c.quantiser
	k := 0
	for k < 64 {
		bits |= binary.BigEndian.Uint64(data[next:]) >> (held & 63)
		next += int(63-held) >> 3
		held |= 56
		symbol := quick[bits>>(64-quickBits)]
		if symbol.total == 0 {
			if symbol = table.search(bits); symbol.total == 0 {
				s.corrupt = true
				return true
			}
		}
		value := symbol.value(bits)
		bits <<= symbol.total & 63
		held -= uint(symbol.total)
		if k == 0 {
			c.lastDC += value
			into[0] = c.lastDC * quantiser[0]
			table, quick, k = c.ac, c.ac.quick, 1
			continue
		}
		if symbol.endsBlock() {
			break
		}
		if k += int(symbol.run); k < 64 {
			into[zigzag[k&63]&63] = value * quantiser[k&63]
		}
		k++
	}
	s.next, s.bits, s.held = next, bits, held
	return k == 1
}

// zigzag gives the place in a block of each coefficient in a scan.
var zigzag = func() (order [64]uint8) {
	k := 0
	for diagonal := range 15 {
		for i := max(0, diagonal-7); i <= min(diagonal, 7); i++ {
			row := i
			if diagonal%2 == 0 {
				row = diagonal - i
			}
			order[k] = uint8(8*row + diagonal - row)
			k++
		}
	}
	return order
}()
