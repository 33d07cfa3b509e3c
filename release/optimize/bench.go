package optimize

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"edged/engine"
	"edged/release/check"
	"edged/release/check/accuracy"
	"edged/release/check/dataset"
	"edged/release/check/score"
	"edged/release/manifest"
	"edged/release/space"
	"edged/task"
	"edged/task/catalog"
)

// bench measures ONNX candidates against the original.
type bench struct {
	*job
	fit                   task.Fit // nil if the model has no task
	takesTensors          bool     // the samples are .npy files
	blank                 sample   // stands in where any input will do
	calibration, heldBack []sample
	original              []check.Answer // to the calibration samples, and then the held-back ones
	outputs               []engine.Port  // the original's
	compare               check.Measure
	fingerprint           [][]float32 // the original's, if it gives embeddings

	// exam is nil unless the samples have labels, which labelled holds by file.
	exam     *accuracy.Exam
	labelled map[string]*dataset.Sample
	// results are the original's by the labels, in the order of its answers. They are nil unless objects are measured so.
	results []score.Result
}

func (j *job) newBench(ctx context.Context, files []string, original *Candidate) (*bench, error) {
	usual, measurable := usualMeasures[j.source.Task]
	if !measurable {
		return nil, fmt.Errorf("optimize has no measure for the task %q: make its variants with another tool", j.source.Task)
	}
	b := &bench{job: j}
	var err error
	if catalog.Of(j.source.Manifest).Load != nil {
		b.fit, err = catalog.Load(j.source.Manifest, j.source.dir) // which also has the files that say how to use the model
		if err != nil {
			return nil, err
		}
	}
	l, err := b.load(ctx, original)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(j.source.dir, original.File), err)
	}
	defer l.Close()
	b.outputs = l.Outputs()
	if j.source.Embed != nil {
		b.fingerprint, err = l.probe(ctx)
		if err != nil {
			return nil, err
		}
	}
	r, err := b.chooseReader(ctx, files, l)
	if err != nil {
		return nil, err
	}
	files, err = b.findLabels(ctx, files, l)
	if err != nil {
		return nil, err
	}
	j.setMeasure(usual)
	samples := j.readSamples(ctx, files, r)
	if len(samples) < 2 {
		j.sayNoSamples(r.wanted)
		return b, nil
	}
	b.split(samples)
	if b.exam != nil && b.source.Detect != nil {
		used, err := b.useObjectLabels(ctx, l)
		if used || err != nil {
			return b, err
		}
	}
	b.original, err = b.answers(ctx, l, slices.Concat(b.calibration, b.heldBack))
	if err != nil {
		return nil, err
	}
	return b, b.chooseMeasure()
}

// split holds back the samples that will vouch for the candidates. None of those has a part in making one.
func (b *bench) split(samples []sample) {
	if b.wants(tryBytes) || b.wants(tryPruning) {
		b.Calibration = min(len(samples)/2, maxCalibration)
	}
	b.HeldBack = min(len(samples)-b.Calibration, maxHeldBack)
	b.calibration = samples[:b.Calibration]
	b.heldBack = samples[b.Calibration:][:b.HeldBack]
	b.CalibrationFiles = namesOf(b.calibration)
	b.HeldBackFiles = namesOf(b.heldBack)
	if b.Calibration == 0 {
		b.Say("Measuring on %d samples.", b.HeldBack)
	} else {
		b.Say("Calibrating on %d samples, and measuring on %d others.", b.Calibration, b.HeldBack)
	}
}

// usualMeasures has a row for each task whose variants are graphs. chooseMeasure makes each one's comparison.
var usualMeasures = map[string]measure{
	manifest.TaskTensor:   valueAgreement,
	manifest.TaskClassify: agreement,
	manifest.TaskDetect:   boxAgreement,
	manifest.TaskSegment:  maskAgreement,
	manifest.TaskPose:     poseAgreement,
	manifest.TaskEmbed:    similarity,
}

// chooseMeasure goes by the task alone, whatever form the samples have.
func (b *bench) chooseMeasure() error {
	switch b.measure {
	case agreement:
		b.compare = check.Agreement(b.original)
		if b.exam == nil {
			return nil
		}
		return b.useClassLabels()
	case boxAgreement, maskAgreement, poseAgreement:
		b.compare = check.Detections(b.original, b.source.Detect.MinScore)
	case similarity:
		b.compare = check.Vectors(b.original)
	default:
		b.compare = check.Tensors(b.original, task.PortNames(b.outputs))
	}
	return b.checkEvidence()
}

// checkEvidence refuses samples in which the original finds nothing, since a candidate that is blind would agree with it.
func (b *bench) checkEvidence() error {
	evidence := b.ownTally().Credit.Count
	finds := "gives a score that stands out"
	if b.source.Detect != nil {
		finds = fmt.Sprintf("finds a box that scores %g or more", check.ClearScore(b.source.Detect.MinScore))
	}
	if evidence == 0 {
		return fmt.Errorf("the original %s in none of the %d held-back samples, so there is nothing to compare: "+
			"use samples that show what it is for, and check that they are prepared as it was trained", finds, b.HeldBack)
	}
	if evidence < b.HeldBack {
		b.Say("The original %s in %d of those. Only they can vouch for a candidate.", finds, evidence)
	}
	return nil
}

// ownTally compares the original with itself, which counts the evidence and the classes.
func (b *bench) ownTally() *check.Tally {
	var tally check.Tally
	for i := b.Calibration; i < len(b.original); i++ {
		tally.Add(b.compare(i, b.original[i]))
	}
	return &tally
}

func namesOf(samples []sample) (files []string) {
	for _, s := range samples {
		files = append(files, s.file)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

func (j *job) sayNoSamples(wanted string) {
	j.Say("%s holds too few %s to calibrate or measure on. Add some, and run this again.", j.Samples, wanted)
}

// typical is the sample that latency is measured on.
func (b *bench) typical() sample {
	if b.takesTensors && b.heldBack != nil {
		return b.heldBack[0]
	}
	return b.blank
}

func (b *bench) load(ctx context.Context, c *Candidate) (l loaded, err error) {
	l.Model, err = engine.Open(b.path(c), b.engineOptions())
	if err != nil || b.fit == nil {
		return l, err
	}
	model := task.Direct(l.Model, c.Size)
	model.Image = c.image
	l.task, err = b.fit(ctx, model)
	if err != nil {
		l.Close()
	}
	return l, err
}

// inputs returns the samples as a candidate takes them.
func (b *bench) inputs(ctx context.Context, c *Candidate, samples []sample) (all [][]engine.Tensor, err error) {
	var l loaded
	if b.fit != nil && len(samples) > 0 {
		if l, err = b.load(ctx, c); err != nil {
			return nil, err
		}
		defer l.Close()
	}
	for _, s := range samples {
		tensors, err := l.input(ctx, s)
		if err != nil {
			return nil, err
		}
		all = append(all, tensors)
	}
	return all, nil
}

func (b *bench) answers(ctx context.Context, original loaded, samples []sample) ([]check.Answer, error) {
	var answers []check.Answer
	for i, s := range samples {
		b.Progress("Running the original", i, len(samples))
		answer, err := original.answer(ctx, s)
		if err != nil {
			return nil, fmt.Errorf("run the original on %s: %w", s.file, err)
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

func (b *bench) try(ctx context.Context, c *Candidate) error {
	l, err := b.load(ctx, c)
	if err != nil {
		return err
	}
	defer l.Close()
	if b.heldBack != nil {
		if err := b.score(ctx, c, l); err != nil {
			return err
		}
	}
	inputs, err := l.input(ctx, b.typical())
	if err != nil {
		return err
	}
	if err := b.saveInputs(c, inputs); err != nil {
		return err
	}
	c.LatencyMS, err = l.time(ctx, b.typical())
	host, gpu := l.Memory()
	c.MemoryBytes = host + gpu
	b.Device = l.Device()
	return err
}

func (b *bench) score(ctx context.Context, c *Candidate, l loaded) error {
	if b.results != nil {
		return b.scoreByLabels(ctx, c, l)
	}
	isOriginal := c == b.Candidates[0]
	tally := &check.Tally{}
	answers := b.original[b.Calibration:]
	var err error
	if isOriginal {
		tally = b.ownTally()
	} else {
		answers, err = b.addOutcomes(ctx, tally, c, l, b.heldBack, b.Calibration)
		if err != nil {
			return err
		}
	}
	b.judge(c, tally)
	if b.measure == top1 {
		*c.Figure, err = b.top1Of(answers)
	}
	if err != nil || isOriginal || c.flaw != "" {
		return err
	}
	if b.measure == similarity {
		return b.checkSpace(ctx, c, l)
	}
	if _, err := b.addOutcomes(ctx, tally, c, l, b.calibration, 0); err != nil {
		return err
	}
	b.judgeRareClasses(c, tally)
	return nil
}

// checkSpace drops a candidate that suits the samples, but that push would refuse for its vectors of other texts.
func (b *bench) checkSpace(ctx context.Context, c *Candidate, l loaded) error {
	vectors, err := l.probe(ctx)
	if err != nil {
		return err
	}
	if difference := space.Compare(b.fingerprint, vectors); difference != nil {
		c.flaw = fmt.Sprintf("it leaves the original's vector space: %v", difference)
		c.SamplesNeeded = 0
	}
	return nil
}

// addOutcomes runs a candidate on samples, the first of which has the given index among the original's answers.
// It returns a classifier's answers, which are small.
func (b *bench) addOutcomes(ctx context.Context, tally *check.Tally, c *Candidate, l loaded, samples []sample, first int) (answers []check.Answer, _ error) {
	outputs := task.NameAlike(l.Outputs(), b.outputs)
	if l.task == nil && !slices.Equal(sortedNames(outputs), sortedNames(b.outputs)) {
		return nil, errors.New("its outputs are not named as the original's are")
	}
	for i, s := range samples {
		b.Progress("Measuring "+c.Name, i, len(samples))
		answer, err := l.answer(ctx, s)
		if err != nil {
			return nil, fmt.Errorf("on %s: %w", s.file, err)
		}
		if l.task == nil {
			answer.Tensors = task.InBestOrder(answer.Tensors, outputs, b.outputs)
		}
		tally.Add(b.compare(first+i, answer))
		if b.source.Classify != nil {
			answers = append(answers, answer)
		}
	}
	return answers, nil
}

func sortedNames(ports []engine.Port) []string {
	return slices.Sorted(slices.Values(task.PortNames(ports)))
}

func (b *bench) time(ctx context.Context, c *Candidate) (float64, error) {
	l, err := b.load(ctx, c)
	if err != nil {
		return 0, err
	}
	defer l.Close()
	return l.time(ctx, b.typical())
}
