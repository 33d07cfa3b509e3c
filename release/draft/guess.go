package draft

import (
	"cmp"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/detect"
	"edged/task/pose"
	"edged/task/vision"
)

// guesses lists the tables worth trying for a model that takes no images, likeliest first.
func (d *drafter) guesses() []table {
	if takesTokens(d.models[0].Inputs) {
		return d.sentenceGuesses()
	}
	return nil
}

// imageInput finds the input of a model that takes images.
func (d *drafter) imageInput() (engine.Port, bool) {
	inputs := d.models[0].Inputs
	at := slices.IndexFunc(inputs, func(p engine.Port) bool { return len(p.Shape) == 4 })
	if at < 0 || takesTokens(inputs) {
		return engine.Port{}, false
	}
	return inputs[at], true
}

// givesFeatures reports a model whose outputs are named as descriptions of the image.
func (d *drafter) givesFeatures() bool {
	outputs := d.models[0].Outputs
	if hasPort(outputs, "last_hidden_state") {
		return !hasPort(outputs, "logits")
	}
	return !slices.ContainsFunc(outputs, func(p engine.Port) bool { return !vision.NamesFeatures(p.Name) })
}

// featureWidth is the width of a would-be classifier's output if nothing shows that it scores classes, and otherwise 0.
// Networks are built in widths such as 384, 512 and 1,280, which a count of classes seldom is.
func (d *drafter) featureWidth(draft Draft) int {
	const narrowest, step = 128, 32
	if draft.Manifest == nil || draft.Classify == nil || d.notes.labels != nil || draft.Classify.Scores != manifest.ScoresSoftmax {
		return 0
	}
	outputs := d.models[0].Outputs
	at := slices.IndexFunc(outputs, func(p engine.Port) bool { return p.Name == draft.Classify.Output })
	output := outputs[max(at, 0)]
	if len(output.Shape) == 0 || namesScores(output) {
		return 0
	}
	width := slices.Max(output.Shape)
	if width < narrowest || width%step != 0 {
		return 0
	}
	return width
}

func namesScores(output engine.Port) bool {
	return !vision.NamesFeatures(output.Name) && vision.HoldsWord(output.Name, "logit", "score", "prob", "class")
}

// imageTasks lists the tasks worth trying, likeliest first.
func (d *drafter) imageTasks() []string {
	outputs := d.models[0].Outputs
	hasRank := func(rank int) bool {
		return slices.ContainsFunc(outputs, func(p engine.Port) bool { return len(p.Shape) == rank })
	}
	isBoxes := func(p engine.Port) bool {
		rank := len(p.Shape)
		return (rank == 3 || rank == 2 && hasRank(1)) && p.Shape[rank-1] == 4
	}
	switch {
	case len(outputs) > 1 && slices.ContainsFunc(outputs, isBoxes), d.selectsRows():
		// A count of boxes, or the one box that a trial finds, must not pass for a classifier's scores.
		return []string{manifest.TaskDetect}
	case hasRank(3) && !slices.ContainsFunc(outputs, func(p engine.Port) bool { return len(p.Shape) == 2 && p.Type != engine.Int64 && p.Type != engine.Int32 }):
		return []string{manifest.TaskDetect, manifest.TaskClassify}
	}
	return []string{manifest.TaskClassify, manifest.TaskDetect}
}

// selectsRows reports an output that mixes the numbers of chosen classes with other values, as the rows of an end-to-end head do.
func (d *drafter) selectsRows() bool {
	outline, _ := d.models[0].Outline() // the trials report a file that cannot be read
	return slices.ContainsFunc(outline.Producers, func(producers []string) bool {
		return len(producers) > 1 && (slices.Contains(producers, "NonMaxSuppression") || slices.Contains(producers, "ArgMax"))
	})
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
func (d *drafter) isDETR(head string) bool {
	outputs := d.models[0].Outputs
	named := hasPort(outputs, "pred_boxes") && hasPort(outputs, "logits")
	return head == manifest.HeadScoresBoxes && (named || d.proposals() > 0 && d.proposals() < 1000)
}

func (d *drafter) isSSD(head string) bool {
	return head == manifest.HeadScoresBoxes && d.proposals() != 0 && !d.isDETR(head)
}

// usual is how most models of this kind are trained. head is empty for a classifier, or if it is not known.
func (d *drafter) usual(name, head string) training {
	imageNet := training{mean: imageNetMean, std: imageNetStd, antialias: true, size: []int{224, 224}}
	switch {
	case name == manifest.TaskClassify && d.notes.yoloTask != "":
		return training{source: "Ultralytics' classifiers", antialias: true, resize: manifest.ResizeCrop, size: imageNet.size}
	case name == manifest.TaskClassify:
		imageNet.source, imageNet.resize = "ImageNet classifiers", manifest.ResizeCrop
		return imageNet
	case head == manifest.HeadMoveNet:
		takes := pose.MoveNetTakes()
		return training{source: "MoveNet", resize: manifest.ResizeLetterbox, pad: 0, pixelMax: takes.PixelMax, size: []int{takes.Side}}
	case head == manifest.HeadSemantic && d.notes.yoloTask == "":
		return d.usualSemantic()
	case head == manifest.HeadTensorFlow:
		return training{source: "TensorFlow's SSD", resize: manifest.ResizeStretch, mean: []float64{0.5}, std: []float64{0.5}, size: []int{320, 320}}
	case d.isDETR(head):
		imageNet.source = "DETR"
		imageNet.resize = manifest.ResizeStretch
		imageNet.size = []int{800, 800}
		return imageNet
	case d.isSSD(head):
		return training{source: "SSD and UltraFace", pixelMax: 255, mean: []float64{127}, std: []float64{128}, resize: manifest.ResizeStretch, size: []int{300, 300}}
	}
	how := training{source: "YOLO", resize: manifest.ResizeLetterbox, size: []int{640, 640}}
	if takes := detect.ConventionOf(head); takes != (manifest.Convention{}) {
		how.source = "the " + head + " head"
		how.resize = cmp.Or(takes.Resize, how.resize)
		how.padAt = takes.PadAt
		how.channels = takes.Channels
		how.pixelMax = takes.PixelMax
	}
	return how
}

func orList[T any](list, fallback []T) []T {
	if len(list) == 0 {
		return fallback
	}
	return list
}
