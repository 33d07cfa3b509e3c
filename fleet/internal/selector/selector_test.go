package selector

import "testing"

func jetson(key string) string {
	return map[string]string{"site": "North Yard", "board": "NVIDIA Jetson Orin Nano", "memory": "8589934592", "ring": "2"}[key]
}

func TestSelectors(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, " SITE = north yard ,": true, "site=north": false, "site==south|north*": true, "site!=north*": false,
		"board=*jetson*nano": true, "board=*nano*jetson": false, "board=nvidia*a": false,
		"memory>=8GiB": true, "memory>=9 gb": false, "memory<=4g": false, "ring<=2,ring>=1.5": true, "site>=1": false,
		"memory>4GB": true, "memory>8GiB": false, "ring<2": false, "ring < 3": true, "colour<1": false, "colour<=0": false,
		"colour=*": false, "colour=": true, "colour!=red": true, "site=*": true,
	} {
		if s, err := Parse(text); err != nil || s.Matches(jetson) != want {
			t.Errorf("%q gave %v, want %v (%v)", text, !want, want, err)
		}
	}
	for _, text := range []string{"north", "=x", "memory>", "memory> =4", "memory<>4", "memory>=lots", "a b=c", ","} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("b=*x|y, a >= 4GiB")
	f.Add("a= =b")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if err != nil || len(s.String()) > maxBytes {
			return
		}
		if again, err := Parse(s.String()); err != nil || again.String() != s.String() || again.Matches(jetson) != s.Matches(jetson) {
			t.Errorf("%q is stored as %q, which reads as %q (%v)", text, s, again, err)
		}
	})
}
