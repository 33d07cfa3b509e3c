package tensor

import (
	"math"
	"testing"

	"github.com/x448/float16"
)

func TestHalfBitsAgreesWithTheLibrary(t *testing.T) {
	for high := range uint32(1 << 19) {
		for _, low := range []uint32{0, 0xFFF, 0x1000, 0x1001, 0x1FFF} {
			if v := math.Float32frombits(high<<13 | low); HalfBits(v) != float16.Fromfloat32(v).Bits() {
				t.Fatalf("%g gives %#x", v, HalfBits(v))
			}
		}
	}
}
