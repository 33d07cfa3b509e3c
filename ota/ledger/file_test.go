package ledger

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"edged/internal/format"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(dir string) (*Ledger, error) {
	return Open(dir, func(Release) error { return nil })
}

func version(n string) Release { return Release{Name: "m", Version: n, Digest: "digest" + n} }

// withThree has release 1 proven, and 2 and 3 on trial.
func withThree(t testing.TB) (l *Ledger, path string) {
	dir := t.TempDir()
	l, err := open(dir)
	must(t, err)
	must(t, l.Commit(Assigned{Release: version("1"), Rollout: 1, Order: 100}))
	must(t, l.Try(Assigned{Release: version("2"), Rollout: 2, Order: 200}))
	must(t, l.Try(Assigned{Release: version("3"), Rollout: 3, Order: 300}))
	return l, filepath.Join(dir, stateFile)
}

func TestNoFlippedBitChangesTheState(t *testing.T) {
	l, path := withThree(t)
	data, err := os.ReadFile(path)
	must(t, err)
	for i := range data {
		bit := byte(1) << (i % 8)
		data[i] ^= bit
		must(t, os.WriteFile(path, data, 0o600))
		reopened, err := open(l.dir)
		if err != nil || !reflect.DeepEqual(reopened.Choices("m"), l.Choices("m")) || reopened.slot("m").Since != 300 {
			t.Fatalf("%s gave %v", data, err)
		}
		data[i] ^= bit
	}
}

func TestTheSpareStandsInForALostState(t *testing.T) {
	l, path := withThree(t)
	must(t, os.Remove(path))
	reopened, err := open(l.dir)
	must(t, err)
	must(t, reopened.Flush())
	if _, err := os.Stat(path); err != nil || !reflect.DeepEqual(reopened.Choices("m"), l.Choices("m")) {
		t.Errorf("got %+v, %v", reopened.Choices("m"), err)
	}
}

func TestANewerStateIsLeftAlone(t *testing.T) {
	l, path := withThree(t)
	must(t, os.WriteFile(path, []byte(`{"v":2}`), 0o600))
	if _, err := open(l.dir); !errors.Is(err, format.ErrNewer) {
		t.Errorf("got %v", err)
	}
}

// A self-update can return to a build that knows only these fields, and writes only them back.
func TestTheStatePassesThroughABuildThatKnowsNoHistory(t *testing.T) {
	l, path := withThree(t)
	var earlier struct {
		V      int `json:"v"`
		Models map[string]struct {
			Serving  Release `json:"serving"`
			Previous Release `json:"previous"`
			Proven   Release `json:"proven"`
			Trial    Release `json:"trial"`
		} `json:"models"`
	}
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(data, &earlier))
	if m := earlier.Models["m"]; earlier.V != 1 || m.Serving != version("3") || m.Trial != m.Serving || m.Previous != version("2") || m.Proven != version("1") {
		t.Fatalf("it reads %+v", earlier)
	}
	data, err = json.Marshal(earlier)
	must(t, err)
	must(t, os.WriteFile(path, data, 0o600))
	reopened, err := open(l.dir)
	must(t, err)
	want := l.Choices("m")
	for i := range want {
		want[i].Assigned = Assigned{Release: want[i].Release}
	}
	if got := reopened.Choices("m"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func FuzzState(f *testing.F) {
	_, path := withThree(f)
	data, err := os.ReadFile(path)
	must(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, os.WriteFile(path, data, 0o600))
		l, err := open(filepath.Dir(path))
		if err != nil {
			return
		}
		must(t, l.Try(Assigned{Release: version("4"), Rollout: 4, Order: 400}))
		if got := l.Choices("m")[0].Release; got != version("4") {
			t.Errorf("%v is to serve", got)
		}
	})
}
