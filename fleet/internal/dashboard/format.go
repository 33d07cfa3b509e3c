package dashboard

import (
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"edged/client"
	"edged/fleet/internal/api"
	"edged/internal/human"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

var helpers = template.FuncMap{
	"count": count, "figure": api.Figure, "ago": human.Ago, "until": func(t time.Time) string { return human.Age(time.Until(t)) }, "link": withParameter,
	"bytes": human.Bytes[uint64], "signedBytes": human.Bytes[int64],
	"iso":     func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"degrees": degrees, "deviceCount": deviceCount, "presence": presenceOf,
	"share": func(part, whole uint64) string { return percent(float64(part), float64(whole)) },
	"heat":  heatOf, "status": statusOf, "tone": toneOf, "progress": progressOf,
	"title": func(r api.Rollout) string {
		if rest, found := strings.CutPrefix(r.Title(), "the "); found {
			return sentence(rest)
		}
		return r.Title()
	},
	"join": strings.Join, "sentence": sentence, "stateName": stateName,
	"troubles": problem.WithoutNotes, "age": func(since time.Time) string { return human.Age(time.Since(since)) },
	"severity": func(p problem.Problem) string { return severityTones[p.Severity] },
}

var severityTones = map[client.Severity]string{client.SeverityError: "bad", client.SeverityWarning: "warn", client.SeverityNote: "idle"}

func sentence(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' || strings.HasPrefix(text, "p99") {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// count groups the digits of a whole number.
func count(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func deviceCount(n int) string {
	if n == 1 {
		return "1 device"
	}
	return count(n) + " devices"
}

func degrees(c *float64) string { return fmt.Sprintf("%.1f °C", *c) }

// percent is a length in SVG.
func percent(part, whole float64) string {
	if !(whole > 0) {
		return "0%"
	}
	return strconv.FormatFloat(100*min(max(part/whole, 0), 1), 'f', 2, 64) + "%"
}

// withParameter links to the same page with one parameter changed, from its first page.
func withParameter(query url.Values, key string, value any) string {
	changed := url.Values{}
	maps.Copy(changed, query)
	changed.Del("page")
	changed.Set(key, fmt.Sprint(value))
	maps.DeleteFunc(changed, func(_ string, values []string) bool { return values[0] == "" })
	return "?" + changed.Encode()
}

// segment is one part of a bar.
type segment struct {
	Label, Tone string
	Count       int
	X, Width    string
}

func stack(parts ...segment) []segment {
	var total, before float64
	for _, part := range parts {
		total += float64(part.Count)
	}
	for i, part := range parts {
		parts[i].X, parts[i].Width = percent(before, total), percent(float64(part.Count), total)
		before += float64(part.Count)
	}
	return parts
}

func progressOf(r api.Rollout) []segment {
	has, lacks := "Have it", "Waiting"
	if !r.Live() {
		lacks = "Without it"
	}
	return stack(segment{Label: has, Tone: "good", Count: r.Counts.Serving}, segment{Label: "Updating", Tone: "busy", Count: r.Counts.Updating},
		segment{Label: "Refused", Tone: "bad", Count: r.Counts.Rejected}, segment{Label: lacks, Tone: "idle", Count: r.Counts.Waiting})
}

// badge is a word and its colour.
type badge struct{ Text, Tone string }

func presenceOf(d api.Device) badge {
	switch {
	case d.Online:
		return badge{"Online", "good"}
	case d.Reconnecting:
		return badge{"Reconnecting", "busy"}
	}
	return badge{"Offline", "bad"}
}

func statusOf(r api.Rollout) badge {
	switch {
	case r.State == api.Open && r.Done:
		return badge{"Complete", "good"}
	case r.State != api.Open && r.State != api.Canary:
		return badge{stateName(r.State), toneOf(r.State)}
	case !r.SoakEnds.IsZero():
		return badge{"Soaking", "busy"}
	}
	return badge{"Rolling out", "busy"}
}

func stateName(state string) string {
	return sentence(strings.NewReplacer(api.Open, "current", api.Canary, "rolling out", "_", " ").Replace(state))
}

// toneOf takes the state of a rollout or an update, or a gate's verdict.
func toneOf(state string) string {
	switch state {
	case api.Open, protocol.Serving, api.Passed:
		return "good"
	case api.Halted, protocol.Refused, protocol.Failed:
		return "bad"
	case api.Paused, api.Aborted, api.RolledBack, protocol.Delayed, api.TooFew:
		return "warn"
	case api.Canary, protocol.Fetching, protocol.Activating:
		return "busy"
	}
	return "idle"
}

// heatOf is a bar from room temperature to a little past the device's limit.
func heatOf(d api.Device) segment {
	const roomC, nearC, usualLimitC = 25, 5, 85
	limit := float64(usualLimitC)
	if d.LimitC != nil {
		limit = *d.LimitC
	}
	bar := segment{Tone: "calm", Width: percent(*d.TemperatureC-roomC, limit+nearC-roomC)}
	switch {
	case !d.Online:
		bar.Tone = "idle"
	case *d.TemperatureC >= limit:
		bar.Tone = "bad"
	case *d.TemperatureC >= limit-nearC:
		bar.Tone = "warn"
	}
	return bar
}
