package detect

import (
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
)

// filled has count rows, of which the first are given and the rest are made by filler.
func filled(count int, filler func(row int) []float32, rows ...[]float32) engine.Tensor {
	var values []float32
	for row := range count {
		if row < len(rows) {
			values = append(values, rows[row]...)
		} else {
			values = append(values, filler(row)...)
		}
	}
	return tasktest.Shaped(values, 1, count, len(values)/count)
}

// noise makes rows of a box whose numbers are spread from low to high, and then the rest.
func noise(low, high float32, rest ...float32) func(int) []float32 {
	random := rand.New(rand.NewPCG(1, 2))
	next := func() float32 { return low + (high-low)*random.Float32() }
	return func(int) []float32 { return append([]float32{next(), next(), next(), next()}, rest...) }
}

// onCells makes rows whose boxes lie on the 84 cells of a 64-pixel input, in these units.
func onCells(unit float32, rest ...float32) func(int) []float32 {
	return func(row int) []float32 {
		side, first := 8, 0
		for row >= first+side*side {
			first += side * side
			side /= 2
		}
		size := unit / float32(side)
		x, y := float32((row-first)%side)+0.5, float32((row-first)/side)+0.5
		return append([]float32{x * size, y * size, size, size}, rest...)
	}
}

func yoloX() tasktest.Scripted {
	idle := noise(-1, 2, 0, 0.3, 0.2)
	return tasktest.Only("", filled(84, func(row int) []float32 {
		if row == 64+4+2 { // the second row and third column of the cells that are 16 pixels wide
			return []float32{0.5, -0.25, 0, float32(math.Log(0.5)), 0.75, 0.1, 0.8}
		}
		return idle(row)
	}))
}

func numbered(classes ...int) engine.Tensor {
	return tensor.Integers(engine.Int64, []int{1, len(classes)}, func(i int) int { return classes[i] })
}

func TestWhatADetectorsOutputsMean(t *testing.T) {
	const dog, three = "dog 0.6 {20 8 60 48};", "labels = ['cat', 'dog', 'extra']\n"
	v5Row := []float32{20, 30, 20, 20, 0.75, 0.1, 0.8}
	v5 := tasktest.Only("", filled(1200, noise(0, 64, 0, 0, 0), v5Row))
	endToEnd := tasktest.Only("", tasktest.Shaped([]float32{10, 20, 30, 40, 0.6, 1}, 1, 300, 6))
	rtDETR := tasktest.Only("", tasktest.Shaped([]float32{0.25, 0.25, 0.375, 0.375, 0.6, 1}, 1, 300, 6))
	fractions := []float32{10.0 / 64, 20.0 / 64, 30.0 / 64, 40.0 / 64}
	suppressed := tasktest.Only("", tasktest.Shaped(append(fractions, 0.6, 1), 1, 1, 6))
	quiet := suppressed
	quiet.InTrials = []engine.Tensor{tasktest.Shaped(nil, 1, 0, 6)}
	boxes := tasktest.Named("a", "", tasktest.Shaped([]float32{10, 20, 30, 40, 1, 1, 9, 9}, 1, 2, 4))
	classScores := tasktest.Named("c", "", tasktest.Shaped([]float32{0.1, 0.8, 0.1, 0.3}, 1, 2, 2))
	tensorFlow := func(names ...string) tasktest.Scripted {
		model := tasktest.Several(
			tasktest.Named(names[0], "", tasktest.Shaped([]float32{0.125, 0.5, 0.25, 0.75, 0, 0, 1, 1}, 1, 2, 4)),
			tasktest.Named(names[1], "", tasktest.Shaped([]float32{1, 1}, 1, 2)),
			tasktest.Named(names[2], "", tasktest.Shaped([]float32{0.6, 0.9}, 1, 2)),
			tasktest.Named(names[3], "", tasktest.Vector(1)),
		)
		model.ChannelsLast = true
		return model
	}
	savedModel := tensorFlow("detection_boxes", "detection_classes", "detection_scores", "num_detections")

	tasktest.CheckMeanings(t, subject, true, map[string]tasktest.Case{
		"YOLOX":                    tasktest.Wants(yoloX(), tasktest.Pets, "dog 0.6 {64 16 96 32};"),
		"YOLOX, decoded":           tasktest.Wants(tasktest.Only("", filled(84, onCells(64, 0, 0.3, 0.2), v5Row)), tasktest.Pets, "dog 0.6 {20 40 60 64};"),
		"YOLOX as YOLOv5":          tasktest.Wants(yoloX(), "head = 'yolov5'", `not loaded: set detect.head = "yolox"`),
		"YOLOX as YOLOv8":          tasktest.Wants(yoloX(), three+"head = 'yolov8'", `not loaded: set detect.head = "yolox"`),
		"YOLOX, a label too many":  tasktest.Wants(yoloX(), three, "not loaded: score 2 classes"),
		"YOLOv6":                   tasktest.Wants(tasktest.Only("", filled(84, onCells(64, 1, 0, 0), []float32{20, 30, 20, 20, 1, 0, 0.6})), tasktest.Pets, dog),
		"YOLOv8 in fractions":      tasktest.Wants(tasktest.Only("", filled(84, onCells(1, 0, 0), []float32{0.125, 0.375, 0.25, 0.25, 0, 0.6})), tasktest.Pets, "dog 0.6 {0 0 32 32};"),
		"offsets from anchors":     tasktest.Wants(tasktest.Only("", filled(252, noise(0, 1, 0, 0.3, 0.2))), tasktest.Pets, "not loaded: boxes decoded"),
		"offsets, and a head":      tasktest.Wants(tasktest.Only("", filled(252, noise(-2, 2, 0, 0.3, 0.2))), "head = 'yolov5'\nbox_units = 'pixels'", "not loaded: boxes decoded"),
		"an SSD's offsets":         tasktest.Wants(tasktest.Several(tasktest.Named("s", "Softmax", tasktest.Shaped(nil, 1, 99, 2)), tasktest.Named("b", "Conv", filled(99, noise(-3, 3)))), "", "not loaded: boxes decoded"),
		"key points, by metadata":  tasktest.Wants(tasktest.Only("", tasktest.Shaped(nil, 1, 8, 84)).With("stride", "32", "task", "pose"), "head = 'yolov8'", "not loaded: key points"),
		"key points, by values":    tasktest.Wants(tasktest.Only("", across([]float32{20, 30, 20, 20, 0.8, 22, 31, 1}, 8, 84)), "", "not loaded: key points"),
		"v5":                       tasktest.Wants(v5, tasktest.Pets, dog),
		"v5, a label too many":     tasktest.Wants(v5, three, "not loaded: score 2 classes, but detect.labels has 3"),
		"v5 or v8":                 tasktest.Wants(tasktest.Only("", filled(1200, noise(0, 64, 0, 0, 0))), three, "not loaded: set detect.head"),
		"end to end, few labels":   tasktest.Wants(endToEnd, "labels = ['cat']", "not loaded: names class 1"),
		"end to end, many labels":  tasktest.Wants(endToEnd.With("names", "{0: 'a', 1: 'b'}"), three, "not loaded: lists 2 classes"),
		"a class past the labels":  tasktest.Wants(quiet, "labels = ['cat']\nbox_units = 'fraction'", "not answered: found class 1"),
		"classes beside the table": tasktest.Wants(tasktest.Several(tasktest.Named("dets", "", tasktest.Shaped([]float32{10, 20, 30, 40, 0.6}, 1, 2, 5)), tasktest.Named("labels", "", numbered(1, 0))), tasktest.Pets, dog),
		"suppressed fractions":     tasktest.Wants(suppressed, tasktest.Pets, dog),
		"fractions called pixels":  tasktest.Wants(suppressed, "box_units = 'pixels'", `not loaded: detect.box_units = "fraction"`),
		"no box in any trial":      tasktest.Wants(quiet, tasktest.Pets, "not loaded: set detect.box_units"),
		"no box, but said so":      tasktest.Wants(quiet, tasktest.Pets+"box_units = 'fraction'", dog),
		"RT-DETR":                  tasktest.Wants(rtDETR.With("head", "RTDETRDecoder"), tasktest.Pets, "dog 0.6 {8 4 56 28};"),
		"an earlier RT-DETR": tasktest.Wants(tasktest.Only("", tasktest.Shaped([]float32{0.25, 0.25, 0.375, 0.375, 0.1, 0.6}, 1, 300, 6)).
			With("stride", "32", "task", "detect", "description", "Ultralytics rt-detr-l model"), tasktest.Pets, "dog 0.6 {8 4 56 28};"),
		"three outputs":              tasktest.Wants(tasktest.Several(boxes, tasktest.Named("b", "", tasktest.Shaped([]float32{0.75, 0.1}, 1, 2, 1)), classScores), tasktest.Pets, dog),
		"three, objectness last":     tasktest.Wants(tasktest.Several(classScores, boxes, tasktest.Named("b", "", tasktest.Shaped([]float32{0.75, 0.1}, 1, 2))), tasktest.Pets, dog),
		"three, objectness as logit": tasktest.Wants(tasktest.Several(boxes, tasktest.Named("b", "Conv", tasktest.Shaped([]float32{1.0986, -9}, 1, 2, 1)), classScores), tasktest.Pets, dog),
		"the best score repeated":    tasktest.Wants(tasktest.Several(boxes, tasktest.Named("b", "", tasktest.Shaped([]float32{0.8, 0.3}, 1, 2)), classScores), tasktest.Pets+"min_score = 0.5", "dog 0.8 {20 8 60 48};"),
		"landmarks before scores":    tasktest.Wants(tasktest.Several(boxes, tasktest.Named("b", "", tasktest.Shaped([]float32{7, -3}, 1, 2, 10)), classScores), tasktest.Pets+"min_score = 0.5", "dog 0.8 {20 8 60 48};"),
		"two sets of scores":         tasktest.Wants(tasktest.Several(boxes, tasktest.Named("b", "", tasktest.Shaped(nil, 1, 2, 2)), classScores), tasktest.Pets, "not loaded: set detect.scores_output"),
		"TensorFlow":                 tasktest.Wants(savedModel, "", "1 0.6 {64 8 96 16};"),
		"TensorFlow Lite":            tasktest.Wants(tensorFlow("a", "b", "c", "d"), tasktest.Pets, "dog 0.6 {64 8 96 16};"),
		"a label map":                tasktest.Wants(savedModel, tasktest.Pets, "not loaded: set detect.background"),
		"a label map, from 1":        tasktest.Wants(savedModel, tasktest.Pets+"background = 'first'", "cat 0.6 {64 8 96 16};"),
		"a label map, with a gap":    tasktest.Wants(savedModel, "labels = ['???', 'cat']", "cat 0.6 {64 8 96 16};"),
	})
}

func TestASignedReleaseStillLoads(t *testing.T) {
	quiet := tasktest.Only("", tasktest.Shaped([]float32{0.2, 0.3, 0.5, 0.6, 0.6, 1}, 1, 1, 6))
	quiet.InTrials = []engine.Tensor{tasktest.Shaped(nil, 1, 0, 6)}
	quietInPixels := tasktest.Only("", tasktest.Shaped([]float32{10, 20, 30, 40, 0.6, 1}, 1, 1, 6))
	quietInPixels.InTrials = quiet.InTrials
	tasktest.CheckMeanings(t, subject, false, map[string]tasktest.Case{
		"YOLOX as YOLOv5":         tasktest.Wants(yoloX(), "head = 'yolov5'", `not answered: set detect.head = "yolox"`),
		"YOLOX, a label too many": tasktest.Wants(yoloX(), "labels = ['a', 'b', 'c']", "not answered: score 2 classes"),
		"unseen pixels":           tasktest.Wants(quietInPixels, tasktest.Pets, "dog 0.6 {20 8 60 48};"),
		"unseen fractions":        tasktest.Wants(quiet, tasktest.Pets, `not answered: set detect.box_units = "fraction"`),
		"a label too few":         tasktest.Wants(quietInPixels.With("names", "{0: 'a', 1: 'b'}"), "labels = ['cat']", "1 0.6 {20 8 60 48};"),
		"a spare label":           tasktest.Wants(quietInPixels.With("names", "{0: 'a', 1: 'b'}"), "labels = ['cat', 'dog', 'x']", "dog 0.6 {20 8 60 48};"),
	})
}

func TestACutListSaysSo(t *testing.T) {
	rows := []float32{10, 20, 30, 40, 0.9, 0, 11, 20, 30, 40, 0.8, 0, 40, 20, 60, 40, 0.7, 0}
	model := tasktest.Only("", tasktest.Shaped(rows, 1, 3, 6))
	const first, second = "0 0.9 {20 8 60 48};", "0 0.7 {80 8 120 48};"
	tasktest.CheckMeanings(t, subject, true, map[string]tasktest.Case{
		"cut":                       tasktest.Wants(model, "iou = 0.5\ntop_k = 1", first+"more"),
		"only a repeat is left out": tasktest.Wants(model, "iou = 0.5\ntop_k = 2", first+second),
	})
}

// The boxes are those of ONNX Runtime, with OpenCV's resize and a NumPy decoding.
func TestYOLOXNeedsNoSettings(t *testing.T) {
	photo, err := os.ReadFile(testenv.Shared(t, "indoor/2007_000027.jpg"))
	if err != nil {
		t.Fatal(err)
	}
	model, err := engine.Open(testenv.Shared(t, "models/yolox-nano.onnx"), engine.Options{Backend: "cpu"})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	direct := task.Direct(model, manifest.Size{})
	fitted, err := tasktest.LoadTask(t, subject, "min_score = 0.5")(t.Context(), direct)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := task.Do(t.Context(), fitted, tasktest.File(photo), direct.Run)
	if err != nil || len(answer.Detections) == 0 {
		t.Fatalf("got %v, %v", answer, err)
	}
	best := answer.Detections[0]
	got := []float64{float64(best.Index), 100 * float64(best.Score), float64(best.Box.Left), float64(best.Box.Top), float64(best.Box.Right), float64(best.Box.Bottom)}
	if want := []float64{62.0, 77.6, 0.0, 13.5, 170.1, 225.8}; !tasktest.Near(got, want, 0.9) {
		t.Errorf("got %v, want %v", got, want)
	}
	for table, want := range map[string]string{"head = 'yolov5'": `set detect.head = "yolox"`, "head = 'yolox'\npixel_max = 1": "remove pixel_max"} {
		if _, err := tasktest.LoadTask(t, subject, table)(t.Context(), direct); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", table, err, want)
		}
	}
}
