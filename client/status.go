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
	Problems         []string `json:"problems"`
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
	Variants       []string `json:"variants"` // best first
	Device         string   `json:"device"`
	Precision      string   `json:"precision"`
	Ready          bool     `json:"ready"`
	Problem        string   `json:"problem,omitempty"`
	WorkerPID      int      `json:"worker_pid,omitempty"`
	WorkerRestarts int      `json:"worker_restarts"`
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
}

// Status asks the daemon how it is.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	_, answer, err := c.call(ctx, http.MethodGet, "/v1/status", http.Header{}, nil)
	if err != nil {
		return nil, err
	}
	return decode[Status](answer)
}
