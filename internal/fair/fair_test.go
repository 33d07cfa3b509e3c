package fair

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func join(t *testing.T, q *Queue, key string, size int64) *Claim {
	t.Helper()
	c, err := q.Join(key, size)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func granted(c *Claim) bool {
	select {
	case <-c.Granted():
		return true
	default:
		return false
	}
}

func TestLanesTakeTurnsHoweverLongOneIs(t *testing.T) {
	q := &Queue{Capacity: 1, Share: 1, Waiting: 9}
	var claims []*Claim
	for _, key := range "aaaaabbc" {
		claims = append(claims, join(t, q, string(key), 1))
	}
	order := ""
	for len(claims) > 0 {
		i := slices.IndexFunc(claims, granted)
		order += claims[i].lane.key.(string)
		claims[i].Release()
		claims = slices.Delete(claims, i, i+1)
	}
	if order != "aabcabaa" {
		t.Errorf("served %s", order)
	}
}

func TestAFloodLeavesRoomForOthersAndIsBounded(t *testing.T) {
	q := &Queue{Capacity: 4, Share: 3, Waiting: 2}
	first := join(t, q, "flood", 3)
	second, third := join(t, q, "flood", 1), join(t, q, "flood", 1)
	if _, err := q.Join("flood", 1); !errors.Is(err, ErrFull) || granted(second) || !granted(join(t, q, "other", 1)) {
		t.Fatalf("got %v", err)
	}
	first.Shrink(2)
	if !granted(second) || granted(third) {
		t.Error("shrinking by one did not admit exactly the next")
	}
}

func TestSmallClaimsCannotStarveALargeOne(t *testing.T) {
	q := &Queue{Capacity: 4, Share: 4, Waiting: 9}
	small, large, later := join(t, q, "a", 1), join(t, q, "b", 99), join(t, q, "c", 1)
	small.Release()
	if !granted(large) || granted(later) {
		t.Error("the large claim was overtaken")
	}
}

func TestGivingUpFreesThePlace(t *testing.T) {
	q := &Queue{Capacity: 1, Share: 1, Waiting: 1}
	join(t, q, "a", 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 2 {
		if _, err := q.Acquire(ctx, "a", 1); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
}

func TestRandomUseStaysWithinCapacityAndLeavesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	q := &Queue{Capacity: 100, Share: 60, Waiting: 1000}
	var claims []*Claim
	for step := 0; step < 5000 || len(claims) > 0; step++ {
		if step < 5000 && (len(claims) == 0 || random.IntN(2) == 0) {
			claims = append(claims, join(t, q, string(rune('a'+random.IntN(4))), random.Int64N(120)))
		} else {
			i := random.IntN(len(claims))
			claims[i].Release()
			claims = slices.Delete(claims, i, i+1)
		}
		var sum int64
		for _, c := range claims {
			if granted(c) {
				sum += c.size
			}
		}
		if held, waiting := q.Load(); held != sum || held > q.Capacity || held == 0 && waiting > 0 {
			t.Fatalf("step %d: %d held of %d granted, and %d wait", step, held, sum, waiting)
		}
	}
	if len(q.lanes) > 0 {
		t.Errorf("%d lanes remain", len(q.lanes))
	}
}
