package telemetry

import (
	"math"
	"testing"
	"time"
)

func TestLatencyFollowsRecentRequests(t *testing.T) {
	var l Latency
	expect := func(q float64, want time.Duration) {
		t.Helper()
		if got := l.Quantile(q); math.Abs(float64(got-want)) > 0.0101*float64(want) {
			t.Errorf("quantile %g: got %s, want %s", q, got, want)
		}
	}
	expect(0.5, 0)
	for ms := range 1001 {
		l.Observe(epoch, time.Duration(ms)*time.Millisecond)
	}
	expect(0.5, 500*time.Millisecond)
	expect(0.99, 990*time.Millisecond)

	l.Observe(epoch.Add(40*time.Second), time.Millisecond)
	expect(1, time.Second)
	l.Observe(epoch.Add(80*time.Second), 2*time.Millisecond)
	expect(0, time.Millisecond)
	expect(1, 2*time.Millisecond)
	l.Observe(epoch.Add(time.Hour), 7*time.Millisecond)
	expect(0, 7*time.Millisecond)
}
