package protocol

import (
	"slices"

	"edged/client"
)

// MaxModels keeps a Status, and an assignment, within one message.
const MaxModels = 64

// Report is a device's health, and what it serves at this moment.
type Report struct {
	TemperatureC     *float64      `json:"temperature_c"` // nil without a usable sensor
	MemoryUsedBytes  uint64        `json:"memory_used_bytes"`
	MemoryTotalBytes uint64        `json:"memory_total_bytes"`
	Models           []ModelReport `json:"models"`
	Agent            *AgentReport  `json:"agent,omitempty"`
	Vitals
}

// Vitals are the readings that a device adds where its board has them.
type Vitals struct {
	Version        string   `json:"edged_version,omitempty"`
	Arch           string   `json:"arch,omitempty"`
	Board          string   `json:"board,omitempty"` // as in its device tree or DMI table
	GPU            string   `json:"gpu,omitempty"`
	LimitC         *float64 `json:"limit_c,omitempty"`
	Throttled      bool     `json:"throttled,omitempty"` // by the board itself
	PowerW         *float64 `json:"power_w,omitempty"`
	DiskFreeBytes  uint64   `json:"disk_free_bytes,omitempty"`
	DiskTotalBytes uint64   `json:"disk_total_bytes,omitempty"`
}

// ModelReport is the part of a client.Model that goes to the controller. MaxModels whole ones would not fit a message.
type ModelReport struct {
	Name         string  `json:"name"`
	Version      string  `json:"version"`
	Digest       string  `json:"digest"`
	Variant      string  `json:"variant"`
	Backend      string  `json:"backend"`
	Requests     uint64  `json:"requests"`
	Errors       uint64  `json:"errors"`
	LatencyP50Ms float64 `json:"latency_p50_ms"`
	LatencyP90Ms float64 `json:"latency_p90_ms"`
	LatencyP99Ms float64 `json:"latency_p99_ms"`
	Fallback     bool    `json:"fallback,omitempty"` // the variant is lighter than the device would choose unhindered
	Restarts     uint64  `json:"restarts,omitempty"` // of the release's worker

	// Of a model that generates text.
	FirstTokenP50Ms float64 `json:"first_token_p50_ms,omitempty"`
	FirstTokenP99Ms float64 `json:"first_token_p99_ms,omitempty"`
	TokensPerSecond float64 `json:"tokens_per_second,omitempty"`
	GeneratedTokens uint64  `json:"generated_tokens,omitempty"`

	// Queued says that only a queue is to blame for Fallback, so that samples leave it out. It stays on the device.
	Queued bool `json:"-"`
}

// ReportOf keeps what the controller needs of a model's status.
func ReportOf(m client.Model) ModelReport {
	return ModelReport{
		Name: m.Name, Version: m.Version, Digest: m.Digest, Variant: m.Variant, Backend: m.Backend,
		Requests: m.Requests, Errors: m.Errors, Fallback: m.Fallback, Restarts: m.Restarts,
		LatencyP50Ms: m.LatencyP50Ms, LatencyP90Ms: m.LatencyP90Ms, LatencyP99Ms: m.LatencyP99Ms,
		FirstTokenP50Ms: m.FirstTokenP50Ms, FirstTokenP99Ms: m.FirstTokenP99Ms,
		TokensPerSecond: m.TokensPerSecond, GeneratedTokens: m.GeneratedTokens,
	}
}

// Update is how far a device has come with one assigned release.
type Update = client.Update

// The states of an Update. In each but Serving, the earlier release still serves.
const (
	Fetching   = "fetching"
	Activating = "activating"
	Serving    = "serving"
	Delayed    = "delayed" // the link failed; the device tries again
	Refused    = "refused" // what arrived failed a check, or could not be stored; the device tries again
	Failed     = "failed"  // the release is authentic but does not run; the device has given up on it
)

// Status is what a device publishes on connecting, on every change and at each interval.
type Status struct {
	Session    string   `json:"session"` // new for each connection
	IntervalMs int64    `json:"interval_ms"`
	Sequence   int64    `json:"sequence"`          // of the newest assignment that the device has accepted
	Assigned   bool     `json:"assigned"`          // whether it has accepted one on this connection
	Problem    string   `json:"problem,omitempty"` // why the latest assignment was not accepted
	Updates    []Update `json:"updates,omitempty"`
	// Held lists, by model, the order that the device goes by and then those that it would go back to.
	Held      map[string][]Held `json:"held,omitempty"`
	LastOrder int64             `json:"last_order,omitempty"` // the highest number that has taken effect
	Report
	Spool    *SpoolReport    `json:"spool,omitempty"` // nil from a device that sends no samples
	Metadata Metadata        `json:"metadata,omitzero"`
	Settings *SettingsReport `json:"settings,omitempty"` // nil from a device that takes none
	// Health has the device's problems, with those that another hides. It is nil from a device
	// that keeps no list. Their starts are by the device's clock, which read TimeMs when it reported.
	Health []client.Problem `json:"health,omitzero"`
	TimeMs int64            `json:"time_ms,omitempty"`
	// Requests lists the kinds of Request that the device takes.
	Requests []string `json:"requests,omitempty"`
}

// SpoolReport counts the samples that the controller does not have.
type SpoolReport struct {
	Waiting int64 `json:"waiting"`
	Dropped int64 `json:"dropped"` // in the device's whole life
	Invited bool  `json:"invited"` // whether it has had a Receipt on this connection
	// Run and UptimeMs are as in a Batch. They tell two devices with one identity from one that reconnects.
	Run      string `json:"run,omitempty"`
	UptimeMs int64  `json:"uptime_ms,omitempty"`
}

// SettingsReport says what became of the settings in the assignment, by key.
type SettingsReport struct {
	Applied map[string]string `json:"applied,omitempty"`
	Refused map[string]string `json:"refused,omitempty"` // with the reason
}

// Serves reports whether the release with this digest is serving.
func (r Report) Serves(digest string) bool {
	return r.Agent != nil && r.Agent.Digest == digest && digest != "" ||
		slices.ContainsFunc(r.Models, func(m ModelReport) bool { return m.Digest == digest })
}

// Goodbye ends a session. It is also the device's will.
type Goodbye struct {
	Session string `json:"session"`
	Stopped bool   `json:"stopped,omitempty"` // edged is stopping in good order, which a will never says
}
