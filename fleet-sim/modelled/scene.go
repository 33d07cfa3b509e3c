package modelled

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Scene is what one camera faces. Things come and go, far fewer by night, and some stay for minutes.
type Scene struct {
	random *rand.Rand

	// These are its own, and never change.
	arrivals   float64       // a second, by day
	stay       time.Duration // the median
	nightShare float64       // of the day's arrivals
	twilight   time.Duration // which is an instant where lamps are switched
	clock      time.Duration // the time of day at began
	mix        [len(classes)]float64
	began      time.Time

	at     time.Time
	bustle float64 // wanders about zero
	things []thing
}

var classes = [...]string{"person", "car", "bicycle"}

// thing is one visitor to a Scene.
type thing struct {
	id     uint64
	class  int
	x, y   float32
	leaves time.Time
	// clarity is how easily any model sees it, from 0 to 1.
	clarity float64
}

const (
	day       = 24 * time.Hour
	bustleLag = 10 * time.Minute
	// A scene that nobody has looked at for this long has changed entirely.
	sceneMemory = 20 * time.Minute
)

// NewScene returns the nth camera's. The seed sets the time of day, and the cameras lie within an hour of it.
func NewScene(n int, seed uint64) *Scene {
	random := rand.New(rand.NewPCG(seed, 1<<33+uint64(n)))
	clock := time.Duration(Place(int(seed%1e6))*float64(day)) + time.Duration(random.Int64N(int64(time.Hour)))
	s := &Scene{random: random, clock: clock, began: time.Now(), twilight: 40 * time.Minute}
	s.arrivals = 0.3 * math.Exp(0.6*random.NormFloat64())
	s.stay = time.Duration(float64(5*time.Second) * math.Exp(0.5*random.NormFloat64()))
	s.nightShare = 0.05 + 0.15*random.Float64()
	if random.IntN(3) == 0 {
		s.twilight = time.Second
	}
	for class, usual := range [...]float64{0.7, 0.2, 0.1} {
		s.mix[class] = usual * math.Exp(0.3*random.NormFloat64())
	}
	return s
}

// Daylight is 1 from seven in the morning to seven in the evening, and 0 at night.
func (s *Scene) Daylight(at time.Time) float64 {
	fromNoon := ((day+s.clock+at.Sub(s.began))%day - day/2 - time.Hour).Abs()
	return min(max(0.5+float64(day/4-fromNoon)/float64(s.twilight), 0), 1)
}

// advance brings the scene to a time that is no earlier than the last.
func (s *Scene) advance(to time.Time) {
	if to.Sub(s.at) > sceneMemory {
		s.at = to.Add(-sceneMemory)
	}
	for s.at.Before(to) {
		step := min(to.Sub(s.at), time.Second)
		s.at = s.at.Add(step)
		kept := math.Exp(-float64(step) / float64(bustleLag))
		s.bustle = kept*s.bustle + math.Sqrt(1-kept*kept)*s.random.NormFloat64()
		light := s.Daylight(s.at)
		expected := step.Seconds() * s.arrivals * math.Exp(0.4*s.bustle) * (s.nightShare + (1-s.nightShare)*light)
		for wait := s.random.ExpFloat64(); wait < expected; wait += s.random.ExpFloat64() {
			s.things = append(s.things, s.arrive(light))
		}
	}
	s.things = slices.DeleteFunc(s.things, func(t thing) bool { return t.leaves.Before(to) })
}

func (s *Scene) arrive(light float64) thing {
	mix := s.mix
	mix[0] *= 0.6 + 0.4*light // people are the first to stay at home
	pick := s.random.Float64() * (mix[0] + mix[1] + mix[2])
	class := 0
	for ; class < len(mix)-1 && pick >= mix[class]; class++ {
		pick -= mix[class]
	}
	stay := time.Duration(float64(s.stay) * math.Exp(s.random.NormFloat64()))
	return thing{id: s.random.Uint64(), class: class, x: 600 * s.random.Float32(), y: 440 * s.random.Float32(),
		leaves: s.at.Add(stay), clarity: s.random.Float64()*0.75 + 0.25*light}
}
