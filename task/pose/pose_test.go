package pose

import (
	"fmt"
	"slices"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
)

var subject = tasktest.Subject{Name: manifest.TaskPose, Load: Load}

// white is halved by a letterbox of 64, and lies 16 rows down in it.
var white = task.Request{Image: picture.Image{Data: slices.Repeat([]byte{255}, 3*128*64), Format: "rgb", Width: 128, Height: 64}}

// person has a nose at the top left, and every other joint at the bottom right.
func person(score float32) []float32 {
	return append([]float32{0.375, 0.25, score}, slices.Repeat([]float32{0.625, 0.75, score}, joints-1)...)
}

func TestMoveNetForSeveralPeople(t *testing.T) {
	rows := slices.Concat(person(0.5), []float32{0.3125, 0.125, 0.6875, 0.875, 0.4}, person(0.7), []float32{0, 0, 1, 0.5, 0.9})
	model := tasktest.TakesImage(engine.Int32, []int{1, -1, -1, 3}, tasktest.Shaped(rows, 1, multiPeople, multiColumns))
	answer, err := model.Answer(t, subject, "", white)
	if err != nil || len(answer.Detections) != 2 {
		t.Fatalf("got %+v, %v", answer, err)
	}
	best, second := answer.Detections[0], answer.Detections[1]
	got := fmt.Sprint(best.Label, best.Box, second.Box, second.Keypoints[0], second.Keypoints[16])
	if want := "{person 0 0.9} {0 0 64 64} {16 8 112 56} {nose 32 16 0.5} {right_ankle 96 48 0.5}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	input := model.Inputs[0]
	if !slices.Equal(input.Shape, []int{1, 256, 256, 3}) || tensor.Element(input, 0) != 0 || tensor.Element(input, 3*256*128) != 255 {
		t.Errorf("it was given %v, with padding of %g and a white of %g", input.Shape, tensor.Element(input, 0), tensor.Element(input, 3*256*128))
	}
}

func TestKeypointsWithoutScoresTakeTheirThings(t *testing.T) {
	row := tasktest.Shaped([]float32{10, 20, 30, 40, 0.8, 0, 12, 22, 70, 38}, 1, 300, 10)
	answer, err := tasktest.TakesImage(engine.Float32, []int{1, 3, 64, 64}, row).Answer(t, subject, "keypoints = ['head', 'tail']\nkeypoint_values = 2", white)
	if err != nil || len(answer.Detections) != 1 || fmt.Sprint(answer.Detections[0].Keypoints) != "[{head 24 12 0.8} {tail 128 44 0.8}]" {
		t.Errorf("got %+v, %v", answer, err)
	}
}

func TestRecordedNames(t *testing.T) {
	for text, want := range map[string]string{
		`{0: ['wrist', 'tip']}`:                     "[wrist tip]",
		`{0: ['a', 'b'], 1: ['a', 'b']}`:            "[a b]",
		`{"0": ["a", "b"]}`:                         "[a b]",
		`{0: ['wrist', 'tip'], 1: ['nose', 'paw']}`: "[]",
		`{0: ['a', 'a']}`:                           "[]",
	} {
		if got := fmt.Sprint(recordedNames(text)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestMeanings(t *testing.T) {
	single := func(score float32) tasktest.Scripted {
		return tasktest.Only("", tasktest.Shaped(person(score), 1, 1, joints, 3))
	}
	listed := func(points ...float32) tasktest.Scripted {
		row := append([]float32{10, 20, 30, 40, 0.8, 0}, points...)
		return tasktest.Only("", tasktest.Shaped(row, 1, 300, len(row)))
	}
	coco, two := listed(slices.Repeat([]float32{12, 22, 0.9}, joints)...), listed(12, 22, 0.9, 28, 38, 0.9)
	counted := two.With("stride", "32", "task", "pose", "kpt_shape", "[2, 3]")
	cards := tasktest.Only("", tasktest.Shaped(slices.Repeat(append([]float32{20, 30, 20, 20}, slices.Repeat([]float32{0.01}, 52)...), 84), 1, 84, 56))
	const found = "0 0.8 {20 8 60 48};"
	tasktest.CheckMeanings(t, subject, true, map[string]tasktest.Case{
		"one person":         tasktest.Wants(single(0.6), "", "person 0.6 {32 16 96 48};"),
		"nobody":             tasktest.Wants(single(0.4), "", ""),
		"MoveNet and labels": tasktest.Wants(single(0.6), tasktest.Pets, "not loaded: only people"),
		"MoveNet and iou":    tasktest.Wants(single(0.6), "iou = 0.5", "not loaded: pose.iou has no effect"),
		"no MoveNet":         tasktest.Wants(coco, "head = 'movenet'", "not loaded: remove pose.head"),
		"seventeen":          tasktest.Wants(coco, "", found),
		"by metadata":        tasktest.Wants(counted, "", found),
		"against metadata":   tasktest.Wants(counted, "keypoints = 3", "not loaded: gives it 2 key points"),
		"by the key":         tasktest.Wants(two, "keypoints = 2", found),
		"an unknown count":   tasktest.Wants(two, "", "not loaded: set pose.keypoints"),
		"too many":           tasktest.Wants(two, "keypoints = 3", "not loaded: cannot hold"),
		"pairs as triples":   tasktest.Wants(listed(12, 22, 14, 24, 28, 38), "keypoints = 2", "not loaded: keypoint_values = 2"),
		"the wrong units":    tasktest.Wants(coco, "keypoint_units = 'fraction'", "not loaded: make no sense"),
		"52 classes":         tasktest.Wants(cards, "", `not loaded: set task = "detect"`),
		"a classifier":       tasktest.Wants(tasktest.Only("", tasktest.Shaped(nil, 1, 1000)), "", "not loaded: key points"),
	})
}
