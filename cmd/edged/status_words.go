package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"edged/client"
	"edged/internal/human"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

// labelled is one line of 'edged status' or 'edged top'.
type labelled struct{ label, text string }

func describeBoard(b client.Board) string {
	parts := []string{cmp.Or(b.Name, "unknown board")}
	add := func(format string, value *float64) {
		if value != nil {
			parts = append(parts, fmt.Sprintf(format, *value))
		}
	}
	if b.Throttled {
		parts = append(parts, "THROTTLED")
	}
	add("%.1f W", b.PowerW)
	if b.PowerW != nil && b.IdlePowerW > 0 {
		add("%.1f W when idle", &b.IdlePowerW)
	}
	add("GPU %.0f%% busy", b.GPUPercent)
	if b.OnBattery {
		add("on battery, %.0f%% left", b.BatteryPercent)
	} else {
		add("battery %.0f%%", b.BatteryPercent)
	}
	return strings.Join(parts, ", ")
}

func describeLearning(g client.Governor) string {
	if g.RiseC == 0 {
		return ""
	}
	return fmt.Sprintf("full load adds %.0f °C, with time constants of %.1f s and %.0f s", g.RiseC, g.FastTauS, g.SlowTauS)
}

func describeMemory(s *client.Status) string {
	text, b := fmt.Sprintf("%d of %d MiB used", s.MemoryUsedBytes>>20, s.MemoryTotalBytes>>20), s.Board
	if b.EdgedHostBytes > 0 {
		text += fmt.Sprintf(", %d by edged", b.EdgedHostBytes>>20)
	}
	if b.EdgedGPUBytes > 0 {
		text += fmt.Sprintf(", which has %d more on the GPU", (b.EdgedGPUBytes+1<<20-1)>>20)
	}
	if stall := b.MemoryStallPercent; stall != nil && *stall >= 1 {
		text += fmt.Sprintf("; tasks wait for memory %.0f%% of the time", *stall)
	}
	return text
}

func reasons(s *client.Status) (lines []labelled) {
	for _, m := range s.Models {
		if m.Reason != "" {
			lines = append(lines, labelled{"Why", fmt.Sprintf("%s serves %s: %s", m.Name, m.Variant, m.Reason)})
		}
		lines = append(lines, speeds(m)...)
	}
	return lines
}

// speeds says why a model's variant is on its back end, and how fast a language model writes.
func speeds(m client.Model) (lines []labelled) {
	for _, r := range m.Ladder {
		if r.Name == m.Variant && r.BackendReason != "" {
			lines = append(lines, labelled{"Back end", fmt.Sprintf("%s runs on %s: %s", m.Name, r.Backend, r.BackendReason)})
		}
	}
	if m.TokensPerSecond > 0 {
		lines = append(lines, labelled{"Tokens", fmt.Sprintf("%s writes %.1f a second, the first after %.0f ms", m.Name, m.TokensPerSecond, m.FirstTokenP50Ms)})
	}
	if costs := describeEnergy(m); costs != "" {
		lines = append(lines, labelled{"Energy", costs})
	}
	return lines
}

// describeEnergy is empty until a variant has answered on a board with a power sensor.
func describeEnergy(m client.Model) string {
	var costs []string
	for _, r := range m.Ladder {
		if r.JoulesPerAnswer == 0 {
			continue
		}
		cost := human.Joules(r.JoulesPerAnswer) + " an answer"
		if r.JoulesPerToken > 0 {
			cost += " and " + human.Joules(r.JoulesPerToken) + " a token"
		}
		costs = append(costs, cost+" on "+r.Name)
	}
	if costs == nil {
		return ""
	}
	return m.Name + " takes " + strings.Join(costs, ", ")
}

func updates(s *client.Status) (lines []labelled) {
	if s.Fleet == nil {
		return nil
	}
	for _, u := range s.Fleet.Updates {
		state := u.State
		switch {
		case u.OnTrial:
			state += " on trial"
		case u.State == protocol.Serving:
			continue
		case u.State == protocol.Refused, u.State == protocol.Failed: // it is among the problems
			continue
		case u.State == protocol.Fetching && u.TotalBytes > 0:
			state += fmt.Sprintf(" %s %s of %s", bar(float64(u.DoneBytes)/float64(u.TotalBytes), 20), human.Bytes(u.DoneBytes), human.Bytes(u.TotalBytes))
		}
		lines = append(lines, labelled{"Update", fmt.Sprintf("%s %s %s", u.Model, u.Version, withCause(state, u.Reason))})
	}
	return lines
}

var severityLabels = map[client.Severity]string{client.SeverityError: "Problem", client.SeverityWarning: "Warning", client.SeverityNote: "Note"}

func describeProblem(p client.Problem) labelled {
	label := cmp.Or(severityLabels[p.Severity], "Warning")
	return labelled{label, problem.Describe(p)}
}

func describeEvent(e client.Event) string {
	text := e.Message
	if e.Kind == "worker" {
		text = e.Model + ": " + text
	}
	layout := time.TimeOnly
	if time.Since(e.Time) > 12*time.Hour {
		layout = time.DateTime
	}
	return e.Time.Local().Format(layout) + "  " + text
}

func bar(share float64, width int) string {
	filled := min(max(int(share*float64(width)+0.5), 0), width)
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}

func describeFleet(s *client.Status) string {
	switch f := s.Fleet; {
	case s.ModelsDir != "":
		return "none: serving unsigned releases from " + s.ModelsDir
	case f == nil && s.Enrolled:
		return "enrolled, not connected"
	case f == nil:
		return "not enrolled: run 'edged enroll --token TOKEN' with a token from 'edgectl token'"
	case f.Connected:
		return fmt.Sprintf("%s, connected to %s", f.Name, f.Broker)
	default:
		return fmt.Sprintf("%s, not connected to %s", f.Name, f.Broker)
	}
}

func withCause(state, cause string) string {
	if cause == "" {
		return state
	}
	return state + ": " + cause
}

func latency(ms float64) string {
	if ms == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f ms", ms)
}
