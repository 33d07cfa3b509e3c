package human

import "testing"

func TestJoules(t *testing.T) {
	for joules, want := range map[float64]string{0: "0 J", 0.04153: "41.5 mJ", 0.99999: "1 J", 0.00000123: "1.23 µJ", 12345: "12.3 kJ"} {
		if got := Joules(joules); got != want {
			t.Errorf("%g: got %q, want %q", joules, got, want)
		}
	}
}
