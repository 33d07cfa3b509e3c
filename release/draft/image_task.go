package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"edged/engine"
	"edged/internal/cli"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
)

// forImages drafts the first image task that every variant fits, or else a release that takes only tensors.
func (d *drafter) forImages(ctx context.Context, input engine.Port) (Draft, error) {
	plain := table{task: manifest.TaskTensor}
	if d.givesFeatures() {
		plain.remark = "Its outputs are named as features, not as classes or boxes."
		return d.write(plain)
	}
	if d.notes.imageErr != nil {
		return Draft{}, d.notes.imageErr
	}
	shapeTasks := d.shapeTasks()
	for _, name := range append(shapeTasks, d.imageTasks()...) {
		if why := d.whyNoClassifier(input); name == manifest.TaskClassify && why != "" {
			plain.remark = why
			break
		}
		draft, err := d.settle(ctx, name, input)
		if slices.Contains(shapeTasks, name) && d.notes.yoloTask == "" && errors.Is(err, task.ErrOutputs) {
			continue // it was only worth a try
		}
		if width := d.featureWidth(draft); width > 0 {
			plain.remark = fmt.Sprintf("Its %d numbers are likely features, since it has no labels and gives no probabilities. "+
				"If they are classes, list them in labels.txt and draft it again.", width)
			break
		}
		if d.mayBeBlind(ctx, draft, input) {
			if seeing, found := d.tryLevels(ctx, name, input); found {
				return seeing, nil
			}
			draft.Assumed = "It is sure of nothing in the samples. " + draft.Assumed
		}
		var misfit misfitError
		switch {
		case ctx.Err() != nil:
			return Draft{}, ctx.Err()
		case errors.Is(err, task.ErrLabels):
			return Draft{}, fmt.Errorf("the labels in %s are not this model's: %w, or take them away to number the classes", d.notes.labelsFrom, err)
		case !errors.As(err, &misfit):
			return draft, err
		}
		plain.remark = cmp.Or(plain.remark, fmt.Sprintf("It does not fit task = %q: %v", name, err))
		if !errors.Is(err, task.ErrOutputs) { // it is of this kind, but cannot be read
			break
		}
	}
	return d.write(plain)
}

// misfitError is the model's failure to fit a task, as against a fault in the files beside it.
type misfitError struct{ error }

func (m misfitError) Unwrap() error { return m.error }

// settle tries every variant with the keys that say what the outputs mean left open, and then writes what they became.
func (d *drafter) settle(ctx context.Context, name string, input engine.Port) (Draft, error) {
	heads := make([]string, len(d.models))
	for i := range heads {
		var err error
		heads[i], err = d.alone(i).findHead(ctx, name)
		if err != nil && i == 0 { // the others are held to the best when the ladder is compared
			return Draft{}, err
		}
	}
	tableWith := func(found []task.Finding) table {
		t := d.imageTable(name, heads[0], input, found, d.notes.labels)
		d.writeVariants(&t, heads)
		return t
	}
	var variants [][]task.Finding
	for i, model := range d.models {
		found, err := d.findings(ctx, tableWith(nil), i, model)
		if err != nil {
			return Draft{}, err
		}
		variants = append(variants, found)
	}
	draft, err := d.write(tableWith(d.agreed(variants)))
	if err != nil {
		return Draft{}, err
	}
	return draft, d.try(ctx, draft.Manifest)
}

// findHead comes before the other keys, since each head has its own way of preparing images. The later trials report any misfit.
func (d *drafter) findHead(ctx context.Context, name string) (string, error) {
	input, isImage := d.imageInput()
	if name == manifest.TaskClassify || !isImage {
		return "", nil
	}
	probe := d.models[0]
	probe.Strict = false
	found, _ := d.findings(ctx, d.imageTable(name, "", input, nil, nil), 0, probe)
	head, _ := findingOf(found, "head").Value.(string)
	if head == manifest.HeadSemantic && !d.showsClasses(input, found) {
		return head, misfitError{errMayBeNoClasses}
	}
	return head, nil
}

// findings fits one variant's model to a table. Keys that stay in doubt are among them.
func (d *drafter) findings(ctx context.Context, t table, variant int, model task.Model) ([]task.Finding, error) {
	draft, err := d.write(t)
	if err != nil {
		return nil, err
	}
	fit, err := catalog.Load(draft.Manifest, d.dir)
	if err != nil {
		return nil, err
	}
	model.Image = draft.Variants[variant].Image
	fitted, err := fit(ctx, model)
	var unsettled *task.UnsettledError
	switch {
	case errors.As(err, &unsettled):
		return unsettled.Findings, nil
	case err != nil:
		return nil, misfitError{err}
	}
	return fitted.Settled(), nil
}

func findingOf(found []task.Finding, key string) task.Finding {
	at := slices.IndexFunc(found, func(f task.Finding) bool { return f.Key == key })
	if at < 0 {
		return task.Finding{}
	}
	return found[at]
}

// agreed keeps the best variant's findings where they hold for all. A key on which the variants differ stays open, to be settled for each.
func (d *drafter) agreed(variants [][]task.Finding) []task.Finding {
	var agreed []task.Finding
	for _, f := range variants[0] {
		for i, others := range variants {
			other := findingOf(others, f.Key)
			if other.Choices != nil {
				f = other
				break
			}
			if !reflect.DeepEqual(other.Value, f.Value) {
				f.Evidence = fmt.Sprintf("left open, since it is %v for %s but %v for %s", f.Value, d.variants[0].Name, other.Value, d.variants[i].Name)
				f.Value = nil
				break
			}
		}
		agreed = append(agreed, f)
	}
	return agreed
}

func (d *drafter) imageTable(name, head string, input engine.Port, found []task.Finding, labels any) table {
	t := table{task: name}
	d.writeTraining(&t, input, d.usual(name, head))
	t.lines = append(t.lines, "", "# What the outputs mean, and how that is known.")
	if name == manifest.TaskClassify {
		d.writeProblem(&t, found)
	}
	for _, f := range found {
		if d.goesWithoutSaying(f) {
			t.offer(f.Key, f.Value, cli.Cell(f.Evidence))
		} else {
			t.writeFinding(f)
		}
	}
	t.lines = append(t.lines, "")
	if name == manifest.TaskClassify {
		t.set("top_k", 5, "how many labels an answer has")
	} else {
		d.writeThresholds(&t, head, findingOf(found, "iou"))
	}
	if labels != nil {
		t.set("labels", labels, "")
	} else if head != manifest.HeadMoveNet {
		t.offer("labels", "labels.txt", "one to a line; without them, classes are numbered")
	}
	return t
}

// goesWithoutSaying reports an output's name that its shape alone gives. Earlier versions of edged
// find it too, and would refuse the key, so a release that leaves it out serves on all of a fleet.
func (d *drafter) goesWithoutSaying(f task.Finding) bool {
	outputs := d.models[0].Outputs
	hasFourColumns := func(p engine.Port) bool { return len(p.Shape) == 3 && p.Shape[2] == 4 }
	isPlain := len(outputs) == 2 && hasFourColumns(outputs[0]) != hasFourColumns(outputs[1])
	return isPlain && f.Choices == nil && f.Value != nil && (f.Key == "boxes_output" || f.Key == "scores_output")
}

// writeProblem follows config.json, which alone can tell the logits of one label from those of several, or from a measure.
func (d *drafter) writeProblem(t *table, found []task.Finding) {
	evidence := fmt.Sprintf("%s says problem_type = %s", configFile, d.notes.problemType)
	switch {
	case d.notes.problemType == "regression":
		t.set("scores", manifest.ScoresRaw, evidence)
	case d.notes.problemType == "multi_label_classification" && findingOf(found, "scores").Value == manifest.ScoresSoftmax:
		t.set("scores", manifest.ScoresSigmoid, evidence)
	}
}

func (t *table) writeFinding(f task.Finding) {
	isWrittenElsewhere := slices.Contains([]string{"resize", "pad_at", "pad", "channels", "pixel_max", "iou"}, f.Key)
	switch {
	case f.Choices != nil && (isWrittenElsewhere || !t.has(f.Key)):
		t.lines = append(t.lines, cli.Cell(fmt.Sprintf("# UNSETTLED: %s. Set %s to %s.", f.Evidence, f.Key, f.WordChoices())))
		if !isWrittenElsewhere {
			t.offer(f.Key, f.Value, "")
		}
	case isWrittenElsewhere || t.has(f.Key):
	case f.Value == nil:
		t.lines = append(t.lines, cli.Cell("# "+f.Key+" is "+f.Evidence))
	case f.Key == "scores" && t.task == manifest.TaskClassify && f.Value == manifest.ScoresSoftmax:
		t.set(f.Key, f.Value, cli.Cell(f.Evidence)+"; sigmoid if an image can have several labels")
	case f.Key == "scores" && t.task == manifest.TaskClassify && f.Value == manifest.ScoresSigmoid:
		t.set(f.Key, f.Value, cli.Cell(f.Evidence)+"; raw if the number is a measure")
	default:
		t.set(f.Key, f.Value, cli.Cell(f.Evidence))
	}
}

func (d *drafter) writeThresholds(t *table, head string, iou task.Finding) {
	if head == manifest.HeadSemantic {
		t.offer("background", manifest.BackgroundFirst, "leaves the first class out of answers")
		return
	}
	if head == manifest.HeadMoveNet { // which has its own min_score, and nothing to suppress
		return
	}
	minScore := 0.25
	if d.isDETR(head) || d.isSSD(head) || head == manifest.HeadTensorFlow {
		minScore = 0.5
	}
	t.set("min_score", minScore, "boxes that score less are dropped")
	if d.isDETR(head) {
		t.set("iou", 1, "a DETR gives one box for each object, so all are kept")
	} else if iou.Value != nil {
		t.set("iou", iou.Value, iou.Evidence)
	}
	t.offer("top_k", 100, "the most boxes in an answer, which says if there were more")
	t.offer("tile_size", 640, "for small things in large images: also runs on tiles of this many pixels")
}
