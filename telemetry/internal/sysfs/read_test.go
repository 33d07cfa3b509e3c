package sysfs

import "testing"

func FuzzParseCelsius(f *testing.F) {
	for _, seed := range []string{"48312", "-256000", "NaN", "1e999", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if degrees, ok := parseCelsius(text); ok && (min(max(degrees, coldestC), hottestC) != degrees) {
			t.Errorf("believed %q to be %g °C", text, degrees)
		}
	})
}
