package protocol

import (
	"slices"

	"edged/internal/protocol/answers"
)

// The kinds of message that carry telemetry.
const (
	KindSamples = "samples" // up: Batch
	KindReceipt = "receipt" // down: Receipt
)

// Sample is what a device measured over one interval. It never holds a model's inputs or outputs.
type Sample struct {
	Number   int64 `json:"n,omitempty"`         // from 1 in each run
	TimeMs   int64 `json:"time_ms,omitempty"`   // the interval's end, by the device's clock
	UptimeMs int64 `json:"uptime_ms,omitempty"` // the same since the run began, which no change of the clock disturbs
	SpanMs   int64 `json:"span_ms"`

	TemperatureC    *float64 `json:"temperature_c,omitempty"`
	PowerW          *float64 `json:"power_w,omitempty"`
	ThrottledMs     int64    `json:"throttled_ms,omitempty"`
	MemoryUsedBytes uint64   `json:"memory_used_bytes,omitempty"`
	DiskFreeBytes   uint64   `json:"disk_free_bytes,omitempty"`

	Models  []ModelSample `json:"models,omitempty"`
	Answers []Answers     `json:"answers,omitempty"`
	Events  []Event       `json:"events,omitempty"`
}

// Answers sums up what one release answered, on any variant. A quiet one's answers wait for a later sample, until there are answers.Least.
type Answers struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	answers.Summary
}

// AddAnswers merges more into the entry for its release, which it adds if there is room.
func (s *Sample) AddAnswers(more Answers) {
	at := slices.IndexFunc(s.Answers, func(held Answers) bool { return held.Name == more.Name && held.Version == more.Version })
	if at < 0 && len(s.Answers) == maxReportedModels {
		return
	}
	if at < 0 {
		at = len(s.Answers)
		s.Answers = append(s.Answers, Answers{Name: more.Name, Version: more.Version})
	}
	s.Answers[at].Merge(more.Summary)
	s.Answers[at].Cut(answers.MaxLabels)
}

// ModelSample is one variant's share of a Sample.
type ModelSample struct {
	Name      string `json:"name"`
	Version   string `json:"version"`
	Variant   string `json:"variant"`
	Fallback  bool   `json:"fallback,omitempty"`
	ServingMs int64  `json:"serving_ms,omitempty"` // how long it was the variant that served
	Errors    int64  `json:"errors,omitempty"`
	Restarts  int64  `json:"restarts,omitempty"`
	Latency   Sketch `json:"latency,omitempty"` // of the requests that succeeded
	Energy    Energy `json:"energy,omitzero"`
}

// Energy is what the answers cost that were given while the board had a power sensor.
type Energy struct {
	Joules  float64 `json:"joules"`
	Answers int64   `json:"answers"`
	Tokens  int64   `json:"tokens,omitempty"` // that a language model wrote
}

// Add takes in more answers.
func (e *Energy) Add(more Energy) {
	e.Joules += more.Joules
	e.Answers += more.Answers
	e.Tokens += more.Tokens
}

// Event is something that happened during a Sample, such as a governor's decision.
type Event struct {
	AgoMs int64  `json:"ago_ms"` // before the sample's end
	Kind  string `json:"kind"`
	Text  string `json:"text"`
}

// Batch is the oldest samples that a device holds, all of one run and in order.
type Batch struct {
	Run string `json:"run"` // new each time edged starts
	// UptimeMs is that of the run when the batch was sent, and 0 if the run is over.
	UptimeMs int64    `json:"uptime_ms,omitempty"`
	Samples  []Sample `json:"samples"`
}

// Receipt says that a run's samples are in the controller's database. An empty one invites a device to start sending.
type Receipt struct {
	Run     string `json:"run,omitempty"`
	Through int64  `json:"through,omitempty"`
}
