package classify

import (
	"context"
	"math"
	"slices"

	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/media/sample"
	"edged/task/vision"
)

const (
	// A trained network's logits differ by about 3 between a photograph, black and white, and by 0.1 if the pixels are far too faint for it.
	blindSpread  = 0.5
	seeingSpread = 1.5
	// faintRange is above the range from black to white of any normalised pixels, and below that of plain ones.
	faintRange = 16
)

// vetLevels doubts levels that blind a network which was trained on pixels of 0 to 255, as Caffe's and some of Keras's are.
func (c *classifier) vetLevels(ctx context.Context, e *vision.Evidence, settings *manifest.Image, m task.Model) error {
	if c.input.Range() > faintRange {
		return nil
	}
	spread, err := c.spread(ctx, m, c.input)
	if err != nil || !(spread < blindSpread) {
		return err
	}
	var spreads []float64
	for _, std := range []float64{1, 4} {
		input, err := vision.NewInput(settings.WithLevels(255, []float64{115}, []float64{std}), m.Size, m.Inputs)
		if err != nil {
			return err
		}
		spread, err := c.spread(ctx, m, input)
		if err != nil {
			return err
		}
		spreads = append(spreads, spread)
	}
	// Any network's logits grow with its input. But one that is trained for this range sees about as well with a quarter of the contrast.
	full, quarter := spreads[0], spreads[1]
	if full > seeingSpread && full < 2*quarter {
		const evidence = "with these levels it answers alike for a photograph, black and white, but with pixels of 0 to 255 it tells them apart, " +
			"so take its mean, std and channels from its training code"
		e.Findings = append(e.Findings, task.Finding{Key: "pixel_max", Value: 255.0, Evidence: evidence, Choices: []string{"255"}})
	}
	return nil
}

// spread is how far a class's logit moves between a photograph, black and white, as a root mean square. It is NaN if the scores do not show it.
func (c *classifier) spread(ctx context.Context, m task.Model, input *vision.Input) (float64, error) {
	var trials vision.Evidence
	if err := trials.AddTrials(ctx, m, input, sample.Photo(), plain(0), plain(255)); err != nil {
		return 0, err
	}
	var rows [][]float64
	for _, t := range trials.Trials {
		if err := c.check(t.Outputs[c.output]); err != nil {
			return 0, err
		}
		rows = append(rows, c.logits(tensor.Floats(t.Outputs[c.output])))
	}
	photo, black, white := rows[0], rows[1], rows[2]
	if len(black) != len(photo) || len(white) != len(photo) {
		return math.NaN(), nil
	}
	sum := 0.0
	for class := range photo {
		moved := max(photo[class], black[class], white[class]) - min(photo[class], black[class], white[class])
		sum += moved * moved
	}
	return math.Sqrt(sum / float64(len(photo))), nil
}

// logits undoes a function that the graph has applied. Scores that are no probabilities, or are rounded to 0 or 1, become NaN.
func (c *classifier) logits(scores []float64) []float64 {
	if c.scores != manifest.ScoresRaw {
		return scores
	}
	logits := slices.Clone(scores)
	for i, p := range scores {
		logits[i] = math.NaN()
		if p > 0 && p < 1 {
			logits[i] = math.Log(p / (1 - p))
		}
	}
	return logits
}
