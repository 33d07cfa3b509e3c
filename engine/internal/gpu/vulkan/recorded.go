package vulkan

import "edged/engine/internal/gpu/dispatch"

// keepsCommands reports whether the program's submissions are recorded once and replayed. Where the driver would hold too
// much for that, each is recorded just before it runs and freed just after, and the driver reuses its memory for the next.
func (p *Program) keepsCommands() bool {
	return p.device.limits().Recorded(p.steps) <= dispatch.MostRecordedBytes
}

// recordedBytes is the most that the driver holds at once for the program's commands.
func (p *Program) recordedBytes() int {
	return min(p.device.limits().Recorded(p.steps), dispatch.MostRecordedBytes)
}

// affordable ends a submission where the driver would hold too much for it, and returns where the next is then to start.
func (p *Program) affordable(pieces []piece, next piece) ([]piece, piece) {
	if p.keepsCommands() {
		return pieces, next
	}
	room := dispatch.MostRecordedBytes
	for i, whole := range pieces {
		kernel := p.steps[whole.step].Kernel
		if size := kernel.RecordedBytes(whole.count); size <= room {
			room -= size
			continue
		}
		// Whole dispatches come in few sizes, and the driver reuses memory only of the very size that it wants.
		if i > 0 {
			return pieces[:i], piece{step: whole.step, first: whole.first}
		}
		count := kernel.MostRecordedWorkgroups()
		return []piece{{whole.step, whole.first, count}}, piece{step: whole.step, first: whole.first + count}
	}
	return pieces, next
}
