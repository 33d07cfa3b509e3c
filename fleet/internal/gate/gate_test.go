package gate

import (
	"slices"
	"testing"
	"time"
)

type shape struct {
	medianMs, tailMs, celsius float64
	fallbackShare             float64
}

func (s shape) figures() Figures {
	f := Figures{Requests: 2000, ServingMs: 1000, FallbackMs: int64(1000 * s.fallbackShare), TemperatureC: &s.celsius}
	f.Latency.Add(time.Duration(s.medianMs*1e6), 1900)
	f.Latency.Add(time.Duration(s.tailMs*1e6), 100)
	return f
}

func group(n int, class string, before, after shape) []Subject {
	return slices.Repeat([]Subject{{Class: class, LimitC: new(75.0), Before: before.figures(), After: after.figures()}}, n)
}

func TestWhatTheGatesBlameOnAChange(t *testing.T) {
	usual, slow, warm := shape{10, 20, 50, 0}, shape{14, 28, 50, 0}, shape{10, 20, 57, 0}
	brink, tipped := shape{10, 20, 74, 0}, shape{10, 20, 74, 0.8}
	steady := group(8, "pi", usual, usual)
	for name, c := range map[string]struct {
		canaries, controls []Subject
		failing            string
	}{
		"only the tail is slower":                              {group(3, "pi", usual, shape{10, 30, 50, 0}), steady, "p99 latency"},
		"everyone is slower":                                   {group(3, "pi", usual, slow), group(8, "pi", usual, slow), ""},
		"only the others are faster":                           {group(3, "pi", slow, slow), group(8, "pi", slow, usual), ""},
		"one canary of three is slower":                        {append(group(2, "pi", usual, usual), group(1, "pi", usual, slow)...), steady, ""},
		"a lone canary is slower":                              {group(1, "pi", usual, slow), nil, "median latency"},
		"one kind of board is slower":                          {append(group(10, "pi", usual, usual), group(2, "orin", usual, slow)...), steady, "median latency"},
		"the canaries are warmer":                              {group(3, "pi", usual, warm), steady, "temperature"},
		"the day is warmer":                                    {group(3, "pi", usual, warm), group(8, "pi", usual, warm), ""},
		"their kind of board is warmer":                        {group(3, "orin", usual, warm), append(group(3, "orin", usual, warm), steady...), ""},
		"the day warms those that are not held at their limit": {group(3, "pi", usual, warm), append(group(8, "pi", brink, tipped), group(3, "pi", usual, warm)...), ""},
		"cool canaries step down":                              {group(3, "pi", usual, shape{10, 20, 50, 0.8}), steady, "time on fallback variants"},
		"canaries on the brink step down":                      {group(3, "pi", brink, tipped), steady, ""},
		"and others on the brink do not":                       {group(3, "pi", brink, tipped), group(8, "pi", brink, brink), "time on fallback variants"},
	} {
		failing := ""
		if failure := Judge(defaults, Look{}, c.canaries, c.controls).Failure; failure != nil {
			failing = failure.Measure
		}
		if failing != c.failing {
			t.Errorf("%s: %q failed, want %q", name, failing, c.failing)
		}
	}
}
