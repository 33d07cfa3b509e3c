package client

import (
	"context"
	"net/http"
)

// Status is what a device serves, how hot it is, and why.
type Status struct {
	Version          string   `json:"version"` // of edged
	Ready            bool     `json:"ready"`
	TemperatureC     *float64 `json:"temperature_c"` // nil, like LimitC, when no sensor answers
	LimitC           *float64 `json:"limit_c"`
	Sensor           string   `json:"sensor,omitempty"`
	Reason           string   `json:"reason"` // the governor's, in plain words
	MemoryUsedBytes  uint64   `json:"memory_used_bytes"`
	MemoryTotalBytes uint64   `json:"memory_total_bytes"`
	Models           []Model  `json:"models"`
	ModelsDir        string   `json:"models_dir,omitempty"` // set when serving unsigned releases
	Enrolled         bool     `json:"enrolled"`
	Fleet            *Fleet   `json:"fleet"` // nil until an enrolled device has loaded its models

	// Health is all that is wrong with the device, the gravest first. It leaves out a problem
	// that another explains, and one that comes and goes until it has lasted a few seconds.
	Health []Problem `json:"health"`
	// Problems repeats the Text of those that say what could not be loaded or stored.
	Problems []string `json:"problems"`

	Board    Board    `json:"board"`
	Governor Governor `json:"governor"`
	Events   []Event  `json:"events"` // the latest about variants, workers and fallbacks, oldest first
}

// Board is what the sensors say besides the temperature. A nil field has no sensor.
type Board struct {
	Name                 string   `json:"name"`
	Throttled            bool     `json:"throttled"`
	UnderVoltage         bool     `json:"under_voltage"`
	OnBattery            bool     `json:"on_battery"`
	PowerW               *float64 `json:"power_w"`
	IdlePowerW           float64  `json:"idle_power_w,omitempty"` // while no model runs; zero until it has been seen so
	BatteryPercent       *float64 `json:"battery_percent"`
	GPUPercent           *float64 `json:"gpu_percent"`
	MemoryAvailableBytes uint64   `json:"memory_available_bytes"`
	MemoryStallPercent   *float64 `json:"memory_stall_percent"` // of the last 10 s, spent waiting for memory
	EdgedHostBytes       uint64   `json:"edged_host_bytes"`     // resident in the daemon and its workers
	EdgedGPUBytes        int64    `json:"edged_gpu_bytes"`
	Notes                []string `json:"notes,omitempty"` // what was not believed, or needs attention
}

// Governor is what the governor aims for and has learned. A figure that it lacks is zero.
type Governor struct {
	TargetC  float64 `json:"target_c,omitempty"`
	Duty     float64 `json:"duty"`                 // the share of time that models may run; 1 unless pacing
	FastTauS float64 `json:"fast_tau_s,omitempty"` // the board's time constants
	SlowTauS float64 `json:"slow_tau_s,omitempty"`
	RiseC    float64 `json:"rise_c,omitempty"` // that full load adds in the end
}

// Rung is one variant of a Model.
type Rung struct {
	Name          string  `json:"name"`
	Loaded        bool    `json:"loaded"`
	Requests      uint64  `json:"requests"`
	RunMs         float64 `json:"run_ms"` // expected of one request, without any wait
	LatencyP50Ms  float64 `json:"latency_p50_ms"`
	LatencyP99Ms  float64 `json:"latency_p99_ms"`
	HeatC         float64 `json:"heat_c,omitempty"` // that it would add at the present rate of requests
	Backend       string  `json:"backend,omitempty"`
	BackendReason string  `json:"backend_reason,omitempty"` // why auto took it
	GPUBytes      int64   `json:"gpu_bytes,omitempty"`

	// What the whole board draws while its recent answers run. They are zero without a power sensor.
	JoulesPerAnswer float64 `json:"joules_per_answer,omitempty"`
	JoulesPerToken  float64 `json:"joules_per_token,omitempty"` // for each token written, with its share of the prompt
}

// Model is one serving release.
type Model struct {
	Name           string   `json:"name"`
	Version        string   `json:"version"`
	Digest         string   `json:"digest"`
	Variant        string   `json:"variant"`
	Backend        string   `json:"backend"`
	Requests       uint64   `json:"requests"`
	Errors         uint64   `json:"errors"`
	LatencyP50Ms   float64  `json:"latency_p50_ms"`
	LatencyP90Ms   float64  `json:"latency_p90_ms"`
	LatencyP99Ms   float64  `json:"latency_p99_ms"`
	Task           string   `json:"task"`
	Variants       []string `json:"variants"`          // best first
	Entries        []string `json:"entries,omitempty"` // of a model that has several, each of which is called as "name:entry"
	Device         string   `json:"device"`
	Precision      string   `json:"precision"`
	Ready          bool     `json:"ready"`
	Problem        string   `json:"problem,omitempty"`
	WorkerPID      int      `json:"worker_pid,omitempty"`
	WorkerRestarts int      `json:"worker_restarts"`
	Restarts       uint64   `json:"restarts,omitempty"` // those of WorkerRestarts that count against the release

	Fallback        bool    `json:"fallback,omitempty"` // Variant is lighter than the device would choose unhindered
	Reason          string  `json:"reason,omitempty"`   // why Variant is not simply the best
	Pinned          string  `json:"pinned,omitempty"`   // a variant's name
	Priority        int     `json:"priority"`
	LatencyBudgetMs float64 `json:"latency_budget_ms,omitempty"`
	Ladder          []Rung  `json:"ladder"` // best first

	FirstTokenP50Ms float64 `json:"first_token_p50_ms,omitempty"` // of a language model, like the rest
	FirstTokenP99Ms float64 `json:"first_token_p99_ms,omitempty"`
	TokensPerSecond float64 `json:"tokens_per_second,omitempty"` // of the median answer, after its first
	GeneratedTokens uint64  `json:"generated_tokens,omitempty"`
}

// Fleet is the device's link to its controller.
type Fleet struct {
	Name      string   `json:"name"` // the device's
	Broker    string   `json:"broker"`
	Connected bool     `json:"connected"`
	Problem   string   `json:"problem,omitempty"`
	Updates   []Update `json:"updates,omitempty"`
}

// Update is how far the device has come with one assigned release.
type Update struct {
	Model   string `json:"model"`
	Version string `json:"version"`
	Rollout int64  `json:"rollout"`
	State   string `json:"state"`
	Reason  string `json:"reason,omitempty"`

	DoneBytes  int64 `json:"done_bytes,omitempty"` // of the download
	TotalBytes int64 `json:"total_bytes,omitempty"`
	OnTrial    bool  `json:"on_trial,omitempty"` // it serves, but the device may yet go back by itself
	RolledBack bool  `json:"rolled_back,omitempty"`
	// Gate is "answers" for a release that runs, but failed for what it answers. An operator may accept that.
	Gate string `json:"gate,omitempty"`
}

// Status asks the daemon how it is.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	_, answer, err := c.call(ctx, http.MethodGet, "/v1/status", http.Header{}, nil)
	if err != nil {
		return nil, err
	}
	status, err := decode[Status](answer)
	if err == nil && status.Health == nil {
		status.Health = unnamedProblems(status)
	}
	return status, err
}
