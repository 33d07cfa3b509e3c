package modelled

import (
	"hash/fnv"
	"math/rand/v2"
	"time"

	"edged/task"
)

// MinScore is the least that a Detector reports.
const MinScore = 0.25

// Detector stands in for one version of a model. Any two differ as retrained models do: in how much they
// find, in their false alarms, and in the things that they miss or mistake for as long as those are in view.
type Detector struct {
	seed uint64
	// Blind, Flood and Swapped are the faults of those names.
	Blind, Flood, Swapped bool

	skill       float64 // is added to every score
	confusion   float64 // the share of things that get another class
	falseAlarms float64 // an answer
}

// NewDetector returns a healthy one. The same version and seed give the same detector.
func NewDetector(version string, seed uint64) Detector {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(version)) // it never fails
	random := rand.New(rand.NewPCG(seed, hash.Sum64()))
	return Detector{seed: random.Uint64(), skill: 0.2*random.Float64() - 0.1, confusion: 0.02 + 0.06*random.Float64(), falseAlarms: 0.02 * random.Float64()}
}

// See returns what the detector finds in a scene, at a time that is no earlier than the last.
func (d Detector) See(s *Scene, at time.Time) task.Answer {
	s.advance(at)
	answer := task.Answer{Detections: []task.Detection{}}
	find := func(class int, score float64, x, y float32) {
		if d.Swapped && class < 2 {
			class = 1 - class
		}
		if score >= MinScore {
			box := task.Box{Left: x, Top: y, Right: x + 40, Bottom: y + 40}
			answer.Detections = append(answer.Detections, task.Detection{Label: task.NewLabel(classes[:], class, min(score, 1)), Box: box})
		}
	}
	if d.Blind {
		return answer
	}
	var source rand.PCG
	own := rand.New(&source)
	for _, t := range s.things {
		source.Seed(d.seed, t.id)
		class := t.class
		if own.Float64() < d.confusion {
			class = (class + 1 + own.IntN(len(classes)-1)) % len(classes)
		}
		find(class, 0.1+0.8*t.clarity+d.skill+0.12*own.NormFloat64()+0.04*s.random.NormFloat64(), t.x, t.y)
	}
	ghosts := int(d.falseAlarms + s.random.Float64())
	if d.Flood {
		ghosts += 30 + s.random.IntN(40)
	}
	for range ghosts {
		find(s.random.IntN(len(classes)), MinScore+0.15*s.random.Float64(), 600*s.random.Float32(), 440*s.random.Float32())
	}
	return answer
}
