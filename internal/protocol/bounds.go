package protocol

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"edged/client"
)

// The bounds on what a device says. Each is at or above what a sound device sends.
const (
	maxNameLength    = 128 // in characters, as are the next three
	maxSettingLength = 256
	maxEventLength   = 256
	maxRemedyLength  = 512
	// MaxReasonLength bounds, in characters, the words on why something is wrong.
	MaxReasonLength = 2048
	// MaxProblems bounds a device's list of problems.
	MaxProblems = 64

	// A device may also serve models from bundles, beside those assigned to it.
	maxReportedModels = 2 * MaxModels
	// It also remembers models that it was told to remove.
	maxHeldModels = 16 * MaxModels
	// maxRoots is more than fit in MaxRootBytes.
	maxRoots = 64
	// MaxVariants and MaxEvents bound the lists of one Sample.
	MaxVariants = 4 * MaxModels
	MaxEvents   = 16
	// maxSamples is more than fit in a message when each has its times. A device sends again what its receipt leaves out.
	maxSamples = 2000

	dayMs      = 24 * 60 * 60 * 1000
	maxSpanMs  = 2 * dayMs
	maxTimeMs  = 1 << 50
	lastSecond = 1 << 37 // since 1970, in the year 6325
	// maxTotal bounds counters and sizes, so that a fleet's sums do not overflow, and JavaScript reads them exactly.
	maxTotal           = 1 << 48
	maxTokensPerSecond = 1e6
	coldestC, hottestC = -100, 250
	maxPowerW          = 1e5
	maxJoules          = 1000 * 24 * 60 * 60 // a kilowatt for a day
)

// Bound makes a status from a device safe to store, add up and show. Text becomes one printable line of
// limited length, lists are cut, a model counts once, figures are clamped, and impossible readings are dropped.
// The numbers of orders, rollouts and metadata pass as they are, since one that was changed would name another.
func (s *Status) Bound() {
	s.Session = Line(s.Session, maxNameLength)
	s.IntervalMs = clamp(s.IntervalMs, dayMs)
	s.Problem = Line(s.Problem, MaxReasonLength)
	s.Updates = first(s.Updates, maxReportedModels)
	for i := range s.Updates {
		boundUpdate(&s.Updates[i])
	}
	s.Health = first(s.Health, MaxProblems)
	for i := range s.Health {
		boundProblem(&s.Health[i])
	}
	s.TimeMs = clamp(s.TimeMs, maxTimeMs)
	s.Held = boundHeld(s.Held)
	s.Requests = first(s.Requests, maxRequestKinds)
	for i := range s.Requests {
		boundNames(&s.Requests[i])
	}
	s.Metadata.bound()
	s.bound()
	if s.Spool != nil {
		s.Spool.Waiting = clamp(s.Spool.Waiting, maxTotal)
		s.Spool.Dropped = clamp(s.Spool.Dropped, maxTotal)
		s.Spool.UptimeMs = clamp(s.Spool.UptimeMs, maxTotal)
		boundNames(&s.Spool.Run)
	}
	if s.Settings != nil {
		s.Settings.Applied = boundSettings(s.Settings.Applied)
		s.Settings.Refused = boundSettings(s.Settings.Refused)
	}
}

func boundUpdate(u *Update) {
	boundNames(&u.Model, &u.Version, &u.State, &u.Gate)
	u.Reason = Line(u.Reason, MaxReasonLength)
	u.TotalBytes = clamp(u.TotalBytes, maxTotal)
	u.DoneBytes = clamp(u.DoneBytes, u.TotalBytes)
}

func boundProblem(p *client.Problem) {
	boundNames(&p.Code, &p.Subject, &p.Title)
	p.Text = Line(p.Text, MaxReasonLength)
	p.Remedy = Line(p.Remedy, maxRemedyLength)
	if p.Severity != client.SeverityError && p.Severity != client.SeverityNote {
		p.Severity = client.SeverityWarning
	}
	// JSON holds only the years 0 to 9999, which an offset from UTC can lead out of.
	p.Since = time.Unix(clamp(p.Since.Unix(), lastSecond), 0).UTC()
}

func boundHeld(given map[string][]Held) map[string][]Held {
	if len(given) == 0 {
		return given
	}
	kept := map[string][]Held{}
	for _, model := range first(slices.Sorted(maps.Keys(given)), maxHeldModels) {
		orders := first(given[model], MaxHeld+1) // an order to remove the model may come before them
		for i := range orders {
			boundNames(&orders[i].Digest)
		}
		kept[Line(model, maxNameLength)] = orders
	}
	return kept
}

// bound leaves the content of the roots to the check of their signatures.
func (m *Metadata) bound() {
	boundNames(&m.RootID)
	m.Roots = first(m.Roots, maxRoots)
}

func (r *Report) bound() {
	boundNames(&r.Version, &r.Arch, &r.Board, &r.GPU)
	if r.Agent != nil {
		boundNames(&r.Agent.Version, &r.Agent.Arch, &r.Agent.Digest)
	}
	r.TemperatureC = within(r.TemperatureC, coldestC, hottestC)
	r.LimitC = within(r.LimitC, 1, hottestC)
	r.PowerW = within(r.PowerW, 0, maxPowerW)
	boundShare(&r.MemoryUsedBytes, &r.MemoryTotalBytes)
	boundShare(&r.DiskFreeBytes, &r.DiskTotalBytes)

	r.Models = first(r.Models, maxReportedModels)
	kept := r.Models[:0]
	for _, m := range r.Models {
		m.bound()
		if !slices.ContainsFunc(kept, func(earlier ModelReport) bool { return earlier.Name == m.Name }) {
			kept = append(kept, m)
		}
	}
	r.Models = kept
}

func (m *ModelReport) bound() {
	boundNames(&m.Name, &m.Version, &m.Digest, &m.Variant, &m.Backend)
	for _, count := range []*uint64{&m.Requests, &m.Errors, &m.Restarts, &m.GeneratedTokens} {
		*count = min(*count, maxTotal)
	}
	for _, ms := range []*float64{&m.LatencyP50Ms, &m.LatencyP90Ms, &m.LatencyP99Ms, &m.FirstTokenP50Ms, &m.FirstTokenP99Ms} {
		*ms = clamp(*ms, dayMs)
	}
	m.TokensPerSecond = clamp(m.TokensPerSecond, maxTokensPerSecond)
}

func boundSettings(given map[string]string) map[string]string {
	if len(given) == 0 {
		return given
	}
	kept := map[string]string{}
	for _, key := range first(slices.Sorted(maps.Keys(given)), MaxSettings) {
		kept[Line(key, maxSettingLength)] = Line(given[key], maxSettingLength)
	}
	return kept
}

// Bound does for a batch what Status.Bound does for a status. It leaves Run as it is, for the receipt.
func (b *Batch) Bound() {
	b.UptimeMs = clamp(b.UptimeMs, maxTimeMs)
	b.Samples = first(b.Samples, maxSamples)
	for i := range b.Samples {
		b.Samples[i].bound()
	}
}

func (s *Sample) bound() {
	s.Number = clamp(s.Number, maxTotal)
	s.TimeMs = clamp(s.TimeMs, maxTimeMs)
	s.UptimeMs = clamp(s.UptimeMs, maxTimeMs)
	s.SpanMs = max(clamp(s.SpanMs, maxSpanMs), 1)
	s.ThrottledMs = clamp(s.ThrottledMs, s.SpanMs)
	s.TemperatureC = within(s.TemperatureC, coldestC, hottestC)
	s.PowerW = within(s.PowerW, 0, maxPowerW)
	s.MemoryUsedBytes = min(s.MemoryUsedBytes, maxTotal)
	s.DiskFreeBytes = min(s.DiskFreeBytes, maxTotal)

	s.Models = first(s.Models, MaxVariants)
	for i := range s.Models {
		m := &s.Models[i]
		boundNames(&m.Name, &m.Version, &m.Variant)
		m.ServingMs = clamp(m.ServingMs, s.SpanMs)
		m.Errors = clamp(m.Errors, maxCount)
		m.Restarts = clamp(m.Restarts, maxCount)
		m.Latency = m.Latency.bounded()
		m.Energy.Joules = clamp(m.Energy.Joules, maxJoules)
		m.Energy.Answers = clamp(m.Energy.Answers, maxCount)
		m.Energy.Tokens = clamp(m.Energy.Tokens, maxCount)
	}
	s.Answers = first(s.Answers, maxReportedModels)
	for i := range s.Answers {
		s.Answers[i].Bound()
	}
	s.Events = first(s.Events, MaxEvents)
	for i := range s.Events {
		e := &s.Events[i]
		e.AgoMs = clamp(e.AgoMs, s.SpanMs)
		boundNames(&e.Kind)
		e.Text = Line(e.Text, maxEventLength)
	}
}

// bounded returns the possible buckets, in order, with no more than maxCount requests in all.
func (s Sketch) bounded() Sketch {
	var kept Sketch
	left := int64(maxCount)
	for _, bucket := range s {
		index := bucket[0]
		if index >= 0 && index <= lastBucket && bucket[1] > 0 && bucket[1] <= left {
			kept.add(index, bucket[1])
			left -= bucket[1]
		}
	}
	return kept
}

// Line returns text as one line of at most limit characters, none of which a terminal or browser acts on.
// Line breaks and tabs become spaces, and other controls are spelt as in Go, such as \x1b.
func Line(text string, limit int) string {
	isControl := func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }
	if len(text) <= limit && !strings.ContainsFunc(text, isControl) {
		return text
	}
	var line []rune
	for _, r := range text {
		switch {
		case unicode.IsGraphic(r):
			line = append(line, r)
		case unicode.IsSpace(r):
			line = append(line, ' ')
		default:
			line = append(line, []rune(strings.Trim(strconv.QuoteRune(r), "'"))...)
		}
		if len(line) > limit {
			return string(line[:limit-1]) + "…"
		}
	}
	return string(line)
}

func boundNames(names ...*string) {
	for _, name := range names {
		*name = Line(*name, maxNameLength)
	}
}

// boundShare keeps a part within its whole, where the whole is known.
func boundShare(part, whole *uint64) {
	*whole = min(*whole, maxTotal)
	*part = min(*part, maxTotal)
	if *whole > 0 {
		*part = min(*part, *whole)
	}
}

// clamp returns a figure from 0 to high. NaN becomes 0.
func clamp[T int64 | float64](figure, high T) T {
	if figure > 0 {
		return min(figure, high)
	}
	return 0
}

func within(reading *float64, low, high float64) *float64 {
	if reading != nil && *reading >= low && *reading <= high {
		return reading
	}
	return nil
}

// first copies a list that it cuts, so that the rest can be freed.
func first[T any](list []T, n int) []T {
	if len(list) <= n {
		return list
	}
	return slices.Clone(list[:n])
}
