package health

import (
	"slices"

	"edged/internal/protocol/problem"
)

// The groups of problems that some other field or answer repeats in words.
var (
	// Blocking problems keep a device that serves no model from being ready.
	Blocking = []string{problem.Identity, problem.Store, problem.Model, problem.Folder, problem.Damaged}
	// Loading problems are the status's "problems": what could not be loaded or stored.
	Loading = slices.Concat(Blocking, []string{problem.Withdrawn, problem.Unrecorded, problem.Config, problem.Port, problem.Build, problem.Bundle})
	// Sensing problems are the status's "board.notes", and are announced as events.
	Sensing = []string{problem.Voltage, problem.Sensor, problem.Firmware, problem.MemoryUnread}
)

// Texts says what is wrong in each problem that has one of the codes. It is never nil.
func Texts(list []problem.Problem, codes []string) []string {
	texts := []string{}
	for _, p := range list {
		if slices.Contains(codes, p.Code) {
			texts = append(texts, p.Text)
		}
	}
	return texts
}
