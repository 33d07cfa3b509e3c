package governor

import (
	"strings"
	"testing"
)

func TestAPowerBudgetHasItsOwnCause(t *testing.T) {
	b := newBench() // draws 3 W idle, 5.4 W on large, 4 W on medium and 3.4 W on small
	b.HasPower, b.Watts, b.LimitW = true, 3, 4.8
	b.run(60)
	b.expect(t, 1, "large would take the board over its power budget of 4.8 W")
	if c := b.Decision.Models[0]; c.Cause != Power || !strings.HasPrefix(c.Reason, "mixing variants to stay under 4.8 W: large ") || b.Duty != 1 {
		t.Errorf("got %+v at a duty of %g", c, b.Duty)
	}

	b.LimitW, b.rate, b.NoPacing = 4, 60, true // which is about heat alone
	b.run(60)
	b.expect(t, 2, "pacing requests, since no lighter variant is left")
	if reason := b.Explain().Reason; b.PacedFor != Power || b.Watts > 4 || b.Watts < 3.7 || !strings.Contains(reason, "its power budget: 3.9 W of 4 W") {
		t.Errorf("drawing %.2f W at a duty of %.2f for %s: %s", b.Watts, b.Duty, b.PacedFor, reason)
	}

	b.LimitW, b.rate = 0, 8
	b.run(15)
	b.expect(t, 0, "no longer pacing requests")
}

func TestABudgetUnderTheIdleDrawDoesNotSilenceTheModels(t *testing.T) {
	b := newBench()
	b.HasPower, b.Watts, b.LimitW, b.rate = true, 3, 2, 60
	b.run(120)
	if b.variant() != 2 || b.Duty != usualLeastDuty || b.Shed {
		t.Errorf("variant %d at a duty of %g", b.variant(), b.Duty)
	}
}

func TestABudgetNeedsNoThermometer(t *testing.T) {
	b := newBench()
	b.HasSensor, b.HasPower, b.Watts, b.LimitW = false, true, 3, 3.7
	b.run(30)
	if share := b.shares(60); share[0] > 0.02 || share[1] < 0.2 || share[2] < 0.4 {
		t.Errorf("the variants had %.2f of the requests", share)
	}
}
