package diagnosis

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"
)

func TestArgumentsThatWouldBeIgnoredOrAreOutOfBoundsAreRefused(t *testing.T) {
	for _, c := range []struct {
		arguments string
		into      interface{ Check() error }
		want      string
	}{
		{``, &LogQuery{}, "<nil>"},
		{`null`, &None{}, "<nil>"},
		{`{"lines":10000,"level":"warn","since_seconds":9223372036854775807}`, &LogQuery{}, "<nil>"},
		{`{"path":"/etc/passwd"}`, &LogQuery{}, `unknown field "path"`},
		{`{"command":"id"}`, &None{}, `unknown field "command"`},
		{`{"lines":10001}`, &LogQuery{}, "1 to 10000"},
		{`{"since_seconds":-1}`, &LogQuery{}, "above zero"},
		{`{"level":"loud"}`, &LogQuery{}, "use info, warn or error"},
		{`{"seconds":9}`, &ReportQuery{}, "10 seconds to an hour"},
		{`{"seconds":3601}`, &ReportQuery{}, "10 seconds to an hour"},
	} {
		if got := fmt.Sprint(ReadArguments(json.RawMessage(c.arguments), c.into)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.arguments, got, c.want)
		}
	}
}

func TestADevicesOwnCountsAndClockAreNotTakenOnTrust(t *testing.T) {
	var checkup Checkup
	err := ReadResult(json.RawMessage(`{"failures":0,"findings":[{"verdict":"fail"},{"verdict":"new"}]}`), &checkup)
	if err != nil || checkup.Err() == nil || checkup.Warnings != 1 {
		t.Errorf("got %+v, %v", checkup, err)
	}
	if err := ReadResult(json.RawMessage(`{"findings":[`+strings.Repeat("{},", maxValues+1)+`{}]}`), &checkup); err == nil {
		t.Error("endless findings were decoded")
	}
	now := time.Now()
	if notes := (Log{Time: time.Unix(60, 0).UTC()}).Notes(now); len(notes) != 1 || !strings.Contains(notes[0], "1970-01-01") {
		t.Errorf("got %q", notes)
	}
	if notes := (Log{Time: now}).Notes(now); notes != nil {
		t.Errorf("got %q", notes)
	}
}

func FuzzResultsStayText(f *testing.F) {
	const odd = `"a\u001b[2J\n\u202e\u009b"`
	f.Add([]byte(strings.ReplaceAll(`{"settings":[X],"doctor":{"findings":[{"check":X,"verdict":X,"text":X,"code":X,"remedy":X}]},
		"log":{"unsaved":X,"lines":[{"time":"0000-01-01T00:00:00+23:00","level":X,"source":X,"message":X}]}}`, "X", odd)))
	f.Fuzz(func(t *testing.T, result []byte) {
		var s Support
		if ReadResult(result, &s) != nil {
			return
		}
		var log, doctor strings.Builder
		if s.Log.WriteText(&log) != nil || s.Checkup.WriteText(&doctor) != nil || strings.Count(log.String(), "\n") != len(s.Log.Lines) {
			t.Errorf("%d lines became %q", len(s.Log.Lines), &log)
		}
		text := log.String() + doctor.String() + strings.Join(append(s.Log.Notes(time.Now()), s.Settings...), "")
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("printed %q", text)
		}
		if _, err := json.Marshal(s); err != nil {
			t.Error(err)
		}
	})
}
