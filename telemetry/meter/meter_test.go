package meter

import (
	"testing"
	"testing/synctest"
	"time"

	"edged/internal/protocol"
)

func TestASampleSplitsTimeAndRequestsByVariant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Meter
		best := protocol.ModelReport{Name: "m", Version: "1", Digest: "d", Variant: "best"}
		light := protocol.ModelReport{Name: "m", Version: "1", Digest: "d", Variant: "light", Fallback: true, Restarts: 2}
		hot := protocol.Report{Models: []protocol.ModelReport{light}, TemperatureC: new(80.123), Vitals: protocol.Vitals{Throttled: true}}

		m.Observe(protocol.Report{Models: []protocol.ModelReport{best}})
		m.Request(sourceOf(best), 20*time.Millisecond, false)
		m.Request(sourceOf(best), 0, true)
		time.Sleep(7 * time.Second)
		m.Event("governor", "too hot")
		m.Observe(hot)
		time.Sleep(3 * time.Second)
		m.Observe(hot)

		s := m.Take()
		if s.SpanMs != 10_000 || s.ThrottledMs != 3000 || *s.TemperatureC != 80.12 || s.Events[0].AgoMs != 3000 {
			t.Errorf("the sample is %+v", s)
		}
		if a, b := s.Models[0], s.Models[1]; a.ServingMs != 7000 || a.Errors != 1 || a.Latency.Count() != 1 || b.ServingMs != 3000 || b.Restarts != 2 || !b.Fallback {
			t.Errorf("its models are %+v", s.Models)
		}
		time.Sleep(time.Second)
		m.Observe(hot)
		if next := m.Take(); next.SpanMs != 1000 || len(next.Models) != 1 || next.Models[0].Restarts != 0 || len(next.Events) != 0 {
			t.Errorf("the next sample is %+v", next)
		}
	})
}

func TestAMixOfVariantsIsOnAFallbackOnlyForItsShareOfTheRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Meter
		best := protocol.ModelReport{Name: "m", Version: "1", Variant: "best"}
		light := protocol.ModelReport{Name: "m", Version: "1", Variant: "light", Fallback: true}
		mixing := protocol.Report{Models: []protocol.ModelReport{light}}
		m.Observe(mixing)
		for _, by := range []protocol.ModelReport{best, best, best, light} {
			m.Request(sourceOf(by), time.Millisecond, false)
		}
		time.Sleep(8 * time.Second)
		m.Observe(mixing)
		time.Sleep(time.Second)
		m.Observe(mixing)
		if s := m.Take(); s.Models[0].ServingMs != 6000 || s.Models[1].ServingMs != 3000 {
			t.Errorf("its models are %+v", s.Models)
		}
	})
}
