package accuracy

import (
	"context"
	"errors"
	"fmt"

	"edged/internal/plaintext"
	"edged/release/check/dataset"
	"edged/release/check/score"
	"edged/release/manifest"
	"edged/task"
	"edged/task/media/picture"
)

// Model is a loaded variant.
type Model struct {
	Task task.Task
	Run  task.Run
}

func (m Model) answer(ctx context.Context, request task.Request) (task.Answer, error) {
	return task.Do(ctx, m.Task, request, m.Run)
}

// Labels say where the labelled images are, and how to read them.
type Labels struct {
	Samples  string   // the folder
	File     string   // the labels' file or folder, if they are not to be looked for
	Map      []string // each as LABEL=CLASS
	Training bool     // whether to keep a training split beside others
	// IsSample picks the files that are labelled, if those are not images.
	IsSample func(file string) bool
}

// Exam is a release's labelled samples, and the measure that suits both.
type Exam struct {
	score.Judge
	manifest *manifest.Manifest
	// hasOneScore marks a model that answers yes or no, of an image or of each pixel. Its classes are then taken to be those two.
	hasOneScore bool
}

var kinds = map[string]dataset.Kind{
	manifest.TaskClassify: dataset.OneClass,
	manifest.TaskDetect:   dataset.Objects,
	manifest.TaskSegment:  dataset.Masks,
	manifest.TaskPose:     dataset.Poses,
	manifest.TaskOCR:      dataset.Text,
}

// Supports reports whether a task's answers can be compared with labels.
func Supports(task string) bool { return kinds[task] != 0 }

// NewExam reads the labels for the release in dir. best is its first variant, which shows what form the answers have.
func NewExam(ctx context.Context, m *manifest.Manifest, dir string, best Model, labels Labels) (*Exam, error) {
	e := &Exam{manifest: m}
	options := dataset.Options{Kind: kinds[m.Task], Labels: labels.File, Training: labels.Training, IsSample: labels.IsSample}
	var shown form
	var err error
	if m.Image() != nil {
		shown, err = formOf(ctx, m, dir, best)
		if err != nil {
			return nil, err
		}
		e.hasOneScore = shown.hasOneScore
		e.Background = shown.background
		e.Classes, err = dataset.NewClasses(shown.names, labels.Map)
		if err != nil {
			return nil, err
		}
	} else if labels.Map != nil {
		return nil, fmt.Errorf("--map is for classes, and the task %q has none: leave it out", m.Task)
	}
	options.Classes = e.Classes
	options.Keypoints = shown.keypoints
	e.Set, err = dataset.Read(labels.Samples, options)
	if err != nil {
		return nil, err
	}
	e.chooseMeasure(shown)
	e.followClassFilter()
	return e, nil
}

// chooseMeasure falls back on boxes where the labels have no more, and says so.
func (e *Exam) chooseMeasure(shown form) {
	lacking := ""
	switch m := e.manifest; {
	case m.Task == manifest.TaskClassify:
		e.Measure = score.Top1
	case m.Task == manifest.TaskOCR:
		e.Measure = score.Characters
	case shown.isSemantic:
		e.Measure = score.Regions
		lacking = "outlines or masks"
	case m.Task == manifest.TaskSegment:
		e.Measure = score.Masks
		lacking = "outlines or masks"
	case m.Task == manifest.TaskPose:
		e.Measure = score.Keypoints
		lacking = "key points"
	case shown.isRotated:
		e.Measure = score.Rotated
		lacking = "four corners for each object"
	default:
		e.Measure = score.Boxes
	}
	if score.Allows(e.Set, e.Measure) {
		return
	}
	if e.Measure == score.Regions { // its boxes are not of things, so nothing stands in
		e.note("The labels have no %s, which a semantic model needs.", lacking)
		return
	}
	e.note("The labels have no %s, so there is no %s: only upright boxes are compared.", lacking, e.Measure)
	e.Measure = score.Boxes
}

func (e *Exam) note(format string, args ...any) {
	e.Set.Notes = append(e.Set.Notes, fmt.Sprintf(format, args...))
}

// followClassFilter keeps the classes that the release is told not to report from counting as missed.
func (e *Exam) followClassFilter() {
	if e.manifest.Detect == nil || e.manifest.Detect.Classes == nil {
		return
	}
	e.Only = map[int]bool{}
	for _, name := range e.manifest.Detect.Classes {
		e.Only[e.Classes.Own(name)] = true
	}
	var others []string
	for _, name := range e.Set.Names {
		if name.Class != dataset.Unknown && !e.Only[name.Class] {
			others = append(others, name.Name)
		}
	}
	if others != nil {
		e.note("Left out the labels %.40q, since %s.classes in model.toml keeps them from being reported.", others, e.manifest.Task)
	}
}

// UnusableError says why one sample cannot be measured, whatever the model.
type UnusableError struct{ error }

// Examine has the model answer one sample, from its own file.
func (e *Exam) Examine(ctx context.Context, model Model, s *dataset.Sample) (score.Result, error) {
	data, err := plaintext.ReadFile(e.Set.Path(s.File), dataset.MaxImageBytes)
	if err != nil {
		return score.Result{}, UnusableError{err}
	}
	answers, err := e.answer(ctx, model, picture.Image{Data: data})
	switch {
	case errors.Is(err, task.ErrImage): // whose remedy is for an app
		return score.Result{}, UnusableError{errors.New("not a whole JPEG, PNG or WebP image")}
	case errors.Is(err, task.ErrImageSize):
		return score.Result{}, UnusableError{err}
	case err != nil:
		return score.Result{}, fmt.Errorf("on %s: %w", s.File, err)
	}
	result, err := e.Compare(s, answers)
	if err != nil {
		return result, UnusableError{err}
	}
	return result, nil
}

func (e *Exam) answer(ctx context.Context, model Model, image picture.Image) (answers score.Answers, err error) {
	request := task.Request{Image: image}
	if e.Measure == score.Top1 {
		request.TopK = score.TopK
	}
	if !e.Measure.Ranks() {
		answers.Served, err = model.answer(ctx, request)
		if err == nil && e.hasOneScore {
			numberYesAsOne(&answers.Served)
		}
		return answers, err
	}
	// The runs are the same at any score, so the second answer is read from the first one's outputs.
	recording := &recording{run: model.Run}
	answers.Served, err = Model{model.Task, recording.record}.answer(ctx, request)
	if err != nil {
		return answers, err
	}
	request.MinScore = new(min(score.LeastScore, e.manifest.Detect.MinScore))
	ranked, err := Model{model.Task, recording.replay}.answer(ctx, request)
	answers.Ranked = ranked.Detections
	return answers, err
}

// numberYesAsOne rewrites the answer of a model with one score as if no were class 0, and yes class 1.
func numberYesAsOne(a *task.Answer) {
	for i := range a.Detections {
		a.Detections[i].Index = 1
	}
	for i, label := range a.Labels {
		a.Labels[i] = task.Label{Index: 1, Score: label.Score}
		if label.Score < 0.5 {
			a.Labels[i] = task.Label{Index: 0, Score: 1 - label.Score}
		}
	}
}
