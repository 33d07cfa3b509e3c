package agent

import (
	"fmt"
	"strings"

	"edged/agent/internal/api"
	"edged/agent/internal/link"
	"edged/agent/internal/serving"
	"edged/internal/cli"
	"edged/telemetry"
)

// status is the answer at /v1/status.
type status struct {
	Version          string          `json:"version"`
	Ready            bool            `json:"ready"`
	TemperatureC     *float64        `json:"temperature_c"`
	LimitC           *float64        `json:"limit_c"`
	Sensor           string          `json:"sensor,omitempty"`
	Reason           string          `json:"reason"`
	MemoryUsedBytes  uint64          `json:"memory_used_bytes"`
	MemoryTotalBytes uint64          `json:"memory_total_bytes"`
	Models           []serving.Model `json:"models"`
	ModelsDir        string          `json:"models_dir,omitempty"`
	Enrolled         bool            `json:"enrolled"`
	Fleet            *link.Status    `json:"fleet"`
	Problems         []string        `json:"problems"`
	heatStatus
}

func (d *device) status() status {
	s := status{Version: cli.Version, Ready: api.Readiness(d.models) == nil,
		Models: d.models.Models(), ModelsDir: d.ModelsDir, Enrolled: link.Enrolled(d.StateDir), Problems: append(d.models.Problems(), d.problems.list()...)}
	d.heat.describe(&s)
	var err error
	if s.MemoryUsedBytes, s.MemoryTotalBytes, err = telemetry.Memory(); err != nil {
		s.Problems = append(s.Problems, "cannot measure memory: "+err.Error())
	}
	if l := d.link.Load(); l != nil {
		s.Fleet = new(l.Status())
	}
	return s
}

// summary is the line that 'systemctl status' shows.
func (d *device) summary() string {
	if err := api.Readiness(d.models); err != nil {
		return err.Error()
	}
	var models []string
	for _, m := range d.models.Models() {
		models = append(models, fmt.Sprintf("%s %s (%s on %s)", m.Name, m.Version, m.Variant, m.Backend))
	}
	switch {
	case len(models) > 0:
		return "serving " + strings.Join(models, ", ")
	case d.ModelsDir == "" && !link.Enrolled(d.StateDir):
		return enrolHint
	}
	return "waiting for a model"
}
