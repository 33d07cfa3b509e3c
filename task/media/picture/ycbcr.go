package picture

import (
	"image"
	"math"
)

// palette converts YCbCr to RGB with three look-ups.
type palette struct {
	luma, blue, red [256]int64
}

// A palette's entries add up to red at bit 48, blue at bit 32 and green at bit 16, with green's
// fraction below it. Each is raised by headroom, so that none is negative and borrows from the next.
const (
	headroom  = 1 << 10
	lanes     = 1<<48 | 1<<32 | 1<<16
	rangeBits = 0xff00 * lanes
)

var (
	fullRange  = newPalette(0, 1, 1)                  // JPEG's
	videoRange = newPalette(16, 255.0/219, 255.0/224) // cameras' and WebP's
)

// newPalette uses the weights of ITU-R BT.601.
func newPalette(black int, lumaGain, chromaGain float64) *palette {
	p := new(palette)
	fixed := func(weight float64, level int) int64 {
		return int64(math.Round(weight*chromaGain*(1<<16))) * int64(level-128)
	}
	whole := func(weight float64, level int) int64 { return (fixed(weight, level) + 1<<15) >> 16 }
	for level := range 256 {
		p.luma[level] = (int64(math.Round(lumaGain*float64(level-black)))+headroom)*lanes + 1<<15
		p.blue[level] = whole(1.772, level)<<32 - fixed(0.34414, level)
		p.red[level] = whole(1.402, level)<<48 - fixed(0.71414, level)
	}
	return p
}

func (p *palette) pixel(y, cb, cr byte) pixel {
	sum := uint64(p.luma[y] + p.blue[cb] + p.red[cr])
	if sum&rangeBits != headroom*lanes {
		sum = saturate(sum)
	}
	return pixel(sum>>48&0xff | sum&(0xff<<32|0xff<<16))
}

// saturate brings each lane's low byte to 0 or 255 if the lane is below or above that range.
func saturate(sum uint64) uint64 {
	positive := sum / headroom & lanes
	above := (sum>>8 | sum>>9) & lanes
	return (sum | above*0xff) & (positive * 0xff)
}

// chromaRows interpolates halved chroma between its samples, and rounds as libjpeg does.
type chromaRows struct {
	*image.YCbCr
	colours      *palette
	halfX, halfY int      // 1 along an axis that is halved
	blended      []uint32 // one row of Cb, with Cr 16 bits above, times four
}

const bothChromas = 1 | 1<<16

func rowsOfYCbCr(m *image.YCbCr, colours *palette) rowReader {
	c := &chromaRows{YCbCr: m, colours: colours}
	switch m.SubsampleRatio {
	case image.YCbCrSubsampleRatio420:
		c.halfX, c.halfY = 1, 1
	case image.YCbCrSubsampleRatio422:
		c.halfX = 1
	case image.YCbCrSubsampleRatio440:
		c.halfY = 1
	default: // 4:4:4, the only other that the decoders give
		return c.whole
	}
	c.blended = make([]uint32, (m.Rect.Dx()+c.halfX)>>c.halfX+2)
	return c.interpolated
}

func (c *chromaRows) whole(x, y int, into []pixel) {
	luma, blue, red := c.Y[c.YOffset(x, y):][:len(into)], c.Cb[c.COffset(x, y):][:len(into)], c.Cr[c.COffset(x, y):][:len(into)]
	colours := c.colours
	for i := range into {
		into[i] = colours.pixel(luma[i], blue[i], red[i])
	}
}

// blend mixes the two chroma rows nearest to y, three to one. Sample i goes to blended[i+1], so that the ends can repeat.
func (c *chromaRows) blend(from, to, y int) {
	near := y >> c.halfY
	far := min(max(near+c.halfY*(2*(y&1)-1), 0), (c.Rect.Dy()-1)>>c.halfY)
	last := len(c.blended) - 1
	from, to = max(from, 0), min(to, last-1)
	into := c.blended[from+1 : to+1]
	nearBlue, nearRed := c.Cb[near*c.CStride+from:][:len(into)], c.Cr[near*c.CStride+from:][:len(into)]
	farBlue, farRed := c.Cb[far*c.CStride+from:][:len(into)], c.Cr[far*c.CStride+from:][:len(into)]
	for i := range into {
		into[i] = 3*(uint32(nearBlue[i])|uint32(nearRed[i])<<16) + (uint32(farBlue[i]) | uint32(farRed[i])<<16)
	}
	c.blended[0], c.blended[last] = c.blended[1], c.blended[last-1]
}

func (c *chromaRows) interpolated(x, y int, into []pixel) {
	c.blend(x>>c.halfX-1, (x+len(into))>>c.halfX+2, y)
	luma, colours := c.Y[c.YOffset(x, y):][:len(into)], c.colours
	if c.halfX == 0 {
		for i, chroma := range c.blended[x+1:][:len(into)] {
			chroma += uint32(1+y&1) * bothChromas
			into[i] = colours.pixel(luma[i], byte(chroma>>2), byte(chroma>>18))
		}
		return
	}
	even, odd := uint32(4*bothChromas), uint32(8*bothChromas)
	if c.halfY == 1 {
		even, odd = 8*bothChromas, 7*bothChromas
	}
	// Between two chroma samples lie an odd pixel and then an even one.
	blended := c.blended[(x+1)>>1:]
	if x&1 == 0 {
		chroma := blended[0] + 3*blended[1] + even
		into[0] = colours.pixel(luma[0], byte(chroma>>4), byte(chroma>>20))
		into, luma, blended = into[1:], luma[1:], blended[1:]
	}
	left := blended[0]
	for i, right := range blended[1:][:len(into)/2] {
		first, second := 3*left+right+odd, left+3*right+even
		into[2*i] = colours.pixel(luma[2*i], byte(first>>4), byte(first>>20))
		into[2*i+1] = colours.pixel(luma[2*i+1], byte(second>>4), byte(second>>20))
		left = right
	}
	if last := len(into) - 1; last&1 == 0 {
		chroma := 3*left + blended[last/2+1] + odd
		into[last] = colours.pixel(luma[last], byte(chroma>>4), byte(chroma>>20))
	}
}
