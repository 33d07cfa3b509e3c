package vulkan

import (
	"slices"
	"testing"
	"time"

	"edged/engine/internal/gpu/dispatch"
)

func TestOnlyTheClocksValidBitsCount(t *testing.T) {
	for _, c := range []struct {
		bits       int
		start, end uint64
		want       time.Duration
	}{
		{36, 1<<36 - 10, 5, 30},
		{36, 7, 7 + 5e9, 10 * time.Second},
		{64, 1<<64 - 10, 5, 30},
		{64, 7, 7 + 1<<40, 2 << 40},
	} {
		p := &physical{timestampBits: c.bits}
		p.properties.Limits.TimestampPeriod = 2
		if got := p.between(c.start, c.end); got != c.want {
			t.Errorf("from %d to %d in %d bits is %v, not %v", c.start, c.end, c.bits, got, c.want)
		}
	}
}

// With no valid bits, a timestamp would make every time zero.
func TestAQueueWithNoClockIsProfiledAndTuned(t *testing.T) {
	d, _ := openValidated(t, "pi")
	d.timestampBits = 0
	p := load(t, d, smallConv(t, d))
	if err := p.Run(); err != nil {
		t.Fatal(err)
	}
	timings, err := p.Profile()
	if err != nil || len(timings) == 0 || slices.ContainsFunc(timings, func(step Timing) bool { return step.Took <= 0 }) {
		t.Errorf("profiled %v, %v", timings, err)
	}

	conv := smallConv(t, d).Steps[1]
	times, err := d.race(*conv, []dispatch.Kernel{conv.Kernel, conv.Alternatives[0]})
	if err != nil || slices.Min(times) <= 0 || slices.Max(times) == disqualified {
		t.Errorf("raced %v, %v", times, err)
	}
}
