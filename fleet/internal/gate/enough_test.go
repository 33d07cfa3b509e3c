package gate

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

// load is what a device does in each sample of ten seconds.
type load struct {
	requests, errors, slow int64 // the slow ones take five times as long
	ms                     float64
	variant                string // if it has stepped down
	celsius, warmsC        float64
	joules                 float64
	crashes                int64 // in the first sample
}

func (l load) samples(n int) []protocol.Sample {
	var samples []protocol.Sample
	for i := range n {
		m := protocol.ModelSample{Name: "m", Variant: cmp.Or(l.variant, "best"), Fallback: l.variant != "", ServingMs: 10_000, Errors: l.errors}
		m.Latency.Add(time.Duration(cmp.Or(l.ms, 10)*1e6), l.requests-l.slow)
		m.Latency.Add(time.Duration(cmp.Or(l.ms, 10)*5e6), l.slow)
		m.Energy = protocol.Energy{Joules: cmp.Or(l.joules, 1) * float64(l.requests), Answers: l.requests}
		if i == 0 {
			m.Restarts = l.crashes
		}
		celsius := cmp.Or(l.celsius, 50) + l.warmsC*float64(i+1)
		samples = append(samples, protocol.Sample{TimeMs: int64(i) * 10_000, SpanMs: 10_000, TemperatureC: &celsius, Models: []protocol.ModelSample{m}})
	}
	return samples
}

// watched is a device after five minutes of one load and so many samples of another.
func watched(before, after load, samples int) Subject {
	return Subject{Class: "pi", LimitC: new(85.0), Before: Sum(before.samples(30), "m", ""), After: Sum(after.samples(samples), "m", "")}
}

func lookAfter(samples int) Look {
	return Look{Elapsed: time.Duration(samples) * 10 * time.Second, Soak: 5 * time.Minute, MayEndEarly: true, Interim: samples%6 != 0}
}

func finding(r Result, measure string) api.Finding {
	for _, f := range r.Findings {
		if f.Measure == measure {
			return f
		}
	}
	return api.Finding{}
}

func TestWhenALoneDevicesSoakEnds(t *testing.T) {
	busy := load{requests: 100}
	for name, c := range map[string]struct {
		before, after load
		seconds       int
		failing       string
	}{
		"ten requests a second":                  {busy, busy, 30, ""},
		"two a second":                           {load{requests: 20}, load{requests: 20}, 80, ""},
		"faster":                                 {busy, load{requests: 100, ms: 5}, 30, ""},
		"idle":                                   {load{}, load{}, 30, ""},
		"the traffic has stopped":                {busy, load{}, 300, ""},
		"stepped down all along":                 {load{requests: 100, variant: "light"}, load{requests: 100, variant: "light"}, 30, ""},
		"a little slower, so it may heat":        {busy, load{requests: 100, ms: 11.5}, 60, ""},
		"more energy, so it may heat":            {busy, load{requests: 100, joules: 1.3}, 60, ""},
		"more energy, and it warms slowly":       {busy, load{requests: 100, joules: 1.3, warmsC: 0.3}, 300, ""},
		"the same work, but it warms":            {busy, load{requests: 100, warmsC: 0.7}, 180, "temperature"},
		"it warms since its traffic has begun":   {load{requests: 2}, load{requests: 100, warmsC: 1}, 30, ""},
		"it was warming already":                 {load{requests: 100, celsius: 20, warmsC: 1}, load{requests: 100, warmsC: 1}, 30, ""},
		"30% slower waits for a full look":       {busy, load{requests: 100, ms: 13}, 60, medianLatency},
		"twice as slow does not":                 {busy, load{requests: 100, ms: 20}, 30, medianLatency},
		"slower on the same lighter variant":     {load{requests: 100, variant: "light"}, load{requests: 100, variant: "light", ms: 20}, 30, "median latency while stepped down"},
		"on another, which cannot be compared":   {load{requests: 100, variant: "light"}, load{requests: 100, variant: "tiny", ms: 20}, 30, ""},
		"one request in twenty is slow":          {busy, load{requests: 100, slow: 5}, 30, "p99 latency"},
		"3% fail":                                {busy, load{requests: 100, errors: 3}, 60, "failed requests"},
		"one crash":                              {busy, load{requests: 100, crashes: 1}, 60, "worker crashes"},
		"one crash, but half the requests fail":  {busy, load{requests: 100, errors: 100, crashes: 1}, 30, "failed requests"},
		"it steps down, although it is not warm": {load{requests: 2}, load{requests: 2, variant: "light"}, 60, "time on fallback variants"},
	} {
		for samples := 1; ; samples++ {
			result := Judge(defaults, lookAfter(samples), []Subject{watched(c.before, c.after, samples)}, nil)
			if result.Failure == nil && len(result.Awaits) > 0 {
				continue
			}
			if failure := cmp.Or(result.Failure, &api.Finding{}); 10*samples != c.seconds || failure.Measure != c.failing {
				t.Errorf("%s: it ended after %d s with %q, want %d s with %q", name, 10*samples, failure.Reason, c.seconds, c.failing)
			}
			break
		}
	}
}

func TestABurstOfOtherWorkDoesNotFailALoneDevice(t *testing.T) {
	busy := load{requests: 100}
	lone := watched(busy, busy, 0)
	lone.After = Sum(slices.Concat(busy.samples(5), load{requests: 100, slow: 60}.samples(1)), "m", "")
	if result := Judge(defaults, lookAfter(6), []Subject{lone}, nil); result.Failure != nil || len(result.Awaits) > 0 {
		t.Errorf("%+v", result)
	}
}

func TestALoneDeviceMayWarmMoreSinceAnOldBaseline(t *testing.T) {
	for minutes, fails := range map[int64]bool{0: true, 25: false} {
		lone := watched(load{requests: 100}, load{requests: 100, celsius: 60}, 30)
		for i := range lone.After.Temperatures {
			lone.After.Temperatures[i].TimeMs += (5 + minutes) * 60_000
		}
		if result := Judge(defaults, lookAfter(30), []Subject{lone}, nil); (result.Failure != nil) != fails {
			t.Errorf("%d minutes later: %+v", minutes, result.Findings)
		}
	}
}

func TestAGateThatJudgedTooFewDevicesNeverPasses(t *testing.T) {
	busy, down := load{requests: 100}, load{requests: 100, variant: "light", celsius: 84}
	canaries := append(slices.Repeat([]Subject{watched(down, down, 30)}, 9), watched(busy, busy, 30))
	result := Judge(defaults, lookAfter(30), canaries, nil)
	for measure, verdict := range map[string]string{
		"failed requests": api.Passed, "median latency while stepped down": api.Passed,
		"p99 latency": api.TooFew, medianLatency: api.TooFew, "temperature": api.TooFew, "time on fallback variants": api.TooFew,
	} {
		if f := finding(result, measure); f.Verdict != verdict {
			t.Errorf("%s: %+v, want %q", measure, f, verdict)
		}
	}
	if !result.Thin {
		t.Error("the wave should be widened")
	}
	for _, f := range Judge(defaults, lookAfter(1), []Subject{watched(busy, busy, 1)}, nil).Findings {
		if f.Verdict != api.Undecided && f.Gate != Answers { // which has no summaries to judge
			t.Errorf("after ten seconds: %+v", f)
		}
	}
}

func TestAReasonShowsOnlyComparableDevicesFigures(t *testing.T) {
	slower := slices.Repeat([]Subject{watched(load{requests: 100}, load{requests: 100, ms: 18}, 6)}, 3)
	other := watched(load{requests: 100, ms: 120}, load{requests: 100, ms: 125}, 6)
	other.Class = "another board"
	others := slices.Repeat([]Subject{other}, 8)
	peer := watched(load{requests: 100}, load{requests: 100}, 6)
	for want, controls := range map[string][]Subject{
		"while other kinds of device without the change moved by +4%":  others,
		"while like devices without the change went from 10.1 to 10.1": append(others, peer),
	} {
		if reason := Judge(defaults, lookAfter(6), slower, controls).Failure.Reason; !strings.HasPrefix(reason, "median latency rose on 3 of 3") || !strings.Contains(reason, want) {
			t.Errorf("got %q, want %q", reason, want)
		}
	}
}
