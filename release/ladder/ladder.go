// Package ladder checks that a release's variants mean the same, so that a hot device's answers are only rougher than a cool one's.
//
// A lighter model disagrees with the best one somewhat, and on images unlike its training it may disagree entirely.
// So a ladder is refused only on evidence that chance does not give: see columns.go and boxes.go.
package ladder

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"edged/release/manifest"
	"edged/task"
	"edged/task/embed"
	"edged/task/media/picture"
)

// Comparison holds what the best variant answered, so that only one variant need be in memory at a time.
type Comparison struct {
	manifest *manifest.Manifest
	samples  []picture.Image
	views    []picture.Image
	best     evidence
}

// evidence is what one variant made of the comparison's inputs.
type evidence struct {
	names      map[int]string
	vectors    [][]float32
	outputs    map[string]*table // by name
	detections [][]task.Detection
}

// Compare starts a comparison of m's variants. samples are the operator's own images, if there are any.
func Compare(m *manifest.Manifest, samples []picture.Image) *Comparison {
	return &Comparison{manifest: m, samples: samples[:min(len(samples), maxSamples)]}
}

// Add takes each variant in turn, best first. t is its task, or nil if the release takes only tensors.
func (c *Comparison) Add(ctx context.Context, variant int, model task.Model, t task.Task) error {
	variants := c.manifest.Variants
	if len(variants) == 1 {
		return nil
	}
	own, err := c.observe(ctx, model, t)
	if err != nil {
		return fmt.Errorf("variant %s: %w", variants[variant].Name, err)
	}
	own.names = task.ClassNames(model.Outline)
	if variant == 0 {
		c.best = own
		return nil
	}
	if err := task.CheckClassNames(c.manifest, variant, own.names, c.best.names); err != nil {
		return err
	}
	if c.manifest.Embed != nil {
		return embed.CheckVectors(c.manifest, variant, own.vectors, c.best.vectors)
	}
	if err := c.best.compare(own); err != nil {
		return fmt.Errorf("variant %s does not mean what variant %s does, since %w: export both with the same classes in the same order, "+
			"or give each a release of its own", variants[variant].Name, variants[0].Name, err)
	}
	return nil
}

func (c *Comparison) observe(ctx context.Context, model task.Model, t task.Task) (e evidence, err error) {
	if c.manifest.Embed != nil {
		e.vectors, err = embed.Probe(ctx, t, model.Run)
		return e, err
	}
	if c.views == nil {
		c.views, err = makeViews(ctx, c.samples)
		if err != nil {
			return e, err
		}
	}
	switch {
	case c.manifest.Classify != nil:
		return observeClasses(ctx, c.views, t, model.Run)
	case c.manifest.Detect != nil:
		return observeBoxes(ctx, c.views, t, model)
	}
	return observeTensors(ctx, c.views, model)
}

func (e evidence) compare(other evidence) error {
	if err := compareBoxes(e.detections, other.detections); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(e.outputs)) {
		if err := e.outputs[name].compare(other.outputs[name]); err != nil {
			return err
		}
	}
	return nil
}
