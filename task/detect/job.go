package detect

import (
	"cmp"
	"context"
	"image"
	"slices"

	"edged/engine"
	"edged/task"
	"edged/task/media/picture"
	"edged/task/vision"
)

// job is one request, for which the model runs on each view of the image in turn.
type job struct {
	*detector
	ctx      context.Context
	wanted   Wanted
	minScore float64
	topK     int

	photo  *picture.Decoded // closed once its last view is framed
	views  []image.Rectangle
	done   int             // how many views have been read
	inputs []engine.Tensor // for the next, or nil if there is none
	framed picture.Framed

	sightings []sighting // best first
	more      bool
}

func (d *detector) Prepare(ctx context.Context, request task.Request) (task.Job, error) {
	wanted, err := d.classes.For(request)
	if err != nil {
		return nil, err
	}
	photo, err := vision.Decode(ctx, request)
	if err != nil {
		return nil, err
	}
	j := &job{
		detector: d,
		ctx:      ctx,
		wanted:   wanted,
		minScore: *cmp.Or(request.MinScore, &d.settings.MinScore),
		topK:     cmp.Or(request.TopK, d.settings.TopK),
		photo:    photo,
		views:    viewsOf(photo.Bounds(), d.settings.Tiling),
	}
	j.frameNext()
	return j, nil
}

func (j *job) frameNext() {
	j.inputs = nil
	if j.done < len(j.views) {
		j.inputs, j.framed = j.input.FrameRegion(j.photo, j.views[j.done])
	}
	if j.done >= len(j.views)-1 {
		j.photo.Close()
	}
}

func (j *job) Next() (task.Call, bool) { return task.Call{Inputs: j.inputs}, j.inputs != nil }

func (j *job) Read(outputs []engine.Tensor) error {
	found, err := j.detect(outputs)
	if err != nil {
		return err
	}
	for _, d := range found {
		s, counts := sight(d, j.done, j.views)
		if counts {
			j.sightings = append(j.sightings, s)
		}
	}
	j.keepBest()
	j.done++
	j.frameNext()
	return nil
}

// keepBest bounds what the views of an image add up to.
func (j *job) keepBest() {
	slices.SortStableFunc(j.sightings, bestFirst)
	size := 0
	for i, s := range j.sightings {
		size += sizeOf(s.Detection)
		if i == maxCandidates || size > MaxAnswerBytes {
			j.sightings = slices.Delete(j.sightings, i, len(j.sightings))
			j.more = true
			return
		}
	}
}

func (j *job) Finish() (task.Answer, error) {
	things := j.sightings
	if len(j.views) > 1 {
		things = j.join(things)
	}
	size := j.views[0].Size()
	answer := task.Answer{Width: size.X, Height: size.Y, Detections: []task.Detection{}}
	for _, thing := range things[:min(len(things), j.topK)] {
		answer.Detections = append(answer.Detections, thing.Detection)
	}
	answer.Truncated.Detections = j.more || len(things) > j.topK
	return answer, nil
}

func (j *job) Close() { j.photo.Close() }
