package sysfs

import (
	"testing"
	"unsafe"
)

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

func FuzzParseFirmwareAnswers(f *testing.F) {
	f.Add("throttled=0x50005")
	f.Add(" VDD_CORE_A current(7)=2.0A\n VDD_CORE_V volt(15)=NaNV\n")
	f.Fuzz(func(t *testing.T, answer string) {
		if watts, ok := parseRails(answer); ok && min(max(watts, 0), maxWatts) != watts {
			t.Errorf("believed %q to be %g W", answer, watts)
		}
		if flags, ok := parseThrottled(answer); !ok && flags != 0 {
			t.Errorf("took the flags %x from the nonsense %q", flags, answer)
		}
	})
}

func TestAnEnergyCounterWraps(t *testing.T) {
	if got := spent(990, 15, 1000); got != 25 {
		t.Errorf("got %g", got)
	}
}

// vcgencmd sends six words, 4 KiB for the answer, and an end tag.
func TestTheMailboxMessageIsVcgencmds(t *testing.T) {
	var m mailboxMessage
	if unsafe.Offsetof(m.text) != 24 || unsafe.Sizeof(m) != 24+4096+4 {
		t.Errorf("the text starts at %d of %d bytes", unsafe.Offsetof(m.text), unsafe.Sizeof(m))
	}
}
