package drift

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edged/internal/format"
	"edged/internal/protocol/answers"
)

// people says how many a camera sees in 100 answers, at an hour counted from a Monday's midnight.
type people func(hour int) float64

func street(hour int) float64 {
	if hour%day < 7 || hour%day >= 19 {
		return 10
	}
	return 100
}

func office(hour int) float64 {
	if hour%week >= 5*day || hour%day < 8 || hour%day >= 18 {
		return 0
	}
	return 100
}

// camera feeds a Watch in virtual time.
type camera struct {
	*Watch
	random *rand.Rand
	hour   int
	drift  error
}

func newCamera(seed uint64) *camera {
	return &camera{Watch: &Watch{}, random: rand.New(rand.NewPCG(seed, 0))}
}

// run stops early, and says after how many hours, when a drift begins or ends.
func (c *camera) run(hours int, scene people) (changedAfter int) {
	for n := range hours {
		began := time.Unix(int64(c.hour)*3600, 0)
		found := int64(10 * scene(c.hour) * (0.5 + c.random.Float64()))
		half := answers.Summary{Count: 1000, Empty: max(1000-found, 0), Found: found, Labels: map[string]int64{"person": found}}
		c.Add("m", half, began)
		c.Add("m", half, began.Add(time.Hour))
		c.hour++
		was := c.drift
		c.drift = c.Review()["m"]
		if (was == nil) != (c.drift == nil) {
			return n + 1
		}
	}
	return 0
}

func wall(int) float64 { return 0 }

func TestNightsAndWeekendsAreNoDrift(t *testing.T) {
	for seed := range uint64(4) {
		c := newCamera(seed)
		c.hour = int(seed) * 41
		if c.run(2*week, []people{street, office}[seed%2]) > 0 {
			t.Errorf("seed %d, hour %d: %v", seed, c.hour, c.drift)
		}
		if len(c.models["m"].Hours) > maxHours {
			t.Errorf("it keeps %d hours", len(c.models["m"].Hours))
		}
	}
}

func TestATurnedCameraIsNamedUntilItIsTurnedBack(t *testing.T) {
	c := newCamera(1)
	c.run(2*day, street)
	if after := c.run(day, wall); after != shortest || !strings.Contains(c.drift.Error(), "m has answered unlike before for 3 hours: things found went from 0.") {
		t.Fatalf("after %d hours: %v", after, c.drift)
	}
	if c.run(3*day, wall) > 0 {
		t.Fatal("the drift became the rule too soon")
	}

	path := filepath.Join(t.TempDir(), FileName)
	restarted := &Watch{}
	if err := errors.Join(c.Save(path), restarted.Load(path)); err != nil {
		t.Fatal(err)
	}
	c.Watch = restarted
	if drift := c.Review()["m"]; drift == nil || drift.Error() != c.drift.Error() {
		t.Fatalf("after a restart: %v", drift)
	}
	if after := c.run(day, street); after == 0 || after > shortest {
		t.Fatalf("it was over after %d hours", after)
	}
	c.run(day, street)
	if c.run(day, wall) != shortest {
		t.Error("the first drift hid the second")
	}
}

func TestAnOfficeIsNamedOnceItIsQuietForLongerThanAWeekend(t *testing.T) {
	c := newCamera(1)
	c.run(2*week+9, office)
	if after := c.run(week, wall); after == 0 || after > 3*day {
		t.Errorf("after %d hours: %v", after, c.drift)
	}
}

func TestALastingChangeBecomesTheRule(t *testing.T) {
	c := newCamera(1)
	c.run(2*day, street)
	c.run(day, wall)
	if after := c.run(2*week, wall); after != week-shortest || c.run(week, wall) > 0 {
		t.Errorf("it was over after %d hours, and is now %v", after, c.drift)
	}
}

func TestALaterReleasesFileIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	if err := os.WriteFile(path, []byte(`{"v":2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	var w Watch
	if loading, saving := w.Load(path), w.Save(path); !errors.Is(loading, format.ErrNewer) || !errors.Is(saving, format.ErrNewer) {
		t.Errorf("got %v and %v", loading, saving)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"v":1,"models":{"m":{"hours":[{"count":10,"found":3,"labels":{"a":3}},{"count":10}],"drifted":1,"span":1}}}`))
	f.Add([]byte(`{"v":1,"models":{"m":null}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		models, err := parse(data)
		if err != nil {
			return
		}
		c := newCamera(0)
		c.models = models
		c.run(4, street)
		if h := c.models["m"]; h.Drifted > len(h.Hours) {
			t.Errorf("got %+v", h)
		}
	})
}
