package governor

import "math"

// timeConstants are those of the board's parts, in seconds. They lie close enough together for a blend of them to
// stand in for any real board's. So only their rises need learning, and the temperature is linear in those.
var timeConstants = [...]float64{0.7, 2, 6, 18, 55, 170, 500}

const (
	parts = len(timeConstants)
	// The first fastParts are the die, and the rest are the board and its case.
	fastParts = 3

	// Each source of heat has a slot. Variants beyond maxSlots share plainSlot, whose weight is 1.
	plainSlot, othersSlot, firstSlot = 0, 1, 2
	maxSlots                         = firstSlot + 24

	maxLag = 2.5 // of the sensor, in seconds
)

// byPart has a number for each part of the board.
type byPart [parts]float64

// warmth is how far each source has brought each part, at one moment, towards that part's full rise.
type warmth struct {
	at      float64
	sources [maxSlots]byPart
}

// history is the warmth at each step that the sensor may yet be reporting, newest first.
type history struct {
	steps [int(maxLag*4) + 2]warmth
	slots int // in use
}

func keeps(elapsed float64) (keep byPart) {
	for k, tau := range timeConstants {
		keep[k] = math.Exp(-elapsed / tau)
	}
	return keep
}

func (h *history) advance(w *work, elapsed float64) {
	copy(h.steps[1:], h.steps[:])
	now := &h.steps[0]
	now.at += elapsed
	for k, keep := range keeps(elapsed) {
		for slot := range h.slots {
			now.sources[slot][k] = w[slot] + keep*(now.sources[slot][k]-w[slot])
		}
	}
}

// settle takes a source to have run at that share for ever.
func (h *history) settle(slot int, share float64) {
	for i := range h.steps {
		for k := range parts {
			h.steps[i].sources[slot][k] = share
		}
	}
}

// retire frees a slot, whose heat is still in the board.
func (h *history) retire(slot int, weight float64) {
	for i := range h.steps {
		sources := &h.steps[i].sources
		for k := range parts {
			sources[plainSlot][k] += weight * sources[slot][k]
		}
		sources[slot] = byPart{}
	}
}

// around returns the steps on either side of a moment lag seconds ago, and how far it lies towards the older.
func (h *history) around(lag float64) (newer, older *warmth, share float64) {
	at, i := h.steps[0].at-lag, 0
	for i < len(h.steps)-2 && h.steps[i+1].at > at {
		i++
	}
	newer, older = &h.steps[i], &h.steps[i+1]
	return newer, older, min((newer.at-at)/max(newer.at-older.at, 1e-3), 1)
}
