package jpeg

import "encoding/binary"

// The transform is Loeffler, Ligtenberg and Moschytz's, in the fixed point
// that libjpeg uses by default, so that the two round alike.
const (
	fraction = 13 // bits of the constants
	guard    = 2  // bits kept between the two passes
)

func inversePortable(block *[64]int32, samples []byte, stride int) {
	var turned, result [64]int32
	pass(block, &turned, 1<<(fraction-guard-1), fraction-guard)
	const shift = fraction + guard + 3
	pass(&turned, &result, 1<<(shift-1)+128<<shift, shift)
	for y := range 8 {
		v, out := (*[8]int32)(result[8*y:]), (*[8]byte)(samples[y*stride:])
		if uint32(v[0]|v[1]|v[2]|v[3]|v[4]|v[5]|v[6]|v[7]) > 255 {
			for x := range v {
				v[x] = min(max(v[x], 0), 255)
			}
		}
		out[0], out[1], out[2], out[3] = byte(v[0]), byte(v[1]), byte(v[2]), byte(v[3])
		out[4], out[5], out[6], out[7] = byte(v[4]), byte(v[5]), byte(v[6]), byte(v[7])
	}
	*block = [64]int32{}
}

// inverseFlat is for a block with only its first coefficient.
func inverseFlat(block *[64]int32, samples []byte, stride int) {
	row := uint64(min(max((block[0]+4)>>3+128, 0), 255)) * 0x0101010101010101
	for y := range 8 {
		binary.LittleEndian.PutUint64(samples[y*stride:], row)
	}
	block[0] = 0
}

// pass transforms each column of in to a row of out.
func pass(in, out *[64]int32, bias int32, shift uint) {
	shift &= 31
	for i := range 8 {
		row := (*[8]int32)(out[8*i:])
		sum, difference := (in[i]+in[i+32])<<fraction+bias, (in[i]-in[i+32])<<fraction+bias
		turn := (in[i+16] + in[i+48]) * 4433
		wide, narrow := turn+in[i+16]*6270, turn-in[i+48]*15137

		a, b, c, d := in[i+56], in[i+40], in[i+24], in[i+8]
		all := (a + b + c + d) * 9633
		ac, bd := all-(a+c)*16069, all-(b+d)*3196
		ad, bc := (a+d)*7373, (b+c)*20995

		even, odd := sum+wide, d*12299-ad+bd
		row[0], row[7] = (even+odd)>>shift, (even-odd)>>shift
		even, odd = sum-wide, a*2446-ad+ac
		row[3], row[4] = (even+odd)>>shift, (even-odd)>>shift
		even, odd = difference+narrow, c*25172-bc+ac
		row[1], row[6] = (even+odd)>>shift, (even-odd)>>shift
		even, odd = difference-narrow, b*16819-bc+bd
		row[2], row[5] = (even+odd)>>shift, (even-odd)>>shift
	}
}
