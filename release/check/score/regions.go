package score

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"edged/release/check/dataset"
	"edged/task"
	"edged/task/media/mask"
)

// Overlaps is a semantic model's figures, over the pixels of all the samples.
type Overlaps struct {
	MeanIoU float64        `json:"mean_iou"`
	ByClass []ClassOverlap `json:"regions"`
}

// ClassOverlap is one labelled class's part of Overlaps.
type ClassOverlap struct {
	Name   string  `json:"name"`
	Pixels int     `json:"pixels"` // that are labelled so
	IoU    float64 `json:"iou"`
	Recall float64 `json:"recall"`
}

// overlap counts one class's pixels.
type overlap struct{ labelled, answered, shared int }

func (o overlap) iou() float64 { return share(o.shared, o.labelled+o.answered-o.shared) }

// complement swaps a mask's inside and outside.
func complement(m mask.Mask) mask.Mask {
	m.Runs = slices.Concat([]uint32{0}, m.Runs)
	return m
}

func without(m, other mask.Mask) mask.Mask { return complement(complement(m).Union(other)) }

// regions holds an image's pixels by class.
type regions struct {
	byClass map[int]mask.Mask
	empty   mask.Mask
}

func (r regions) of(class int) mask.Mask {
	if m, present := r.byClass[class]; present {
		return m
	}
	return r.empty
}

func (r regions) add(class int, m mask.Mask) { r.byClass[class] = r.of(class).Union(m) }

func (j *Judge) compareRegions(r *Result, answer task.Answer) error {
	r.Width, r.Height = answer.Width, answer.Height
	objects, err := r.Sample.ObjectsIn(r.Width, r.Height)
	if err != nil {
		return err
	}
	empty := mask.NewBuilder(r.Height, r.Width).Mask()
	answered := regions{map[int]mask.Mask{}, empty}
	covered := empty
	for _, d := range answer.Detections {
		m, err := parseMask(d)
		if err != nil {
			return err
		}
		answered.add(j.Classes.First(d.Index), m)
		covered = covered.Union(m)
	}
	if j.Background != dataset.Unknown {
		answered.add(j.Background, complement(covered))
	}
	labelled := regions{map[int]mask.Mask{}, empty}
	void := empty // nothing is known of these pixels
	for _, o := range objects {
		m, err := maskOf(o, r.Width, r.Height)
		if err != nil {
			return err
		}
		if o.Class == dataset.Unknown && !o.Void {
			r.guesses = append(r.guesses, guess{o.Name, answered.commonestIn(m)})
		}
		if j.counts(o.Class) && hasMask(o) {
			labelled.add(o.Class, m)
		} else {
			void = void.Union(m)
		}
	}
	j.countRegions(r, labelled, answered, void)
	return nil
}

// commonestIn returns the class of more than half of a mask, or dataset.Unknown.
func (r regions) commonestIn(m mask.Mask) int {
	for class, region := range r.byClass {
		if 2*region.Shared(m) > m.Area() {
			return class
		}
	}
	return dataset.Unknown
}

// countRegions takes the share of the image that is mistaken for its harm.
func (j *Judge) countRegions(r *Result, labelled, answered regions, void mask.Mask) {
	r.regions = map[int]overlap{}
	// A pixel that is mistaken for another class is marked once, as missed.
	foreground := labelled.empty
	for class, m := range labelled.byClass {
		if !j.isBackground(class) {
			foreground = foreground.Union(m)
		}
	}
	present := maps.Clone(labelled.byClass)
	maps.Copy(present, answered.byClass)
	for _, class := range slices.Sorted(maps.Keys(present)) {
		if !j.counts(class) {
			if !j.isBackground(class) {
				r.unexpected = append(r.unexpected, class)
			}
			continue
		}
		want, got := without(labelled.of(class), void), without(answered.of(class), void)
		o := overlap{labelled: want.Area(), answered: got.Area(), shared: want.Shared(got)}
		r.regions[class] = o
		if o.labelled > 0 {
			r.Findings = append(r.Findings, Finding{Class: j.Classes.Name(class), Found: o.iou() >= threshold(0), Score: 1})
		}
		if !j.isBackground(class) {
			r.markPixels(Missed, j.Classes.Name(class), without(want, got))
			r.markPixels(Wrong, j.Classes.Name(class), without(got, foreground))
		}
	}
}

func (j *Judge) isBackground(class int) bool {
	return class == j.Background || strings.EqualFold(strings.Trim(j.Classes.Name(class), "_"), "background")
}

func (r *Result) markPixels(verdict Verdict, name string, m mask.Mask) {
	if m.Area() == 0 {
		return
	}
	r.Marks = append(r.Marks, Mark{verdict, task.Detection{Label: task.Label{Label: name}, Box: task.BoxOf(m.Bounds()), Mask: task.NewMask(m)}})
	r.Harm += share(m.Area(), r.Width*r.Height)
}

func (j *Judge) sumRegions(results []Result, weights []int) *Overlaps {
	sums := map[int]overlap{}
	for sample, r := range results {
		weight := weightOf(weights, sample)
		for class, o := range r.regions {
			sum := sums[class]
			sum.labelled += weight * o.labelled
			sum.answered += weight * o.answered
			sum.shared += weight * o.shared
			sums[class] = sum
		}
	}
	all := &Overlaps{}
	for class, sum := range sums {
		if sum.labelled > 0 {
			all.ByClass = append(all.ByClass, ClassOverlap{Name: j.Classes.Name(class), Pixels: sum.labelled, IoU: sum.iou(), Recall: share(sum.shared, sum.labelled)})
		}
	}
	slices.SortFunc(all.ByClass, func(a, b ClassOverlap) int { return cmp.Or(b.Pixels-a.Pixels, cmp.Compare(a.Name, b.Name)) })
	for _, class := range all.ByClass {
		all.MeanIoU += class.IoU / float64(len(all.ByClass))
	}
	return all
}
