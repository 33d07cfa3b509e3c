package shadow

import (
	"testing"

	"edged/task"
	"edged/task/media/mask"
)

func TestAThingIsKeptOnlyWithItsShape(t *testing.T) {
	box := task.Box{Right: 100, Bottom: 100}
	column := func(x int) *task.Mask {
		builder := mask.NewBuilder(100, 100)
		builder.Add(mask.Span{X: x, Bottom: 100})
		return task.NewMask(builder.Mask())
	}
	answer := func(d task.Detection) Answer {
		d.Label = labelled("cat", 0.9)
		d.Box = box
		return OfPrediction(anyRelease, task.Answer{Detections: []task.Detection{d}})
	}
	for name, pair := range map[string][2]task.Detection{
		"masks":         {{Mask: column(1)}, {Mask: column(2)}},
		"key points":    {{Keypoints: []task.Keypoint{{Name: "nose", Score: 1}}}, {Keypoints: []task.Keypoint{{Name: "nose", X: 50, Score: 1}}}},
		"rotated boxes": {{Polygon: task.Polygon{{5, 0}, {100, 95}, {95, 100}, {0, 5}}}, {Polygon: task.Polygon{{95, 0}, {100, 5}, {5, 100}, {0, 95}}}},
	} {
		thing := answer(pair[0]).Things[0]
		same, _ := answer(pair[0]).fate(thing)
		other, _ := answer(pair[1]).fate(thing)
		boxOnly, _ := answer(task.Detection{}).fate(thing)
		if !thing.Sure || !same || other || !boxOnly {
			t.Errorf("%s: sure %t, kept by itself %t, by another shape %t, and by its box %t", name, thing.Sure, same, other, boxOnly)
		}
	}
	speck := task.Detection{Label: labelled("cat", 1), Mask: column(1)}
	if OfPrediction(anyRelease, task.Answer{Detections: []task.Detection{speck}, Semantic: true}).Things[0].Sure {
		t.Error("a semantic model is sure of a hundredth of the image")
	}
}
