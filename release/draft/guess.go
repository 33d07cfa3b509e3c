package draft

import (
	"slices"

	"edged/engine"
	"edged/release/manifest"
)

// guesses lists the tables worth trying, likeliest first.
func (d *drafter) guesses() (tables []table) {
	best := d.models[0]
	if takesTokens(best.Inputs) {
		return d.sentenceGuesses()
	}
	at := slices.IndexFunc(best.Inputs, func(p engine.Port) bool { return len(p.Shape) == 4 })
	if at < 0 || hasPort(best.Outputs, "last_hidden_state") && !hasPort(best.Outputs, "logits") {
		return nil
	}
	tasks := []string{manifest.TaskClassify, manifest.TaskDetect}
	if len(best.Outputs) > 1 || len(best.Outputs) == 1 && len(best.Outputs[0].Shape) == 3 {
		slices.Reverse(tasks)
	}
	labels := []any{d.notes.labels}
	switch d.notes.yoloTask {
	case "": // labels that lie beside a model may be another's
		labels = append(labels, nil)
	case "pose", "obb": // whose rows would pass for more classes
		return nil
	}
	for _, task := range tasks {
		for _, labels := range labels {
			tables = append(tables, d.image(task, best.Inputs[at], labels))
		}
	}
	return tables
}

// proposals counts the boxes of a model whose two outputs are scores and boxes: -1 if it is open, and 0 for other models.
func (d *drafter) proposals() int {
	if outputs := d.models[0].Outputs; len(outputs) == 2 {
		for _, p := range outputs {
			if len(p.Shape) == 3 && p.Shape[2] == 4 {
				return p.Shape[1]
			}
		}
	}
	return 0
}

// isDETR tells its hundreds of queries from an SSD's thousands of anchors.
func (d *drafter) isDETR() bool {
	return hasPort(d.models[0].Outputs, "pred_boxes") || d.proposals() > 0 && d.proposals() < 1000
}

// usual is how most models of this kind are trained.
func (d *drafter) usual(task string) training {
	imageNet := training{mean: []float64{0.485, 0.456, 0.406}, std: []float64{0.229, 0.224, 0.225}, antialias: true, size: []int{224, 224}}
	switch {
	case task == manifest.TaskClassify && d.notes.yoloTask != "":
		return training{source: "Ultralytics' classifiers", antialias: true, resize: manifest.ResizeCrop, size: imageNet.size}
	case task == manifest.TaskClassify:
		imageNet.source, imageNet.resize = "ImageNet classifiers", manifest.ResizeCrop
		return imageNet
	case d.isDETR():
		imageNet.source, imageNet.resize, imageNet.size = "DETR", manifest.ResizeStretch, []int{800, 800}
		return imageNet
	case d.proposals() != 0:
		return training{source: "SSD and UltraFace", pixelMax: 255, mean: []float64{127}, std: []float64{128}, resize: manifest.ResizeStretch, size: []int{300, 300}}
	}
	return training{source: "YOLO", resize: manifest.ResizeLetterbox, size: []int{640, 640}}
}

func (d *drafter) image(task string, input engine.Port, labels any) table {
	t := table{task: task}
	d.writeTraining(&t, input, d.usual(task))
	t.lines = append(t.lines, "")
	if task == manifest.TaskClassify {
		t.set("top_k", 5, "how many labels an answer has")
	} else {
		d.answerBoxes(&t)
	}
	if labels != nil {
		t.set("labels", labels, "")
	} else {
		t.offer("labels", "labels.txt", "one to a line; without them, classes are numbered")
	}
	return t
}

func (d *drafter) answerBoxes(t *table) {
	t.set("head", manifest.Auto, "or yolov5, yolov8, end-to-end, scores-boxes")
	const scoreComment, iouComment = "boxes that score less are dropped", "as are those that overlap a better one by more"
	switch {
	case d.isDETR():
		t.set("min_score", 0.5, scoreComment)
		t.set("iou", 1, iouComment)
	case d.proposals() != 0:
		t.set("min_score", 0.5, scoreComment)
		t.offer("iou", 0.45, iouComment)
	default:
		t.set("min_score", 0.25, scoreComment)
		t.offer("iou", 0.45, iouComment)
	}
}

func orList[T any](list, fallback []T) []T {
	if len(list) == 0 {
		return fallback
	}
	return list
}
