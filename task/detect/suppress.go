package detect

import (
	"slices"

	"edged/task"
)

// candidate is a detection, and the row of the model's outputs that gave it.
type candidate struct {
	task.Detection
	row int
}

// competes reports whether two boxes in one place would be taken for one thing.
func (d *detector) competes(a, b *task.Detection) bool {
	return d.settings.ClassAgnostic || a.Index == b.Index
}

// suppress keeps the first topK that lie in view and repeat no better one, and cuts their boxes
// to the view. It reports whether there were more. An iou of zero suppresses nothing.
func (d *detector) suppress(found []candidate, topK int, view task.Box) (kept []candidate, more bool) {
	for i := range found {
		next := &found[i]
		if next.Box.Within(view).Area() <= 0 || d.settings.IoU > 0 && d.repeats(next, kept, found[:i]) {
			continue
		}
		if len(kept) == topK {
			more = true
			break
		}
		kept = append(kept, *next)
	}
	for i := range kept {
		kept[i].Box = kept[i].Box.Within(view)
	}
	return kept, more
}

// repeats follows Ultralytics for rotated boxes, where even one that was itself dropped suppresses the worse ones.
func (d *detector) repeats(next *candidate, kept, better []candidate) bool {
	if next.Polygon == nil {
		return slices.ContainsFunc(kept, func(other candidate) bool {
			return d.competes(&other.Detection, &next.Detection) && other.Box.IoU(next.Box) > d.settings.IoU
		})
	}
	own := gaussianOf(next.Polygon)
	for i := range better {
		other := &better[i].Detection
		if d.competes(other, &next.Detection) && probIoU(gaussianOf(other.Polygon), own) > d.settings.IoU {
			return true
		}
	}
	return false
}
