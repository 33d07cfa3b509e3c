package governor

import (
	"slices"
	"strings"
	"testing"
)

func learn(t *testing.T, board *fakeBoard) *Knowledge {
	b := newBench()
	b.board = board
	if b.run(10); b.Knowledge() != nil {
		t.Error("it claims to know the board after 10 s")
	}
	b.run(900)
	known := b.Knowledge()
	if known == nil || known.Check() != nil {
		t.Fatalf("got %+v", known)
	}
	return known
}

func TestWhatIsRememberedIsUsedOnlyWhileItHolds(t *testing.T) {
	known := learn(t, newFakeBoard(65, 10, 5, 18, 95))
	for name, c := range map[string]struct {
		*fakeBoard
		sensor        string
		used, dropped bool
	}{
		"the same board": {fakeBoard: newFakeBoard(65, 10, 5, 18, 95), used: true},
		"a warmer room":  {fakeBoard: newFakeBoard(66, 10, 5, 18, 95), used: true},
		"a dead fan":     {fakeBoard: newFakeBoard(64, 10, 5, 70, 120), dropped: true},
		"no heat sink":   {fakeBoard: newFakeBoard(58, 35, 2, 40, 40), dropped: true},
		"another sensor": {fakeBoard: newFakeBoard(58, 35, 2, 40, 40), sensor: "other"},
	} {
		b := newBench()
		b.board, b.Sensor = c.fakeBoard, c.sensor
		b.Remember(known)
		b.run(2)
		used := b.heat.board.estimator == b.heat.recall.estimator
		b.run(300)
		dropped := slices.ContainsFunc(b.events, func(e Event) bool { return strings.Contains(e.Reason, "no longer heats as it did") })
		if c.overrun > 0 || c.used && !used || dropped != c.dropped || c.dropped && b.Knowledge().Resembles(known) {
			t.Errorf("%s: over the limit for %d steps; used %t, dropped %t", name, c.overrun, used, dropped)
		}
	}
}

func TestASensorThatNeverMovesTeachesNothing(t *testing.T) {
	b := newBench()
	if b.run(600); b.Knowledge() != nil {
		t.Errorf("got %+v", b.Knowledge())
	}
}

func TestAFanThatDiesIsNoticedOnce(t *testing.T) {
	b := newBench()
	b.board = newFakeBoard(65, 10, 5, 18, 95)
	notices := func() (count int) {
		for _, e := range b.events {
			count += strings.Count(e.Reason, "look at its fan")
		}
		return count
	}
	b.run(1200)
	before := notices()
	b.board.rise[1], b.board.tau[1] = 50, 260
	b.run(1200)
	if before != 0 || notices() != 1 || b.board.overrun > 2 {
		t.Errorf("%d notices before and %d after; over the limit for %d steps", before, notices(), b.board.overrun)
	}
}
