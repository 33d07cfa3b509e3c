// Package metrics shows the fleet to Prometheus. No label comes from a device, so the
// number of series depends on the models and not on the size of the fleet.
package metrics

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"edged/client"
	"edged/fleet/internal/api"
	"edged/fleet/internal/archive"
	"edged/fleet/internal/coordinator"
	"edged/fleet/internal/selector"
	"edged/internal/protocol/problem"
	"edged/internal/stats"
)

// Of each model's versions that devices serve, the newest few get a series, and the rest share "other".
const maxVersions = 4

var states = []string{api.Canary, api.Open, api.Paused, api.Halted, api.Aborted, api.RolledBack, api.Superseded}

// Source is what a controller has to show. One that stands by has nothing.
type Source struct {
	Fleet    *coordinator.View
	Archive  *archive.Archive
	Warnings func() []string
}

// Handler serves the metrics.
func (s Source) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// Describe implements prometheus.Collector.
func (Source) Describe(chan<- *prometheus.Desc) {}

type output chan<- prometheus.Metric

// put takes labels as names and values in turn.
func (out output) put(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
	var names, values []string
	for pair := range slices.Chunk(labels, 2) {
		names, values = append(names, pair[0]), append(values, pair[1])
	}
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc("edged_"+name, help, names, nil), kind, value, values...)
}

func (out output) gauge(name, help string, value float64, labels ...string) {
	out.put(prometheus.GaugeValue, name, help, value, labels...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// Collect implements prometheus.Collector.
func (s Source) Collect(to chan<- prometheus.Metric) {
	out := output(to)
	if out.gauge("controller_leader", "Whether this controller leads. Only the leader shows the fleet.", oneIf(s.Fleet != nil)); s.Fleet == nil {
		return
	}
	out.gauge("controller_broker_connected", "Whether the controller is connected to its broker.", oneIf(s.Fleet.Linked()))
	out.gauge("controller_warnings", "Keys and metadata that will soon expire.", float64(len(s.Warnings())))
	for outcome, count := range map[string]int64{"stored": s.Archive.Stored.Load(), "duplicate": s.Archive.Duplicates.Load(), "missing": s.Archive.Missing.Load()} {
		out.put(prometheus.CounterValue, "fleet_samples_total", "Samples that were stored, that came again, and that never came.", float64(count), "outcome", outcome)
	}
	devices := s.Fleet.Devices(selector.Selector{})
	out.devices(devices)
	out.models(s.Fleet.Releases(), devices)
	out.rollouts(s.Fleet.Current())
}

func (out output) devices(devices []api.Device) {
	var online, waiting, dropped float64
	var temperatures []float64
	alerts := map[string]float64{}
	for _, d := range devices {
		if online += oneIf(d.Online); d.Online && d.TemperatureC != nil {
			temperatures = append(temperatures, *d.TemperatureC)
		}
		if d.Spool != nil {
			waiting, dropped = waiting+float64(d.Spool.Waiting), dropped+float64(d.Spool.Dropped)
		}
		for _, alert := range d.Alerts {
			alerts[alert.Code]++
		}
	}
	out.gauge("fleet_devices", "Enrolled devices.", online, "state", "online")
	out.gauge("fleet_devices", "Enrolled devices.", float64(len(devices))-online, "state", "offline")
	for _, kind := range problem.Table {
		if !kind.DoctorOnly && kind.Severity != client.SeverityNote {
			out.gauge("fleet_device_alerts", "Devices with each kind of problem.", alerts[kind.Code], "alert", kind.Code)
		}
	}
	out.gauge("fleet_spool_waiting_samples", "Samples that devices last said were waiting to be sent.", waiting)
	out.gauge("fleet_spool_dropped_samples", "Samples that the enrolled devices have ever had to give up.", dropped)
	out.spread("fleet_temperature_celsius", "The temperature of online devices.", temperatures)
}

// spread shows how a figure varies from device to device.
func (out output) spread(name, help string, values []float64, labels ...string) {
	if len(values) == 0 {
		return
	}
	for device, share := range map[string]float64{"lowest": 0, "median": 0.5, "ninetieth": 0.9, "highest": 1} {
		out.gauge(name, help, stats.Quantile(values, share), slices.Concat(labels, []string{"rank", device})...)
	}
}

func (out output) models(releases []api.Release, devices []api.Device) {
	versions := map[string]map[string]int{}
	for _, r := range releases {
		if r.Devices == 0 {
			continue
		}
		if versions[r.Model] == nil {
			versions[r.Model] = map[string]int{}
		} else if len(versions[r.Model]) >= maxVersions {
			r.Version = "other"
		}
		versions[r.Model][r.Version] += r.Devices
	}
	latencies, firstTokens, speeds := map[string][]float64{}, map[string][]float64{}, map[string][]float64{}
	for _, d := range devices {
		for _, m := range d.Models {
			if d.Online && m.LatencyP99Ms > 0 && versions[m.Name] != nil {
				latencies[m.Name] = append(latencies[m.Name], m.LatencyP99Ms/1000)
			}
			if d.Online && m.TokensPerSecond > 0 && versions[m.Name] != nil {
				firstTokens[m.Name], speeds[m.Name] = append(firstTokens[m.Name], m.FirstTokenP99Ms/1000), append(speeds[m.Name], m.TokensPerSecond)
			}
		}
	}
	for model, counts := range versions {
		for version, count := range counts {
			out.gauge("fleet_model_devices", "Devices that last reported serving a release.", float64(count), "model", model, "version", version)
		}
		out.spread("fleet_latency_p99_seconds", "The p99 latency of a model on online devices.", latencies[model], "model", model)
		out.spread("fleet_first_token_p99_seconds", "The p99 time to a chat model's first token on online devices.", firstTokens[model], "model", model)
		out.spread("fleet_tokens_per_second", "The speed at which a chat model generates on online devices.", speeds[model], "model", model)
	}
}

func (out output) rollouts(current []api.Rollout) {
	seen := map[[2]string]bool{}
	for _, r := range current {
		kind := "model"
		if r.Kind == api.KindSetting {
			kind = r.Kind
		}
		if seen[[2]string{kind, r.Model}] {
			continue
		}
		seen[[2]string{kind, r.Model}] = true
		for _, state := range states {
			out.gauge("fleet_rollout_state", "The state of the latest rollout of a model or setting.", oneIf(r.State == state), "kind", kind, "name", r.Model, "state", state)
		}
		for part, count := range map[string]int{"serving": r.Counts.Serving, "updating": r.Counts.Updating, "rejected": r.Counts.Rejected, "waiting": r.Counts.Waiting} {
			out.gauge("fleet_rollout_devices", "The targets of that rollout.", float64(count), "kind", kind, "name", r.Model, "state", part)
		}
	}
}
