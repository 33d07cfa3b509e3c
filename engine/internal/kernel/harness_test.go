package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"edged/engine/internal/kernel/guard"
)

// trial makes a routine's operands, each of exactly the size that it may touch, and against a guard page.
type trial struct {
	*testing.T
	*Set
	random  *rand.Rand
	atStart bool
}

func eachSet(t *testing.T, test func(trial)) {
	for _, set := range Supported() {
		t.Run(set.Name, func(t *testing.T) {
			for seed := range uint64(4) {
				test(trial{t, set, rand.New(rand.NewPCG(seed, 0)), seed%2 == 1})
			}
		})
	}
}

// storedByte is how a set keeps an int8.
type storedByte interface{ byte | int16 }

func eachSetWithBytes(t *testing.T, narrow, wide func(trial)) {
	eachSet(t, func(t trial) {
		if t.ByteSize == 2 {
			wide(t)
		} else if t.MultiplyBytes != nil {
			narrow(t)
		}
	})
}

func (t trial) between(low, high int) int { return low + t.random.IntN(high-low+1) }

func made[T any](t trial, count int, element func(i int) T) []T {
	list := guard.Slice[T](t.T, count, t.atStart)
	for i := range list {
		list[i] = element(i)
	}
	return list
}

func (t trial) floats(count int, bound float32) []float32 {
	return made(t, count, func(int) float32 { return bound * (2*t.random.Float32() - 1) })
}

func randomBytes[T storedByte](t trial, count int) []T {
	return made(t, count, func(int) T { return T(int8(t.random.Uint32())) })
}

// number reads a byte as the set's integer routines do.
func number[T storedByte](t trial, b T) int {
	if t.ByteOffset == 0 {
		return int(int8(b))
	}
	return int(b)
}

func at[T any](list []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(list)) }

// extent is the elements from the start of the first row to the end of the last.
func extent(rows, pitch, columns int) int { return (rows-1)*pitch + columns }

// compare also sees a write between rows, if want began as a copy of got.
func compare[T float32 | int32 | storedByte](t trial, name string, got, want []T, relative, absolute float64) {
	t.Helper()
	for i := range want {
		g, w := float64(got[i]), float64(want[i])
		if near := !math.IsInf(w, 0) && math.Abs(g-w) <= absolute+relative*math.Abs(w); !near && g != w && (!math.IsNaN(g) || !math.IsNaN(w)) {
			t.Errorf("%s: element %d of %d is %v, want %v", name, i, len(want), got[i], want[i])
			return
		}
	}
}
