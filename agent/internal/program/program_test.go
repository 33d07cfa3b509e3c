package program

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

const smaps = `00400000-00500000 r-xp 00000000 fd:00 7 /opt/my edged
Anonymous:             0 kB
00500000-00600000 r--p 00100000 fd:00 7 /opt/my edged
Anonymous:            64 kB
00600000-00700000 rw-p 00200000 fd:00 7 /opt/my edged
Anonymous:             0 kB
00700000-00800000 r--p 00000000 fd:00 8 /opt/model.gguf
Anonymous:             0 kB
00800000-00900000 r--p 00000000 00:00 0
Anonymous:             0 kB
`

func TestOnlyWhatTheFileCanRestoreIsUnmapped(t *testing.T) {
	if got := unchangedMappings(smaps, "/opt/my edged"); !slices.Equal(got, []mapping{{0x400000, 0x500000}}) {
		t.Errorf("got %x", got)
	}
}

func FuzzMappings(f *testing.F) {
	f.Add(smaps)
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range unchangedMappings(text, "/opt/my edged") {
			if m.start >= m.end || !strings.Contains(text, "/opt/my edged") {
				t.Errorf("made up %x", m)
			}
		}
	})
}

func TestUnmappingShrinksTheProcess(t *testing.T) {
	fileKiB := func() (size int) {
		rollup, _ := os.ReadFile("/proc/self/smaps_rollup")
		var anonymous int
		_, rest, _ := strings.Cut(string(rollup), "Rss:")
		_, _ = fmt.Sscan(rest, &size)
		_, rest, _ = strings.Cut(rest, "Anonymous:")
		_, _ = fmt.Sscan(rest, &anonymous)
		return size - anonymous
	}
	before := fileKiB()
	Unmap()
	if after := fileKiB(); after >= before {
		t.Errorf("%d KiB of files were resident, and now %d are", before, after)
	}
}
