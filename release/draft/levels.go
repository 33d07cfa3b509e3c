package draft

import (
	"context"
	"encoding/json"
	"fmt"

	"edged/engine"
	"edged/task"
	"edged/task/catalog"
	"edged/task/vision"
)

// levels is the range of a model's input, where the model itself shows it.
type levels struct {
	white     float64 // zero if it does not
	mean, std []float64
	evidence  string
}

// readMetadata takes the normalisation that a TFLite file records, if it does.
func (l *levels) readMetadata(metadata map[string]string) {
	own := levels{white: 255, evidence: "the model's metadata says so"}
	if json.Unmarshal([]byte(metadata["pixel_mean"]), &own.mean) == nil && json.Unmarshal([]byte(metadata["pixel_std"]), &own.std) == nil {
		*l = own
	}
}

// commonLevels are those with which nearly all detectors are trained.
func commonLevels() []levels {
	return []levels{{white: 1}, {white: 255}, {white: 1, mean: imageNetMean, std: imageNetStd}, {white: 1, mean: []float64{0.5}, std: []float64{0.5}}}
}

// mayBeBlind reports a detector whose levels are only assumed, and which finds nothing in the samples with them.
// The built-in photograph is no such evidence: it may hold nothing that the model knows.
func (d *drafter) mayBeBlind(ctx context.Context, draft Draft, input engine.Port) bool {
	isKnown := d.notes.training.source != "" || d.notes.levels.white != 0 || d.notes.yoloTask != "" || vision.IsInteger(input.Type)
	if isKnown || len(d.samples) == 0 || draft.Manifest == nil || draft.Detect == nil {
		return false
	}
	return d.sightings(ctx, draft) == 0
}

// tryLevels drafts a detector with the levels under which it sees most, if it then finds things in most samples.
func (d *drafter) tryLevels(ctx context.Context, name string, input engine.Port) (best Draft, found bool) {
	most := len(d.samples) / 2
	for _, candidate := range commonLevels() {
		trial := *d
		candidate.evidence = "with the usual levels, it finds nothing in the samples"
		trial.notes.levels = candidate
		draft, err := trial.settle(ctx, name, input)
		if err != nil {
			continue
		}
		if count := trial.sightings(ctx, draft); count > most {
			most = count
			best = draft
			best.Assumed = fmt.Sprintf("With the usual pixel_max, mean and std it finds nothing in the samples, and with these it finds things in %d of %d. %s",
				count, len(d.samples), draft.Assumed)
		}
	}
	return best, best.Manifest != nil
}

// sightings counts the samples in which the best variant is sure of something.
func (d *drafter) sightings(ctx context.Context, draft Draft) int {
	fit, err := catalog.Load(draft.Manifest, d.dir)
	if err != nil {
		return 0
	}
	model := d.models[0]
	model.Strict = false // a blind model leaves keys in doubt
	model.Samples = nil
	detector, err := fit(ctx, model)
	if err != nil {
		return 0
	}
	count := 0
	for _, sample := range d.samples {
		answer, err := task.Do(ctx, detector, task.Request{Image: sample, MinScore: new(0.5)}, model.Run)
		if err == nil && len(answer.Detections) > 0 {
			count++
		}
	}
	return count
}
