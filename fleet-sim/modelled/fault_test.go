package modelled

import (
	"testing"
	"time"
)

func TestFaultScripts(t *testing.T) {
	for text, want := range map[string]Fault{
		"slower":                           {Kind: Slower, Amount: 40, Share: 100},
		" Hotter = 6°C , version = 2.0-RC": {Kind: Hotter, Amount: 6, Version: "2.0-RC", Share: 100},
		"silent,at=1m,for=30s,share=12.5%": {Kind: Silent, Amount: 1, At: time.Minute, For: 30 * time.Second, Share: 12.5},
	} {
		if got, err := ParseFault(text); got != want || err != nil {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "at=1m", "slower=NaN", "slower,share=200", "silent,at=-1s", "crash,crash"} {
		if _, err := ParseFault(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzParseFault(f *testing.F) {
	f.Add("slower=40%,version=2,at=1m,for=1s,share=3")
	f.Fuzz(func(t *testing.T, text string) {
		if fault, err := ParseFault(text); err == nil && !(fault.Amount > 0 && fault.Reaches(0, fault.At)) {
			t.Errorf("%q gave a fault that does nothing: %+v", text, fault)
		}
	})
}
