package accuracy

import (
	"context"

	"edged/release/check/dataset"
	"edged/release/manifest"
	"edged/task"
	"edged/task/media/sample"
	"edged/task/segment"
)

// form is what a model's answers hold, and so what its labels must.
type form struct {
	names                              []string // of the classes, if the release has any
	keypoints                          []string
	background                         int // the class that a semantic model leaves out, or dataset.Unknown
	isRotated, isSemantic, hasOneScore bool
}

// formOf goes by model.toml, by what the task settled, and by a trial.
func formOf(ctx context.Context, m *manifest.Manifest, dir string, model Model) (form, error) {
	f := form{background: dataset.Unknown}
	trial, err := model.answer(ctx, task.Request{Image: sample.Photo(), TopK: 2, MinScore: new(0.0)})
	if err != nil {
		return f, err
	}
	f.names, err = m.Image().ReadLabels(dir)
	if err != nil {
		return f, err
	}
	f.hasOneScore = len(trial.Labels) == 1
	if m.Detect != nil {
		f.readShapes(m.Detect, model.Task.Settled(), trial.Detections)
	}
	if legend, isSemantic := segment.LegendOf(model.Task); isSemantic {
		f.isSemantic = true
		f.names = legend.Labels
		f.background = max(legend.Background, dataset.Unknown)
		f.hasOneScore = legend.IsBinary
	}
	if f.hasOneScore {
		f.nameYesAndNo()
	}
	return f, nil
}

func (f *form) readShapes(settings *manifest.Detect, settled []task.Finding, trial []task.Detection) {
	f.keypoints = settings.Keypoints
	f.isRotated = settings.Rotated != nil && *settings.Rotated
	for _, finding := range settled {
		if names, areNames := finding.Value.([]string); areNames && finding.Key == "keypoints" {
			f.keypoints = names
		}
		f.isRotated = f.isRotated || finding.Key == "rotated" && finding.Value == true
	}
	if f.keypoints == nil && len(trial) > 0 {
		for _, point := range trial[0].Keypoints {
			f.keypoints = append(f.keypoints, point.Name)
		}
	}
}

func (f *form) nameYesAndNo() {
	no, yes := "0", "1"
	if len(f.names) == 1 {
		no, yes = "not "+f.names[0], f.names[0]
	}
	if f.isSemantic {
		no = "background"
		f.background = 0
	}
	f.names = []string{no, yes}
}
