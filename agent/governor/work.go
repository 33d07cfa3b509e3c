package governor

// measure is a way to tell how much work a variant has done. Neither is right on every board, so the estimators try both.
type measure int

const (
	// byAnswers takes each answer to be the same work, however long it waited for a busy processor.
	byAnswers measure = iota
	// byTime goes by the time spent running, which suits requests of many sizes.
	byTime
	measures
)

// A variant's usual time is the least of its first so many timings. It then stays, since its heat is learned against it.
const timingsForUsual = 24

// work is the share of one step for which each source ran.
type work [maxSlots]float64

func (p *Policy) work(elapsed float64) (done [measures]work) {
	for i := range done {
		done[i][othersSlot] = p.reading.OthersShare
	}
	for _, m := range p.models {
		for i, v := range m.Variants {
			r := &m.rungs[i]
			if v.Busy <= 0 && v.Answered == 0 {
				continue
			}
			if r.slot == plainSlot {
				r.slot = p.heat.board.claim()
			}
			const most = 1.5
			done[byTime][r.slot] += min(v.Busy.Seconds()/elapsed, most)
			done[byAnswers][r.slot] += min(m.progress(i)/elapsed, most)
		}
	}
	return done
}

// progress is the work that a variant did in the last step, in seconds of its usual time. A run counts as it goes.
func (m *model) progress(variant int) float64 {
	r, v := &m.rungs[variant], m.Variants[variant]
	if m.Sticky {
		return v.Busy.Seconds()
	}
	usual, before := m.cost(variant, byAnswers), r.unfinished
	r.unfinished = min(max(before+(v.Busy-v.Took).Seconds(), 0), usual)
	return max(float64(v.Answered)*usual+r.unfinished-before, 0)
}

// cost is the work of one request, in seconds.
func (m *model) cost(variant int, by measure) float64 {
	if usual := m.rungs[variant].usual; by == byAnswers && usual > 0 && !m.Sticky {
		return usual
	}
	return m.latency(variant)
}
