// Package sample picks the next token from a model's logits.
package sample

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"slices"
)

// A token this far below the best, in nats, is not worth an exponential.
const negligible = 25

// Settings leave the model's distribution alone when they are zero but for a Temperature of 1.
type Settings struct {
	Temperature         float64 // zero takes the likeliest token
	TopK                int
	TopP, MinP          float64
	Frequency, Presence float64 // penalties on the answer's tokens
	Repetition          float64 // divides the logits of the prompt's and the answer's
	RepetitionWindow    *int    // how many of the latest tokens Repetition counts; nil or negative for all
	Bias                map[int32]float32
	Seed                uint64
}

// SetTopP takes zero, too, as callers mean it: to keep only the likeliest token.
func (s *Settings) SetTopP(mass float64) { s.TopP = max(mass, math.SmallestNonzeroFloat32) }

// Plain says whether the temperature is all there is to apply, which the engine does faster.
func (s Settings) Plain() bool {
	return (s.Temperature == 0 || !s.truncates() && s.MinP == 0) && !s.penalises() && len(s.Bias) == 0
}

func (s Settings) truncates() bool { return s.TopK > 0 || s.TopP > 0 && s.TopP < 1 }

func (s Settings) penalises() bool {
	return s.Frequency != 0 || s.Presence != 0 || s.Repetition != 0 && s.Repetition != 1
}

// Sampler serves one answer.
type Sampler struct {
	Settings
	random *rand.Rand
	uses   map[int32]int // in the answer; zero for a token that is only in the prompt
	latest map[int32]int // by token, the length of the sequence just after its last use
	length int
	pool   candidates
}

// New starts an answer to prompt.
func New(settings Settings, prompt []int32) *Sampler {
	s := &Sampler{Settings: settings, random: rand.New(rand.NewPCG(settings.Seed, 0)), uses: map[int32]int{}, latest: map[int32]int{}}
	if s.penalises() {
		for _, id := range prompt {
			s.uses[id] = 0
			s.note(id)
		}
	}
	return s
}

// Accept notes a token of the answer.
func (s *Sampler) Accept(id int32) {
	if s.penalises() {
		s.uses[id]++
		s.note(id)
	}
}

func (s *Sampler) note(id int32) {
	s.length++
	s.latest[id] = s.length
}

func (s *Sampler) inWindow(id int32) bool {
	window := s.RepetitionWindow
	return window == nil || *window < 0 || s.length-s.latest[id] < *window
}

// Adjust applies the penalties and the bias.
func (s *Sampler) Adjust(logits []float32) {
	for id, uses := range s.uses {
		logit := float64(logits[id])
		if s.Repetition != 0 && s.inWindow(id) {
			logit *= math.Pow(s.Repetition, -math.Copysign(1, logit))
		}
		logits[id] = float32(logit - s.Frequency*float64(uses) - s.Presence*float64(min(uses, 1)))
	}
	for id, bias := range s.Bias {
		logits[id] += bias
	}
}

// Candidate is a token and its weight, or its log-probability.
type Candidate struct {
	ID    int32
	Value float64
}

type candidates []Candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c *candidates) Push(any)     { panic("the heap only shrinks") }

func (c candidates) Less(i, j int) bool {
	return c[i].Value > c[j].Value || c[i].Value == c[j].Value && c[i].ID < c[j].ID
}

// Pop leaves the candidate just past the heap's end.
func (c *candidates) Pop() any {
	*c = (*c)[:len(*c)-1]
	return nil
}

// best reorders c, and returns the fewest of its best that number count or weigh mass, without sorting the rest.
func (c candidates) best(count int, mass float64) candidates {
	rest := c
	for heap.Init(&rest); len(rest) > 0 && len(c)-len(rest) < count && mass > 0; {
		mass -= rest[0].Value
		heap.Pop(&rest)
	}
	return c[len(rest):]
}

func (c candidates) mass() (sum float64) {
	for _, candidate := range c {
		sum += candidate.Value
	}
	return sum
}

// likeliest is -1 if no logit is above minus infinity.
func likeliest(logits []float32) (best int32, top float32) {
	best, top = -1, float32(math.Inf(-1))
	for id, logit := range logits {
		if logit > top {
			best, top = int32(id), logit
		}
	}
	return best, top
}

// Pick applies the temperature, then top-k, top-p and min-p. It gives -1 if no token is possible.
func (s *Sampler) Pick(logits []float32) int32 {
	best, top := likeliest(logits)
	if s.Temperature == 0 || best < 0 {
		return best
	}
	s.pool = s.pool[:0]
	for id, logit := range logits {
		if gap := float64(logit-top) / s.Temperature; gap > -negligible {
			s.pool = append(s.pool, Candidate{int32(id), math.Exp(gap)})
		}
	}
	pool := s.pool
	if s.TopK > 0 {
		pool = pool.best(s.TopK, math.Inf(1))
	}
	if s.TopP > 0 && s.TopP < 1 {
		pool = pool.best(len(pool), s.TopP*pool.mass())
	}
	pool = slices.DeleteFunc(pool, func(c Candidate) bool { return c.Value < s.MinP })
	left := s.random.Float64() * pool.mass()
	for _, c := range pool {
		if left -= c.Value; left < 0 {
			return c.ID
		}
	}
	return best
}

// Odds gives what to subtract from a logit to get its log-probability, and the count likeliest tokens with theirs.
func Odds(logits []float32, count int) (normaliser float64, top []Candidate) {
	_, highest := likeliest(logits)
	var sum float64
	for id, logit := range logits {
		if gap := float64(logit - highest); gap > -negligible {
			sum += math.Exp(gap)
		}
		at := len(top)
		for at > 0 && top[at-1].Value < float64(logit) {
			at--
		}
		if at < count {
			top = slices.Insert(top[:min(len(top), count-1)], at, Candidate{int32(id), float64(logit)})
		}
	}
	normaliser = float64(highest) + math.Log(sum)
	for i := range top {
		top[i].Value -= normaliser
	}
	return normaliser, top
}
