package jpeg

import "math/bits"

// partialBlock gathers a block over the scans of a progressive image, as annex G of T.81 describes.
type partialBlock struct {
	coefficients [64]int16 // in zigzag order
	set          uint64    // one bit for each but the first that is not zero
}

func (s *scan) advance(in *stream, c *component, b *partialBlock) {
	switch {
	case s.first == 0 && s.refines:
		b.coefficients[0] |= int16(in.take(1) << s.dropped)
	case s.first == 0:
		_, difference := in.symbol(c.dc)
		c.lastDC += difference
		b.coefficients[0] = int16(c.lastDC << s.dropped)
	case s.refines:
		s.refineBand(in, c.ac, b)
	case s.emptyRun > 0:
		s.emptyRun--
	default:
		s.readBand(in, c.ac, b)
	}
}

func (s *scan) readBand(in *stream, table *huffman, b *partialBlock) {
	for k := s.first; k <= s.last; k++ {
		symbol, value := in.symbol(table)
		if symbol.endsBlock() {
			s.emptyRun = 1<<symbol.run + in.take(symbol.run) - 1
			return
		}
		if k += int(symbol.run); k <= s.last && value != 0 {
			b.coefficients[k&63] = int16(value << (s.dropped & 15))
			b.set |= 1 << (k & 63)
		}
	}
}

// refineBand reads new coefficients, whose runs count only zeros, and a further bit of each old one that a run passes.
func (s *scan) refineBand(in *stream, table *huffman, b *partialBlock) {
	ahead := ^uint64(0) << (s.first & 63) & (^uint64(0) >> ((63 - s.last) & 63))
	for s.emptyRun == 0 && ahead != 0 {
		symbol, value := in.symbol(table)
		if symbol.endsBlock() {
			s.emptyRun = 1<<symbol.run + in.take(symbol.run)
			break
		}
		zeros := ahead &^ b.set
		for range symbol.run {
			zeros &= zeros - 1
		}
		target := zeros & -zeros
		if passed := ahead & b.set & (target - 1); passed != 0 {
			s.refine(in, b, passed)
		}
		if value != 0 && target != 0 {
			b.coefficients[bits.TrailingZeros64(target)&63] = int16(value << (s.dropped & 15))
			b.set |= target
		}
		ahead &^= target | (target - 1)
	}
	if s.emptyRun > 0 {
		s.refine(in, b, ahead&b.set)
		s.emptyRun--
	}
}

func (s *scan) refine(in *stream, b *partialBlock, which uint64) {
	for which != 0 {
		count := min(bits.OnesCount64(which), 32)
		corrections := in.take(uint8(count))
		for ; count > 0; count, which = count-1, which&(which-1) {
			coefficient := &b.coefficients[bits.TrailingZeros64(which)&63]
			*coefficient += (*coefficient>>15 | 1) * int16(corrections>>((count-1)&63)&1) << (s.dropped & 15)
		}
	}
}

func (c *component) reconstruct() {
	var block [64]int32
	for i := range c.blocks {
		b := &c.blocks[i]
		for left := b.set | 1; left != 0; left &= left - 1 {
			k := bits.TrailingZeros64(left) & 63
			block[zigzag[k]&63] = int32(b.coefficients[k]) * c.quantiser[k]
		}
		c.put(i%(c.stride/8), i/(c.stride/8), &block, b.set == 0)
	}
}
