package vulkan

import (
	"encoding/binary"

	"edged/engine/internal/gpu/dispatch"
)

// halfRange follows whether fp16 held a program's numbers.
type halfRange struct {
	verdict      []byte // in mapped memory; nil if no result is checked
	weightsUnfit bool
	exceeded     bool
	// unfinished says that a run began and did not end, so that its marks were not cleared.
	unfinished bool
}

func (p *Program) watchRange(check *dispatch.RangeCheck) halfRange {
	r := halfRange{weightsUnfit: !check.WeightsFit()}
	if check.Verdict != nil {
		r.verdict = p.heap(check.Verdict).host[check.Verdict.Offset:][:4]
	}
	return r
}

func (r *halfRange) begin() {
	r.unfinished = true
	r.exceeded = false
	clear(r.verdict)
}

func (r *halfRange) end() {
	r.unfinished = false
	r.exceeded = r.weightsUnfit || r.verdict != nil && binary.LittleEndian.Uint32(r.verdict) != 0
}

// Run computes the outputs.
func (p *Program) Run() error {
	// The marks of an interrupted run must not be taken for this one's, and only a whole run clears them.
	if p.halfRange.unfinished && p.halfRange.verdict != nil {
		if err := p.runOnce(); err != nil {
			return err
		}
	}
	return p.runOnce()
}

// OutOfRange reports whether the latest run's numbers were too large or too small for fp16, so that its outputs may be wrong.
// Only a program whose target has CheckRange finds that.
func (p *Program) OutOfRange() bool { return p.halfRange.exceeded }
