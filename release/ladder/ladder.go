// Package ladder checks that a release's variants mean the same, so that a hot device's answers are only rougher than a cool one's.
//
// A lighter model disagrees with the best one somewhat, and on images unlike its training it may pick other classes entirely.
// But each class's score still rises and falls with the best one's, so the order of classes shows in how scores correlate.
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
	names    map[int]string
	vectors  [][]float32
	text     string
	outputs  map[string]*table  // by name
	findings [][]task.Detection // for each view, its boxes or its best class
	form     string             // what those have beside a box, if there are any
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
	if c.manifest.OCR != nil {
		return c.compareText(variant, own)
	}
	if own.form != "" && c.best.form != "" && own.form != c.best.form {
		return fmt.Errorf("variant %s gives %s, but variant %s gives %s: give each a release of its own", variants[variant].Name, own.form, variants[0].Name, c.best.form)
	}
	if err := c.compare(own); err != nil {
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
	if c.manifest.OCR != nil {
		return observeText(ctx, c.samples, t, model.Run)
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

func (c *Comparison) compare(own evidence) error {
	best := c.best
	if c.manifest.Detect != nil {
		if err := compareBoxes(best.findings, own.findings); err != nil {
			return err
		}
		if err := compareKeypoints(best.findings, own.findings); err != nil {
			return err
		}
	}
	ofSamples := min(len(c.samples), len(best.findings))
	if err := compareSamples(best.findings[:ofSamples], own.findings); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(best.outputs)) {
		if err := best.outputs[name].compare(own.outputs[name]); err != nil {
			return err
		}
	}
	return nil
}
