package governor

import "math"

const (
	// The gain is fitted, over gainMemory seconds, to how the load and the reading stray from their means of the last meanMemory.
	gainMemory, meanMemory = 300.0, 20.0
	// The idle draw follows the readings within this many seconds, which takes in whatever else begins or ceases to draw.
	idleMemory = 4.0
	// The first guess counts for as much as one reading whose load strays by this share of the mean.
	guessShare = 0.4
)

// meter takes a power sensor's reading to be idle + gain · load, for the load averaged over some time.
type meter struct {
	load       float64
	idle, gain float64 // watts

	meanLoad, meanWatts             float64
	loadLoad, loadWatts, wattsWatts float64 // fading sums of products
}

// newMeter guesses that full load adds as much as the whole budget.
func newMeter(watts, load, limitW float64) meter {
	return meter{load: load, idle: watts - limitW*load, gain: limitW, meanLoad: load, meanWatts: watts}
}

func (m *meter) advance(load, elapsed, lag float64) {
	m.load += (load - m.load) * (1 - math.Exp(-elapsed/lag))
}

// correct takes a reading that came so many seconds after the last.
func (m *meter) correct(watts, elapsed, limitW float64) {
	load, change := m.load-m.meanLoad, watts-m.meanWatts
	keep := math.Exp(-elapsed / gainMemory)
	m.loadLoad = keep*m.loadLoad + load*load
	m.loadWatts = keep*m.loadWatts + load*change
	m.wattsWatts = keep*m.wattsWatts + change*change

	follow := 1 - math.Exp(-elapsed/meanMemory)
	m.meanLoad += follow * load
	m.meanWatts += follow * change

	stray := guessShare * m.meanLoad
	guessWeight := stray*stray + 1e-9
	// Too high a gain only slows the control, while too low a one makes it swing.
	gain := max((m.loadWatts+guessWeight*limitW)/(m.loadLoad+guessWeight), limitW/10)
	m.idle -= (gain - m.gain) * m.meanLoad
	m.gain = gain
	m.idle += (watts - m.gain*m.load - m.idle) * (1 - math.Exp(-elapsed/idleMemory))
}

// misfit is what the gain leaves unexplained, as a sum of squares.
func (m *meter) misfit() float64 {
	return m.wattsWatts - 2*m.gain*m.loadWatts + m.gain*m.gain*m.loadLoad
}
