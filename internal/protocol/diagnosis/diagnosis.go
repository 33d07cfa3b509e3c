// Package diagnosis holds the arguments and results of the requests by which an operator looks into one device.
// The controller does not trust a device, so whoever decodes a result calls its Bound.
package diagnosis

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"edged/internal/protocol"
)

// The kinds of protocol.Request.
const (
	KindLogs    = "logs"    // takes a LogQuery, and gives a Log
	KindDoctor  = "doctor"  // gives a Checkup
	KindReport  = "report"  // takes a ReportQuery, and gives a boardreport.Report
	KindSupport = "support" // gives a Support
)

// Kinds are in the order in which an operator would try them.
var Kinds = []string{KindLogs, KindDoctor, KindReport, KindSupport}

// The limits on how long a board report may take.
const (
	ShortestReport = 10 * time.Second
	UsualReport    = 5 * time.Minute
	LongestReport  = time.Hour
)

// maxValues bounds the memory that decoding takes, since "0," is 2 bytes and a Finding is about 150.
const maxValues = 200_000

// ReportQuery asks for a board report.
type ReportQuery struct {
	Seconds int `json:"seconds,omitempty"` // the most that it may take; zero is UsualReport
}

// Check enforces the limits.
func (q ReportQuery) Check() error {
	if q.Seconds != 0 && (q.Seconds < int(ShortestReport.Seconds()) || q.Seconds > int(LongestReport.Seconds())) {
		return fmt.Errorf("a report cannot take %d seconds: give it 10 seconds to an hour", q.Seconds)
	}
	return nil
}

// Duration is the most that the report may take.
func (q ReportQuery) Duration() time.Duration {
	if q.Seconds == 0 {
		return UsualReport
	}
	return time.Duration(q.Seconds) * time.Second
}

// Support is the device's part of a support bundle.
type Support struct {
	Status   json.RawMessage `json:"status"`   // as 'edged status --json' prints it
	Settings []string        `json:"settings"` // what its edged.toml sets, as "key = value"
	Checkup  Checkup         `json:"doctor"`
	Log      Log             `json:"log"`
	CrashLog Log             `json:"crash_log"`
}

// Bound makes every text one printable line of limited length.
func (s *Support) Bound() {
	for i := range s.Settings {
		boundLines(&s.Settings[i])
	}
	s.Checkup.Bound()
	s.Log.Bound()
	s.CrashLog.Bound()
}

func boundLines(texts ...*string) {
	for _, text := range texts {
		*text = protocol.Line(*text, protocol.MaxReasonLength)
	}
}

// ReadArguments decodes a request's arguments, of which there may be none. It refuses any that it would ignore.
func ReadArguments(arguments json.RawMessage, into interface{ Check() error }) error {
	if len(arguments) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("the request's arguments cannot be read: %w", err)
	}
	return into.Check()
}

// None stands for the arguments of a request that takes none.
type None struct{}

// Check has nothing to refuse.
func (None) Check() error { return nil }

// ReadResult decodes and bounds what a device sent.
func ReadResult(result json.RawMessage, into interface{ Bound() }) error {
	if bytes.Count(result, []byte(",")) > maxValues {
		return fmt.Errorf("it has more than %d values", maxValues)
	}
	if err := json.Unmarshal(result, into); err != nil {
		return err
	}
	into.Bound()
	return nil
}
