package agent

import (
	"fmt"
	"strings"

	"edged/agent/internal/api"
	"edged/agent/internal/link"
	"edged/agent/internal/serving"
	"edged/client"
	"edged/internal/cli"
	"edged/telemetry"
)

// status is the answer at /v1/status.
func (d *device) status() client.Status {
	return d.describe(d.models.Models())
}

func (d *device) describe(models []serving.Model) client.Status {
	s := client.Status{Version: cli.Version, Ready: api.Readiness(d.models) == nil,
		Models: []client.Model{}, ModelsDir: d.ModelsDir, Enrolled: link.Enrolled(d.StateDir), Problems: append(d.models.Problems(), d.problems.list()...)}
	for _, m := range models {
		s.Models = append(s.Models, m.Model)
	}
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
