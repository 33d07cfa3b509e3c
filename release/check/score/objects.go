package score

import (
	"cmp"
	"slices"

	"edged/release/check/dataset"
	"edged/task"
)

// COCO matches at ten overlaps, from 0.5 to 0.95.
const (
	thresholds  = 10
	threshold75 = 5
)

func threshold(i int) float64 { return 0.5 + float64(i)*((0.95-0.5)/(thresholds-1)) }

// mostRanked is how many of one class's detections in an image COCO looks at. Aerial images, which have rotated boxes, hold far more.
var mostRanked = map[Measure]int{Boxes: 100, Masks: 100, Keypoints: 20, Rotated: 1 << 30}

// match is what became of one detection. Each of its sets has a bit for each threshold.
type match struct {
	class        int
	score        float32
	hits, passed uint16 // passed: it matched what need not be found, and so counts neither way
	surplus      bool   // it comes after mostRanked of its class, and so counts in no average precision
}

// matchings are one image's, by one measure.
type matchings struct {
	labelled       map[int]int // the objects that must be found, by class
	ranked, served []match
}

// thing is an object or a detection, in the forms that a measure needs.
type thing struct {
	dataset.Object
	shown   task.Detection
	corners task.Polygon
	pixels  int // in its mask
	surplus bool
}

func (j *Judge) compareObjects(r *Result, answers Answers) error {
	r.Width, r.Height = answers.Served.Width, answers.Served.Height
	objects, err := r.Sample.ObjectsIn(r.Width, r.Height)
	if err != nil {
		return err
	}
	j.noteStrangers(r, objects, answers.Served.Detections)
	objects = slices.DeleteFunc(objects, func(o dataset.Object) bool { return !j.counts(o.Class) })
	measures := []Measure{j.Measure}
	if j.Measure == Masks || j.Measure == Keypoints {
		measures = append(measures, Boxes)
	}
	r.matchings = map[Measure]matchings{}
	for _, measure := range measures {
		if err := j.matchBy(measure, r, objects, answers); err != nil {
			return err
		}
	}
	return nil
}

// noteStrangers records the classes that only one side has a name for.
func (j *Judge) noteStrangers(r *Result, objects []dataset.Object, served []task.Detection) {
	for _, d := range served {
		if class := j.Classes.First(d.Index); !j.Set.Covered[class] {
			r.unexpected = append(r.unexpected, class)
		}
	}
	for _, o := range objects {
		if o.Class != dataset.Unknown || o.Void {
			continue
		}
		g := guess{name: o.Name, class: dataset.Unknown}
		most := threshold(0)
		for _, d := range served {
			if shared := d.Box.IoU(o.Box); shared >= most {
				most = shared
				g.class = j.Classes.First(d.Index)
			}
		}
		r.guesses = append(r.guesses, g)
	}
}

func (j *Judge) matchBy(measure Measure, r *Result, objects []dataset.Object, answers Answers) error {
	labels, err := labelledThings(measure, objects, r.Width, r.Height)
	if err != nil {
		return err
	}
	m := matchings{labelled: map[int]int{}}
	for _, label := range labels {
		if !label.Optional {
			m.labelled[label.Class]++
		}
	}
	ranked, err := j.detectedThings(measure, answers.Ranked)
	if err != nil {
		return err
	}
	served, err := j.detectedThings(measure, answers.Served.Detections)
	if err != nil {
		return err
	}
	similarity := j.similarity(measure)
	m.ranked, _ = matchAll(ranked, labels, similarity)
	var finders []*thing
	m.served, finders = matchAll(served, labels, similarity)
	r.matchings[measure] = m
	if measure == j.Measure {
		j.markObjects(r, served, m.served, labels, finders)
	}
	return nil
}

// detectedThings returns those that count, the best first.
func (j *Judge) detectedThings(measure Measure, detections []task.Detection) ([]thing, error) {
	detections = slices.Clone(detections)
	slices.SortStableFunc(detections, func(a, b task.Detection) int { return cmp.Compare(b.Score, a.Score) })
	var things []thing
	taken := map[int]int{}
	for _, d := range detections {
		class := j.Classes.First(d.Index)
		if !j.counts(class) {
			continue
		}
		taken[class]++
		t, err := detectedThing(measure, d)
		if err != nil {
			return nil, err
		}
		t.Class = class
		t.surplus = taken[class] > mostRanked[measure]
		things = append(things, t)
	}
	return things, nil
}

// matchAll gives each detection in turn the label of its class that is still free and most like it, as COCO does.
// A label that must be found comes before any that need not. finders has the detection that took each label at the first threshold, or nil.
func matchAll(detections, labels []thing, similarity func(detection, label *thing) float64) (matches []match, finders []*thing) {
	finders = make([]*thing, len(labels))
	taken := make([]uint16, len(labels))
	type candidate struct {
		label    int
		likeness float64
	}
	var near []candidate
	for d := range detections {
		near = near[:0]
		for l := range labels {
			if labels[l].Class != detections[d].Class {
				continue
			}
			if likeness := similarity(&detections[d], &labels[l]); likeness >= threshold(0) {
				near = append(near, candidate{l, likeness})
			}
		}
		slices.SortFunc(near, func(a, b candidate) int {
			return cmp.Or(compareBools(labels[a.label].Optional, labels[b.label].Optional), cmp.Compare(b.likeness, a.likeness), b.label-a.label)
		})
		m := match{class: detections[d].Class, score: detections[d].shown.Score, surplus: detections[d].surplus}
		for t := range thresholds {
			bit := uint16(1) << t
			at := slices.IndexFunc(near, func(c candidate) bool {
				return c.likeness >= threshold(t) && (taken[c.label]&bit == 0 || labels[c.label].Crowd)
			})
			if at < 0 {
				continue
			}
			taken[near[at].label] |= bit
			if t == 0 {
				finders[near[at].label] = &detections[d]
			}
			if labels[near[at].label].Optional {
				m.passed |= bit
			} else {
				m.hits |= bit
			}
		}
		matches = append(matches, m)
	}
	return matches, finders
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// markObjects counts a miss as one harm, and a wrong detection as its score.
func (j *Judge) markObjects(r *Result, served []thing, matches []match, labels []thing, finders []*thing) {
	for i, m := range matches {
		switch {
		case m.hits&1 != 0:
			r.Marks = append(r.Marks, Mark{Right, served[i].shown})
		case m.passed&1 == 0:
			r.Marks = append(r.Marks, Mark{Wrong, served[i].shown})
			r.Harm += min(float64(m.score), 1)
		}
	}
	for i, label := range labels {
		if label.Optional {
			continue
		}
		name := j.Classes.Name(label.Class)
		if finders[i] != nil {
			r.Findings = append(r.Findings, Finding{Class: name, Found: true, Score: finders[i].shown.Score})
			continue
		}
		r.Findings = append(r.Findings, Finding{Class: name})
		label.shown.Label = task.Label{Label: name, Index: label.Class}
		r.Marks = append(r.Marks, Mark{Missed, label.shown})
		r.Harm++
	}
}
