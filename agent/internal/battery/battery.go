// Package battery finds the back end on which each model costs less energy, while the board is unplugged.
//
// A battery's gauge is too slow for a few trial runs, so the callers' own requests are the test: they are served
// for a while on each back end in turn. The package reads no clock or sensor.
package battery

import (
	"fmt"
	"slices"
	"time"

	"edged/internal/human"
)

const (
	// A gauge averages over some seconds, so a spell is measured only after it has settled.
	settling, measuring = 15 * time.Second, 45 * time.Second
	// The other back end has this long to load and compile.
	movingLimit = 5 * time.Minute
	// A comparison that changing traffic spoiled is tried again after this long, doubling each time.
	firstRetry, longestRetry = 10 * time.Minute, 24 * time.Hour

	// A model that runs for less of the time than this costs too little to measure, or to matter.
	leastShare = 0.05
	// The other back end must save this much, which is more than a gauge's noise.
	leastSaving = 0.1
)

// Reading is the state of the board and its models. Its totals only grow.
type Reading struct {
	OnBattery bool
	Joules    float64
	IdleWatts float64 // zero if unknown
	Models    []Model
}

// Model is one serving release.
type Model struct {
	Name, Release    string
	Variant, Backend string
	Other            string // the back end that it could move to, or empty
	OverBudget       bool   // its recent answers miss the latency budget

	Busy    time.Duration // in all
	Answers int64
	Work    int64 // the sizes of those answers
}

// Move asks for a model to run on a back end. An empty Backend lets it return to the faster.
type Move struct {
	Model, Backend, Reason string
}

// Chooser is the policy's memory. The zero value starts it.
type Chooser struct {
	models     map[string]*verdict
	comparison *comparison // of one model at a time, since they share the gauge
}

// verdict is what is known of one release.
type verdict struct {
	release string
	variant string // that was compared; empty until one is
	cheaper Move   // without a Backend if the faster one is to serve
	wait    time.Duration
	due     time.Duration // of the next comparison
}

// Step takes a reading, at a time that never runs backwards, and says where each model should run.
func (c *Chooser) Step(now time.Duration, r Reading) (moves []Move) {
	c.follow(r.Models)
	if !r.OnBattery {
		c.comparison = nil
	} else if c.comparison == nil {
		c.begin(now, r)
	} else {
		c.proceed(now, r)
	}
	for _, m := range r.Models {
		v := c.models[m.Name]
		if m.OverBudget && m.Backend == v.cheaper.Backend {
			v.cheaper = Move{}
		}
		moves = append(moves, c.wanted(m, r.OnBattery))
	}
	return moves
}

func (c *Chooser) follow(models []Model) {
	kept := make(map[string]*verdict, len(models))
	for _, m := range models {
		v := c.models[m.Name]
		if v == nil || v.release != m.Release {
			v = &verdict{release: m.Release}
		}
		kept[m.Name] = v
	}
	c.models = kept
}

func (c *Chooser) wanted(m Model, onBattery bool) Move {
	wanted := c.models[m.Name].cheaper
	switch {
	case !onBattery:
		wanted = Move{}
	case c.comparison != nil && c.comparison.subject.Name == m.Name && c.comparison.first != nil:
		wanted = Move{Backend: c.comparison.subject.Other, Reason: "on battery, its energy there is being measured"}
	}
	wanted.Model = m.Name
	return wanted
}

// begin picks a model whose variant has not been compared, the longest overdue first.
func (c *Chooser) begin(now time.Duration, r Reading) {
	var next *verdict
	for _, m := range r.Models {
		v := c.models[m.Name]
		if m.Other == "" || m.OverBudget || v.variant == m.Variant || now < v.due {
			continue
		}
		if next == nil || v.due < next.due {
			next = v
			c.comparison = &comparison{subject: m, since: now}
		}
	}
}

func (c *Chooser) proceed(now time.Duration, r Reading) {
	comparison := c.comparison
	i := slices.IndexFunc(r.Models, func(m Model) bool { return m.Release == comparison.subject.Release })
	if i < 0 {
		c.comparison = nil
		return
	}
	v := c.models[r.Models[i].Name]
	switch comparison.step(now, r, r.Models[i]) {
	case unfinished:
		return
	case tooQuiet:
		v.due = now
	case spoiled:
		v.wait = min(max(2*v.wait, firstRetry), longestRetry)
		v.due = now + v.wait
	case tooSlow:
		v.variant = comparison.subject.Variant
	case measured:
		v.variant = comparison.subject.Variant
		if saved := comparison.saving(r.IdleWatts); saved >= leastSaving {
			v.cheaper = Move{Backend: comparison.subject.Other, Reason: comparison.reason(r.IdleWatts, saved)}
		}
	}
	c.comparison = nil
}

func (c *comparison) reason(idleWatts, saved float64) string {
	each := c.second.cost(idleWatts) * c.second.work / c.second.answers
	return fmt.Sprintf("on battery, an answer takes %s from it there, which is %.0f%% less than on %s",
		human.Joules(each), 100*saved, c.subject.Backend)
}
