package shadow

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// A box may flicker, and be the same thing after this many answers without it.
	flicker = 2
	// maxTracked of an answer's things are followed, the best first.
	maxTracked = 100
)

// track is one thing for as long as it stays in view. Whatever a model makes of it in one frame it tends to make of it
// in the next, so a parked bicycle is one case however many frames show it.
type track struct {
	last     Thing
	absent   int
	from, to time.Duration // of the comparison
	// lost counts the answers in which the serving release was sure of it, and renamed those of them with another label.
	lost    share
	renamed map[string]float64
}

// class is what became of the things with one label.
type class struct {
	lost    share
	renamed map[string]float64 // by the label that they got
}

// findings is what became of the things that the serving release was sure of.
type findings struct {
	lost    share
	classes map[string]*class
	// longest is the longest time for which one of them was in view, and latest when the last one appeared.
	longest, latest time.Duration
	surest          float32 // the highest of their last scores
}

func (f *findings) add(t *track) {
	if t.lost.cases == 0 {
		return
	}
	label := t.last.Label.Label
	if f.classes == nil {
		f.classes = map[string]*class{}
	}
	if f.classes[label] == nil {
		f.classes[label] = &class{renamed: map[string]float64{}}
	}
	f.lost.add(t.lost.bad / t.lost.cases)
	f.classes[label].lost.add(t.lost.bad / t.lost.cases)
	for instead, times := range t.renamed {
		f.classes[label].renamed[instead] += times / t.lost.cases
	}
	f.longest = max(f.longest, t.to-t.from)
	f.surest = max(f.surest, t.last.Score)
	f.latest = max(f.latest, t.from)
}

// tracker follows the serving release's things from one answer to the next.
type tracker struct {
	inView []*track
	gone   findings
}

func (t *tracker) add(served, shadow Answer, at time.Duration) {
	things := served.found()
	things = things[:min(len(things), maxTracked)]
	grace := flicker
	if served.Choice {
		grace = 0
	}
	for _, old := range t.inView {
		old.absent++
	}
	for _, thing := range things {
		own := t.trackOf(thing, served.Choice, at)
		if !thing.Sure {
			continue
		}
		kept, instead := shadow.fate(thing)
		own.lost.addIf(!kept)
		if instead != "" {
			own.renamed[instead]++
		}
	}
	t.inView = slices.DeleteFunc(t.inView, func(old *track) bool {
		if old.absent > grace {
			t.gone.add(old)
		}
		return old.absent > grace
	})
}

func (t *tracker) trackOf(thing Thing, isChoice bool, at time.Duration) *track {
	i := slices.IndexFunc(t.inView, func(old *track) bool {
		return old.absent > 0 && old.last.Index == thing.Index && (isChoice || old.last.Box.IoU(thing.Box) >= sameThing)
	})
	if i < 0 {
		i = len(t.inView)
		t.inView = append(t.inView, &track{from: at, renamed: map[string]float64{}})
	}
	own := t.inView[i]
	own.last = thing
	own.absent = 0
	own.to = at
	return own
}

// findings includes the things that are still in view.
func (t *tracker) findings() findings {
	all := t.gone
	all.classes = map[string]*class{}
	for label, c := range t.gone.classes {
		all.classes[label] = &class{c.lost, maps.Clone(c.renamed)}
	}
	for _, own := range t.inView {
		all.add(own)
	}
	return all
}

// worstClass is the one whose loss is the most certain.
func (f findings) worstClass() (label string, worst class) {
	if len(f.classes) == 0 {
		return "", class{}
	}
	label = slices.MaxFunc(slices.Sorted(maps.Keys(f.classes)), func(a, b string) int {
		return cmp.Compare(f.classes[a].lost.bound(-failZ), f.classes[b].lost.bound(-failZ))
	})
	return label, *f.classes[label]
}

func (f findings) anyClass(holds func(share) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(f.classes)), func(c *class) bool { return holds(c.lost) })
}

// rival is the label that the class's things were given most often.
func (c class) rival() (label string, things float64) {
	if len(c.renamed) == 0 {
		return "", 0
	}
	label = slices.MaxFunc(slices.Sorted(maps.Keys(c.renamed)), func(a, b string) int { return cmp.Compare(c.renamed[a], c.renamed[b]) })
	return label, c.renamed[label]
}
