package agent

import (
	"fmt"
	"strings"

	"edged/agent/internal/api"
	"edged/agent/internal/health"
	"edged/agent/internal/link"
	"edged/client"
	"edged/internal/cli"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
	"edged/telemetry"
)

// status is the answer at /v1/status.
func (d *device) status() client.Status {
	s := d.survey()
	s.Health = problem.Visible(problem.Cut(d.problems.Due(), protocol.MaxProblems))
	all := d.problems.All()
	s.Problems = health.Texts(all, health.Loading)
	s.Board.Notes = health.Texts(all, health.Sensing)
	return s
}

// readings describes the device, apart from its problems, for its own callers and for the controller.
func (d *device) readings() (client.Status, protocol.Report) {
	models := d.models.Models()
	s := client.Status{
		Version:   cli.Version,
		Ready:     api.Readiness(d.models) == nil,
		Models:    []client.Model{},
		ModelsDir: d.ModelsDir,
		Enrolled:  link.Enrolled(d.StateDir),
	}
	for _, m := range models {
		s.Models = append(s.Models, m.Model)
	}
	d.heat.describe(&s)
	describeEnergy(&d.meter.Energy, &s)
	s.MemoryUsedBytes, s.MemoryTotalBytes, _ = telemetry.Memory() // the board's reading has the same error
	if l := d.link.Load(); l != nil {
		s.Fleet = new(l.Status())
	}
	return s, d.reportOf(s, models)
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
