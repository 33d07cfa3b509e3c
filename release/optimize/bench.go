package optimize

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/media/picture"
)

// bench measures ONNX candidates, the original first.
type bench struct {
	*job
	fit                   task.Fit // nil if the samples are tensors
	blank                 sample   // stands in where any input will do
	calibration, heldBack []sample
	measure               measure
	original              []answer
}

func (j *job) newBench(ctx context.Context, files []string, original *Candidate) (b *bench, err error) {
	b = &bench{job: j, measure: similarity}
	read, wanted, err := b.chooseKind(ctx, files, original)
	if err != nil {
		return nil, err
	}
	samples := j.readSamples(ctx, files, read)
	if len(samples) < 2 {
		j.sayNoSamples(wanted)
		return b, nil
	}
	count := min(len(samples)/2, maxCalibration)
	if b.calibration, b.heldBack = samples[:count], samples[count:]; j.source.Classify != nil {
		labelled, err := j.label(samples)
		if err != nil {
			return nil, err
		}
		if b.measure = agreement; labelled {
			b.measure = accuracy
		}
	} else if j.source.Detect != nil && b.fit != nil {
		b.measure = boxAgreement
	}
	j.Calibration, j.HeldBack = len(b.calibration), len(b.heldBack)
	j.CalibrationFiles, j.HeldBackFiles = namesOf(b.calibration), namesOf(b.heldBack)
	j.Say("Calibrating on %d samples, and measuring on %d others.", j.Calibration, j.HeldBack)
	if j.HeldBack < fewSamples {
		j.Say("So few give only a rough figure: a few hundred are better.")
	}
	return b, nil
}

func namesOf(samples []sample) (files []string) {
	for _, s := range samples {
		files = append(files, s.file)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

func (j *job) sayNoSamples(wanted string) {
	j.Say("%s holds too few %s to calibrate or measure on. Only what needs none is made, and nothing is known of its quality. Add some, and run this again.", j.Samples, wanted)
}

// chooseKind takes samples as the task's own requests, unless most of the files are tensors.
func (b *bench) chooseKind(ctx context.Context, files []string, original *Candidate) (read func(string) ([]sample, error), wanted string, err error) {
	others := slices.DeleteFunc(slices.Clone(files), isNpy)
	if b.source.Task == manifest.TaskTensor || 2*len(others) < len(files) {
		report, err := engine.Inspect(b.path(original), engine.Options{Backend: "cpu"}, nil)
		for i, port := range report.Inputs {
			size := port.Type.Size()
			for _, n := range report.Shapes[i] {
				size *= n
			}
			b.blank.tensors = append(b.blank.tensors, engine.Tensor{Type: port.Type, Shape: report.Shapes[i], Data: make([]byte, size)})
		}
		if errors.Is(err, engine.ErrInput) { // its open sizes cannot be guessed, so the samples must do
			report.Inputs, _, err = engine.Check(b.path(original))
		}
		return func(file string) ([]sample, error) { return readTensors(file, report.Inputs) }, ".npy tensors", err
	}
	if b.fit, err = task.Load(b.source.Manifest, b.dir); err != nil {
		return nil, "", err
	}
	if b.source.Embed != nil {
		b.blank.request.Texts = []string{"Any sentence of an ordinary length will do for the timing of a model."}
		return readLines, "lines of text", nil
	}
	b.blank.request.Image = picture.Image{Data: make([]byte, 3*8*8), Format: "rgb", Width: 8, Height: 8}
	inputs, err := b.inputs(ctx, original, []sample{b.blank})
	if err != nil {
		return nil, "", err
	}
	side := slices.Max(imageShape(inputs[0]))
	return func(file string) ([]sample, error) { return readImage(ctx, file, side) }, "images", nil
}

func imageShape(inputs []engine.Tensor) []int {
	if at := slices.IndexFunc(inputs, func(t engine.Tensor) bool { return len(t.Shape) == 4 }); at >= 0 {
		return inputs[at].Shape
	}
	return nil
}

// typical is the sample that latency is measured on.
func (b *bench) typical() sample {
	if b.fit == nil && b.heldBack != nil {
		return b.heldBack[0]
	}
	return b.blank
}

// loaded is a candidate that is ready to answer.
type loaded struct {
	*engine.Model
	task task.Task // nil if the samples are tensors
}

func (b *bench) load(ctx context.Context, c *Candidate) (l loaded, err error) {
	if l.Model, err = engine.Open(b.path(c), b.engineOptions()); err != nil || b.fit == nil {
		return l, err
	}
	if l.task, err = b.fit(ctx, task.Direct(l.Model, c.size)); err != nil {
		l.Close()
	}
	return l, err
}

// input stops the task once it has made the model's input.
func (l loaded) input(ctx context.Context, s sample) (tensors []engine.Tensor, err error) {
	if l.task == nil {
		return s.tensors, nil
	}
	_, err = l.task.Do(ctx, s.request, func(_ context.Context, inputs []engine.Tensor) ([]engine.Tensor, error) {
		tensors = inputs
		return nil, context.Canceled
	})
	if tensors != nil {
		return tensors, nil
	}
	return nil, err
}

func (l loaded) answer(ctx context.Context, s sample) (a answer, err error) {
	if l.task != nil {
		got, err := l.task.Do(ctx, s.request, task.Direct(l.Model, manifest.Size{}).Run)
		if a.boxes, a.vectors = got.Detections, got.Embeddings; len(got.Labels) > 0 {
			a.class = got.Labels[0].Index
		}
		return a, err
	}
	outputs, err := l.Run(s.tensors)
	for i, t := range outputs {
		if a.vectors = append(a.vectors, numbersOf(t)); i == 0 && len(t.Data) > 0 {
			a.class = slices.Index(a.vectors[0], slices.Max(a.vectors[0]))
		}
	}
	return a, errors.Join(err, ctx.Err())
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

func (b *bench) try(ctx context.Context, c *Candidate) error {
	l, err := b.load(ctx, c)
	if err != nil {
		return err
	}
	defer l.Close()
	var answers []answer
	for i, s := range b.heldBack {
		b.Progress("Measuring "+c.Name, i, len(b.heldBack))
		a, err := l.answer(ctx, s)
		if err != nil {
			return fmt.Errorf("on %s: %w", s.file, err)
		}
		answers = append(answers, a)
	}
	if answers != nil {
		if err := b.score(c, answers); err != nil {
			return err
		}
	}
	c.LatencyMS, err = l.time(ctx, b.typical())
	host, gpu := l.Memory()
	c.MemoryBytes, b.Device = host+gpu, l.Device()
	return err
}

func (l loaded) time(ctx context.Context, s sample) (float64, error) {
	input, err := l.input(ctx, s)
	if err != nil {
		return 0, err
	}
	return timeOf(ctx, func() error {
		_, err := l.Run(input)
		return err
	})
}

func (b *bench) time(ctx context.Context, c *Candidate) (float64, error) {
	l, err := b.load(ctx, c)
	if err != nil {
		return 0, err
	}
	defer l.Close()
	return l.time(ctx, b.typical())
}

func (b *bench) score(c *Candidate, answers []answer) error {
	if b.original == nil {
		b.original = answers
		if b.measure.name == boxAgreement.name && !slices.ContainsFunc(answers, func(a answer) bool { return len(a.boxes) > 0 }) {
			return errors.New("it detects nothing in the samples, so there is nothing to compare: use samples that show what it is for, and check its settings")
		}
	}
	best := b.measure.of(b.original, b.original, b.heldBack)
	if best == 0 {
		return errors.New("it gets every sample wrong: check the labels, and the image settings in model.toml")
	}
	figure := b.measure.of(answers, b.original, b.heldBack)
	c.Figure, c.Quality = &figure, new(min(figure/best, 1))
	return nil
}
