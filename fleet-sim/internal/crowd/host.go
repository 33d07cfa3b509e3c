package crowd

import (
	"context"

	"edged/agent"
	"edged/fleet-sim/modelled"
	"edged/internal/protocol"
	"edged/release/manifest"
	"edged/telemetry/meter"
)

// modelledHost is an agent.Host that loads no model. Its device makes up the figures.
type modelledHost struct {
	device  *modelled.Device
	changed chan struct{}
}

func (h modelledHost) Remove(model string)              { h.device.Serve(model, "", "", nil) }
func (h modelledHost) Apply(settings protocol.Settings) { h.device.Apply(settings) }
func (h modelledHost) Meter() *meter.Meter              { return &h.device.Meter }
func (h modelledHost) Changed() <-chan struct{}         { return h.changed }
func (h modelledHost) Report() protocol.Report          { return h.device.Report() }

func (h modelledHost) Activate(_ context.Context, r agent.Release, commit func() error) error {
	m, err := manifest.Load(r.Dir)
	if err != nil {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	var variants []string
	for _, v := range m.Variants {
		variants = append(variants, v.Name)
	}
	h.device.Serve(r.Name, r.Version, r.Digest, variants)
	select {
	case h.changed <- struct{}{}:
	default:
	}
	return nil
}
