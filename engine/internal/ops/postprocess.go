package ops

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// maxDetections bounds what a DetectionPostProcess keeps, since it compares each candidate with all of those.
const maxDetections = 10_000

func init() {
	builtins["DetectionPostProcess"] = operator{required: 3, allowed: 3, lower: detectionPostProcess}
}

func detectionPostProcess(c *call) values {
	offsets, scores, anchors := c.Inputs[0].Shape, c.Inputs[1].Shape, c.Inputs[2].Shape
	c.needFloat32(c.Inputs...)
	c.need(len(offsets) == 3 && len(scores) == 3 && offsets[0] == 1 && offsets[2] >= 4 && scores[:2].Equal(offsets[:2]) && anchors.Equal(shape{offsets[1], 4}),
		"boxes %v, scores %v and anchors %v do not fit each other and a batch of one", offsets, scores, anchors)
	k := DetectionPostProcess{Classes: c.intAttr("classes", 0), MostPerClass: c.intAttr("most_per_class", 0),
		MinScore: c.floatAttr("min_score", 0), MaxOverlap: c.floatAttr("max_overlap", 0)}
	copy(k.Scales[:], graph.Attr[[]float32](c.Node, "scales", nil))
	most := c.intAttr("most", 0)
	c.need(k.Classes >= 1 && k.Classes <= scores[2], "scores %v do not fit %d classes", scores, k.Classes)
	c.need(slices.Min(k.Scales[:]) > 0, "its scales %v must be above zero", k.Scales)
	c.need(most >= 1 && most <= maxDetections, "it is to keep %d detections; the limit is %d", most, maxDetections)
	var results []tensor.Tensor
	for _, s := range []shape{{1, most, 4}, {1, most}, {1, most}, {1}} {
		results = append(results, tensor.Tensor{Type: tensor.Float32, Shape: s})
	}
	return c.emitMany(k, results, c.Inputs...)
}

// DetectionPostProcess decodes an SSD's boxes and suppresses those that overlap, as TFLite's operator of that name does.
// Its inputs are each anchor's offsets and scores, and the anchors. Its outputs are the best boxes, their classes and scores, and their count.
type DetectionPostProcess struct {
	// Scales divide the offsets, which like the anchors are the centre's y and x, the height and the width.
	Scales [4]float32
	// Classes counts the last of an anchor's scores. One before them is the background's.
	Classes int
	// MostPerClass is zero if each anchor stands only for its best class, and boxes of all classes suppress each other.
	MostPerClass         int
	MinScore, MaxOverlap float32
}

type candidate struct {
	score         float32
	anchor, class int32
}

// candidates is a heap with the best first, since few of them are ever looked at.
type candidates []candidate

func (h candidates) Len() int      { return len(h) }
func (h candidates) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h candidates) Less(i, j int) bool {
	return h[i].score > h[j].score || h[i].score == h[j].score && h[i].anchor < h[j].anchor
}
func (h *candidates) Push(x any) { *h = append(*h, x.(candidate)) }
func (h *candidates) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

// Run implements graph.Kernel.
func (k DetectionPostProcess) Run(in, out []tensor.Tensor) {
	most := out[1].Shape.Count()
	room := make(candidates, 0, in[1].Shape[1])
	var kept []candidate
	if k.MostPerClass <= 0 {
		kept = k.suppress(in, k.bestOf(in[1], 0, k.Classes, room), most)
	} else {
		for class := range k.Classes {
			kept = append(kept, k.suppress(in, k.bestOf(in[1], class, class+1, room), min(k.MostPerClass, most))...)
			slices.SortStableFunc(kept, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
			kept = kept[:min(len(kept), most)]
		}
	}
	for _, t := range out {
		clear(t.Data)
	}
	for i, found := range kept {
		b := k.decode(in, int(found.anchor))
		copy(out[0].Floats()[4*i:], []float32{b.top, b.left, b.bottom, b.right})
		out[1].Floats()[i] = float32(found.class)
		out[2].Floats()[i] = found.score
	}
	out[3].Floats()[0] = float32(len(kept))
}

// bestOf lists, for each anchor that scores well enough, its best among a range of the classes.
func (k DetectionPostProcess) bestOf(scores tensor.Tensor, first, end int, list candidates) candidates {
	all, width := scores.Floats(), scores.Shape[2]
	for anchor := range scores.Shape[1] {
		row := all[(anchor+1)*width-k.Classes:]
		best := first
		for class := first + 1; class < end; class++ {
			if row[class] > row[best] {
				best = class
			}
		}
		if row[best] >= k.MinScore {
			list = append(list, candidate{row[best], int32(anchor), int32(best)})
		}
	}
	return list
}

func (k DetectionPostProcess) suppress(in []tensor.Tensor, waiting candidates, most int) (kept []candidate) {
	var boxes []box
	heap.Init(&waiting)
	for len(waiting) > 0 && len(kept) < most {
		next := waiting[0]
		heap.Pop(&waiting)
		own := k.decode(in, int(next.anchor))
		if !slices.ContainsFunc(boxes, func(b box) bool { return b.overlap(own) > k.MaxOverlap }) {
			kept = append(kept, next)
			boxes = append(boxes, own)
		}
	}
	return kept
}

func (k DetectionPostProcess) decode(in []tensor.Tensor, index int) box {
	offsets, anchor := in[0].Floats()[index*in[0].Shape[2]:], in[2].Floats()[4*index:]
	along := func(axis int) (start, end float32) {
		size := anchor[2+axis]
		centre := offsets[axis]/k.Scales[axis]*size + anchor[axis]
		half := float32(math.Exp(float64(offsets[2+axis]/k.Scales[2+axis]))) * size / 2
		return centre - half, centre + half
	}
	var b box
	b.top, b.bottom = along(0)
	b.left, b.right = along(1)
	return b
}
