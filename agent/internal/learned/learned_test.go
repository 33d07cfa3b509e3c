package learned

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"edged/agent/governor"
	"edged/internal/format"
)

// The format's first version, which every later release must read.
const stored = `{"v":1,"board":"pi","sensor":"cpu","lag_seconds":0.7,"parts":[{"seconds":6,"rise_c":12},{"seconds":170,"rise_c":20}]}` + "\n"

func known(slowRise float64) *governor.Knowledge {
	return &governor.Knowledge{Sensor: "cpu", LagSeconds: 0.7, Parts: []governor.Part{{Seconds: 6, RiseC: 12}, {Seconds: 170, RiseC: slowRise}}}
}

func TestWhatIsSavedIsLoaded(t *testing.T) {
	f := File{Path: filepath.Join(t.TempDir(), "new", Name), Board: "pi"}
	if _, err := f.Load(); !errors.Is(err, fs.ErrNotExist) || f.Holds(known(20)) {
		t.Fatalf("got %v", err)
	}
	if err := f.Save(known(20)); err != nil {
		t.Fatal(err)
	}
	if data, _ := os.ReadFile(f.Path); string(data) != stored {
		t.Errorf("wrote %s", data)
	}
	again := File{Path: f.Path, Board: "pi"}
	if got, err := again.Load(); err != nil || !reflect.DeepEqual(got, known(20)) {
		t.Errorf("got %+v, %v", got, err)
	}
	if !again.Holds(known(22)) || again.Holds(known(40)) {
		t.Error("only a real change should be worth a write")
	}
}

func TestAnUnusableFileIsRefusedAndReplaced(t *testing.T) {
	for content, want := range map[string]string{
		"":          "unexpected end",
		stored[:60]: "unexpected end",
		strings.Replace(stored, `"pi"`, `"jetson"`, 1): `another board, "jetson"`,
		strings.Replace(stored, ":12", ":-12", 1):      "out of range",
		strings.Replace(stored, ":6,", ":0,", 1):       "out of range",
		`{"v":1,"board":"pi"}`:                         "out of range",
		stored + strings.Repeat(" ", maxBytes):         "larger",
	} {
		f := File{Path: filepath.Join(t.TempDir(), Name), Board: "pi"}
		if err := os.WriteFile(f.Path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := f.Load(); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %+v, %v; want %q", content, got, err, want)
		}
		if err := f.Save(known(20)); err != nil {
			t.Errorf("%.40q: %v", content, err)
		}
	}
}

func TestALaterReleasesFileIsLeftAlone(t *testing.T) {
	f := File{Path: filepath.Join(t.TempDir(), Name), Board: "pi"}
	if err := os.WriteFile(f.Path, []byte(`{"v":2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	_, loadErr := f.Load()
	saveErr := f.Save(known(20))
	if data, _ := os.ReadFile(f.Path); !errors.Is(loadErr, format.ErrNewer) || !errors.Is(saveErr, format.ErrNewer) || string(data) != `{"v":2}` {
		t.Errorf("got %v and %v, and the file holds %s", loadErr, saveErr, data)
	}
}

// Whatever is accepted must be safe to govern by.
func FuzzParse(f *testing.F) {
	f.Add([]byte(stored))
	f.Add([]byte(`{"v":1,"board":"pi","sensor":"cpu","lag_seconds":2.5,"parts":[{"seconds":0.01,"rise_c":200},{"seconds":0.5,"rise_c":200}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		k, err := parse(data, "pi")
		if err != nil {
			return
		}
		var p governor.Policy
		p.Remember(k)
		r := governor.Reading{HasSensor: true, Sensor: k.Sensor, LimitC: 80}
		r.Models = []governor.Load{{Arrived: 2, Variants: []governor.Variant{{Busy: 100 * time.Millisecond}, {}}}}
		var d governor.Decision
		for step := range 40 {
			r.Celsius = float64(60 + step)
			d = p.Step(time.Duration(step)*governor.Period, r)
		}
		if d.Models[0].For(0) != 1 || math.IsNaN(d.Duty+p.Explain().TargetC) {
			t.Errorf("at 99 °C: %+v", d)
		}
	})
}
