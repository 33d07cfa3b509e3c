package kernel

import (
	"fmt"
	"slices"
	"testing"
)

// layout is a product's shape, in words.
type layout struct {
	Product
	rows, jumps            []uint32
	columns, bPitch, pitch int
	aWords, bWords, cWords int
}

func (t trial) eachTile(table [][]func(Product), test func(name string, run func(Product), l layout)) {
	for v, byHeight := range table {
		for h, run := range byHeight {
			l := layout{Product: Product{Tiles: t.between(1, 3), Depth: t.between(1, 11), AheadStep: 64}, columns: (v + 1) * t.Lanes}
			l.rows = made(t, l.Tiles*(h+1), func(i int) uint32 { return uint32(4 * min(i, 1) * t.between(0, 50)) })
			l.jumps = made(t, t.between(1, 3), func(i int) uint32 { return uint32(4 * i * t.between(0, 20)) })
			l.bPitch, l.pitch = l.columns+t.between(0, 3), l.columns+t.between(0, 3)
			l.aWords = int(slices.Max(l.rows)+slices.Max(l.jumps))/4 + l.Depth
			l.bWords, l.cWords = extent(l.Depth*len(l.jumps), l.bPitch, l.columns), extent(len(l.rows), l.pitch, l.columns)
			l.Rows, l.Jumps, l.LastJump = at(l.rows), at(l.jumps), at(l.jumps[len(l.jumps)-1:])
			l.BPitch, l.CPitch, l.ResidualPitch = 4*l.bPitch, 4*l.pitch, 4*l.pitch
			test(fmt.Sprintf("%d×%d", h+1, l.columns), run, l)
		}
	}
}

// each visits every term of every sum, with the places of its words.
func (l layout) each(visit func(c, a, b int)) {
	for row, start := range l.rows {
		for column := range l.columns {
			for k := range l.Depth * len(l.jumps) {
				visit(row*l.pitch+column, int(start+l.jumps[k/l.Depth])/4+k%l.Depth, k*l.bPitch+column)
			}
		}
	}
}

func TestEveryTileOfFloats(t *testing.T) {
	eachSet(t, func(t trial) {
		t.eachTile(t.Multiply, func(name string, run func(Product), l layout) {
			a, b, c, start, residual := t.floats(l.aWords, 1), t.floats(l.bWords, 1), t.floats(l.cWords, 1), t.floats(l.cWords, 1), t.floats(l.cWords, 1)
			l.A, l.B, l.C, l.Start, l.Low, l.High = at(a), at(b), at(c), at(start), -1, 2
			startRows, residuals := t.between(0, 1), t.between(0, 1)
			if l.StartPitch = startRows * l.CPitch; residuals == 1 {
				l.Residual = at(residual)
			}
			sums, want := map[int]float32{}, slices.Clone(c)
			l.each(func(i, ia, ib int) { sums[i] += a[ia] * b[ib] })
			for i, sum := range sums {
				want[i] = min(max(sum+start[i%l.pitch+startRows*(i-i%l.pitch)]+float32(residuals)*residual[i], l.Low), l.High)
			}
			run(l.Product)
			compare(t, name, c, want, 0, 1e-5)
		})
	})
}

func TestEveryTileOfBytes(t *testing.T) { eachSetWithBytes(t, tilesOfBytes[byte], tilesOfBytes[int16]) }

func tilesOfBytes[T storedByte](t trial) {
	perWord := 4 / t.ByteSize
	t.eachTile(t.MultiplyBytes, func(name string, run func(Product), l layout) {
		a, b, c := randomBytes[T](t, perWord*l.aWords), randomBytes[T](t, perWord*l.bWords), made(t, l.cWords, func(int) int32 { return t.random.Int32N(1000) })
		l.A, l.B, l.C, l.Start, l.StartPitch = at(a), at(b), at(c), at(c), l.CPitch
		want := slices.Clone(c)
		l.each(func(i, ia, ib int) {
			for k := range perWord {
				want[i] += int32(number(t, a[perWord*ia+k]) * int(int8(b[perWord*ib+k])))
			}
		})
		run(l.Product)
		compare(t, name, c, want, 0, 0)
	})
	t.Log("ran the integer dot product")
}
