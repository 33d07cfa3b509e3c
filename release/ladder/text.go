package ladder

import (
	"context"
	"fmt"
	"strings"

	"edged/task"
	"edged/task/media/picture"
	"edged/task/ocr"
)

// observeText reads a page that is built in, and the samples.
func observeText(ctx context.Context, samples []picture.Image, t task.Task, run task.Run) (evidence, error) {
	page, err := ocr.Printed("0123456789", "Keep this gate closed", "PLATFORM 47", "2031 8650 94")
	if err != nil {
		return evidence{}, err
	}
	requests := []task.Request{page}
	for _, sample := range samples {
		requests = append(requests, task.Request{Image: sample})
	}
	var texts []string
	for _, request := range requests {
		answer, err := task.Do(ctx, t, request, run)
		if err != nil {
			return evidence{}, err
		}
		texts = append(texts, *answer.Text)
	}
	return evidence{text: strings.Join(texts, "\n")}, nil
}

// compareText finds a reader that has another's dictionary, which loses nearly everything. A lighter one loses little.
func (c *Comparison) compareText(variant int, own evidence) error {
	kept := ocr.Kept(c.best.text, own.text)
	if kept >= 0.5 {
		return nil
	}
	variants := c.manifest.Variants
	return fmt.Errorf("variant %s reads only %.0f%% of what variant %s does: check that its reader has the characters that it was trained with",
		variants[variant].Name, 100*kept, variants[0].Name)
}
