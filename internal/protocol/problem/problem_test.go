package problem

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/internal/protocol"
)

func names(list []Problem) string {
	var words []string
	for _, p := range list {
		words = append(words, strings.TrimSuffix(p.Code+":"+p.Subject, ":"))
	}
	return strings.Join(words, " ")
}

func parse(names string) (list []Problem) {
	for name := range strings.FieldsSeq(names) {
		code, subject, _ := strings.Cut(name, ":")
		list = append(list, New(code, subject, "text"))
	}
	return list
}

func TestEveryRowIsWhole(t *testing.T) {
	for i, kind := range Table {
		if !regexp.MustCompile(`^[a-z_]+$`).MatchString(kind.Code) || Rank(kind.Code) != i {
			t.Errorf("the code %q is malformed or repeated", kind.Code)
		}
		if kind.Title == "" || kind.Remedy == "" || !slices.Contains(severities, kind.Severity) {
			t.Errorf("%s lacks a title, a remedy or a severity", kind.Code)
		}
		if i > 0 && slices.Index(severities, kind.Severity) < slices.Index(severities, Table[i-1].Severity) {
			t.Errorf("%s is graver than the row above it", kind.Code)
		}
		// Hiding only downwards rules out a circle, and a lesser problem in a graver one's place.
		for _, hidden := range kind.Hides {
			if _, known := KindOf(hidden); !known || Rank(hidden) <= i {
				t.Errorf("%s hides %s, which is not below it", kind.Code, hidden)
			}
		}
		status := protocol.Status{Health: parse(kind.Code)}
		status.Bound()
		if status.Health[0].Remedy != kind.Remedy {
			t.Errorf("the controller would cut the remedy of %s", kind.Code)
		}
	}
}

func TestAProblemHidesWhatItExplains(t *testing.T) {
	for all, want := range map[string]string{
		"disk spool disk_full":                   "disk_full",
		"no_sensor throttled voltage":            "voltage no_sensor",
		"errors:b errors:a worker:a":             "worker:a errors:b",
		"hot fallback:a config offline update:a": "update:a offline config",
		"fallback:b hot throttled fallback:a":    "throttled hot fallback:a fallback:b",
	} {
		if got := names(Visible(parse(all))); got != want {
			t.Errorf("%s shows as %q, want %q", all, got, want)
		}
	}
}

func TestACrowdOfOneKindBuriesNoOther(t *testing.T) {
	all := parse("model:a model:b model:c model:d disk memory")
	cut := Cut(all, 5)
	if got := names(cut); got != "model:a model:b disk memory more" || !strings.HasPrefix(cut[4].Text, "2 more") {
		t.Errorf("got %s: %v", got, cut)
	}
	if got := names(Cut(all, 6)); got != names(all) {
		t.Errorf("a list that fits became %s", got)
	}
}

func TestTextIsOneBoundedLine(t *testing.T) {
	text := New(Config, "", "%v", fmt.Errorf("a\n\x1b[2J%s", strings.Repeat("x", 1<<20))).Text
	if !strings.HasPrefix(text, `a; \x1b[2Jx`) || len([]rune(text)) != protocol.MaxReasonLength {
		t.Errorf("got %d bytes: %.40q", len(text), text)
	}
}

func TestRequestsFailOnlyWhileFailuresAreRecent(t *testing.T) {
	var traffic Traffic
	var before []protocol.ModelReport
	then := time.Unix(0, 0)
	for _, step := range []struct {
		after            time.Duration
		digest           string
		requests, errors uint64
		want             string
	}{
		{time.Second, "1", 10, 2, ""},
		{time.Second, "1", 20, 6, "errors:m"},
		{time.Second, "1", 1000, 6, ""},
		{time.Second, "1", 1100, 106, "errors:m"},
		{10 * time.Minute, "1", 1100, 106, ""},
		{time.Second, "1", 5, 5, "errors:m"}, // the device has restarted
		{time.Second, "2", 5, 0, ""},
	} {
		report := protocol.Report{Models: []protocol.ModelReport{{Name: "m", Digest: step.digest, Requests: step.requests, Errors: step.errors}}}
		traffic = traffic.Next(before, report.Models, then, then.Add(step.after))
		before = report.Models
		then = then.Add(step.after)
		if got := names(InReport(report, traffic)); got != step.want {
			t.Errorf("at %+v got %q", step, got)
		}
	}
}
