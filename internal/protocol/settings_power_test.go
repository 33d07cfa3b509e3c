package protocol

import "testing"

func TestAPowerBudgetIsASetting(t *testing.T) {
	for value, want := range map[string]float64{"7.5": 7.5, "1000": 1000, "0": 0, "-3": 0, "5000": 0, "NaN": 0, "7 W": 0} {
		var s Settings
		if err := s.Set("limit_w", value); s.LimitW != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %g, %v", value, s.LimitW, err)
		}
	}
}
