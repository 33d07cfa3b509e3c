package rollout

import (
	"fmt"
	"strings"
	"testing"

	"edged/fleet/internal/api"
)

func FuzzPlan(f *testing.F) {
	f.Add("3, 10 %,100.0%", "90s", "latency", "30%")
	f.Add("1", "1h10m", "silence", "OFF")
	f.Fuzz(func(t *testing.T, waves, soak, gate, limit string) {
		p, clean, err := parsePlan(api.Plan{Waves: strings.Split(waves, ","), Soak: soak, Gates: map[string]string{gate: limit}})
		if err != nil {
			return
		}
		again, _, err := parsePlan(clean)
		if err != nil || fmt.Sprint(again) != fmt.Sprint(p) || p.waves[len(p.waves)-1].size(1000) != 1000 {
			t.Errorf("%+v is stored as %+v, which reads as %+v (%v)", p, clean, again, err)
		}
	})
}
