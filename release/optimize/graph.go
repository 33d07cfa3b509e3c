package optimize

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"io"
	"slices"

	"edged/engine/compress"
	"edged/release/manifest"
)

var pruneShares = []float64{0.15, 0.3, 0.45} // of the arithmetic

// graphJob makes an ONNX model's candidates.
type graphJob struct {
	*bench
	model    *compress.Model
	first    *Candidate
	quantise bool // until it turns out not to be possible
}

func (j *job) lightenGraph(ctx context.Context, files []string) (err error) {
	g := graphJob{first: j.listGiven(), quantise: j.wants(tryBytes)}
	if g.bench, err = j.newBench(ctx, files, g.first); err != nil {
		return err
	}
	if err := j.tryGiven(ctx, g.try); err != nil {
		return err
	}
	if g.model, err = compress.Open(j.path(g.first)); err != nil {
		return err
	}
	if j.wants(tryHalves) {
		if err := g.addHalves(ctx); err != nil {
			return err
		}
	}
	if err := g.addBytes(ctx, tryBytes, g.first, g.model); err != nil {
		return err
	}
	if err := g.addResolutions(ctx); err != nil {
		return err
	}
	if err := g.addPruned(ctx); err != nil {
		return err
	}
	return j.timeInTurns(ctx, g.time)
}

// rewrite adds a candidate. It returns no model if that could not be made, or is not worth building on.
func (g *graphJob) rewrite(ctx context.Context, name string, size manifest.Size, change func() (*compress.Model, error)) (c *Candidate, m *compress.Model, err error) {
	c, err = g.add(ctx, name, g.try, func(c *Candidate, to io.Writer) (err error) {
		if m, err = change(); err != nil {
			return err
		}
		c.Note, c.Size = m.String(), size
		return m.Write(to)
	})
	if err != nil || !c.isUsable() {
		return c, nil, err
	}
	return c, m, nil
}

// addHalves keeps the noise of timing from making a rung of what is the original again once it is loaded.
func (g *graphJob) addHalves(ctx context.Context) error {
	c, _, err := g.rewrite(ctx, tryHalves, g.first.Size, g.model.Halve)
	if err == nil && c.isUsable() && c.Quality != nil && g.Report.Cost == "latency" {
		c.flaw = "it computes just as the original does, and saves only disk: --cost size would count that"
		c.SamplesNeeded = 0
	}
	return err
}

func (g *graphJob) addBytes(ctx context.Context, name string, from *Candidate, model *compress.Model) error {
	if !g.quantise {
		return nil
	}
	c, _, err := g.rewrite(ctx, name, from.Size, func() (*compress.Model, error) {
		samples, err := g.inputs(ctx, from, g.calibration)
		if err != nil {
			return nil, err
		}
		return model.Quantize(ctx, samples)
	})
	g.quantise = err == nil && c.Dropped == ""
	return err
}

func (g *graphJob) addResolutions(ctx context.Context) error {
	if !g.wants(tryResolution) {
		return nil
	}
	typical, err := g.inputs(ctx, g.first, []sample{g.typical()})
	if err != nil {
		return err
	}
	from := imageShape(typical[0])
	shapes := g.shapesBelow(from)
	if shapes == nil {
		g.Candidates = append(g.Candidates, &Candidate{Name: tryResolution})
		g.drop(g.Candidates[len(g.Candidates)-1], "not possible: the model takes no image that is %d pixels or more each way", leastSide)
	}
	for _, to := range shapes {
		sides := sidesOf(to)
		name := fmt.Sprintf("%dx%d", sides[1], sides[0])
		c, model, err := g.rewrite(ctx, name, manifest.Size{}, func() (*compress.Model, error) { return g.model.Resize(from, to, g.takesTensors) })
		if model == nil { // a smaller one will do no better
			return err
		}
		if err := g.addBytes(ctx, name+"-int8", c, model); err != nil {
			return err
		}
	}
	return nil
}

// shapesBelow fits the shapes to the samples where the model pads whole images.
func (g *graphJob) shapesBelow(from []int) [][]int {
	if !canShrink(from) {
		return nil
	}
	settings := cmp.Or(g.first.image, g.source.Image())
	if settings == nil || settings.Resize != manifest.ResizeLetterbox || g.takesTensors || g.isTiled() || g.heldBack == nil {
		return smallerShapes(from)
	}
	var sizes []image.Point
	for _, s := range slices.Concat(g.calibration, g.heldBack) {
		sizes = append(sizes, s.size)
	}
	return fittedShapes(from, sizes)
}

func (g *graphJob) addPruned(ctx context.Context) error {
	if !g.wants(tryPruning) {
		return nil
	}
	samples, err := g.inputs(ctx, g.first, g.calibration)
	if err != nil {
		return err
	}
	for _, share := range pruneShares {
		name := fmt.Sprintf("pruned%.0f", 100*share)
		c, model, err := g.rewrite(ctx, name, g.first.Size, func() (*compress.Model, error) { return g.model.Prune(ctx, samples, share) })
		if model == nil {
			return err
		}
		if err := g.addBytes(ctx, name+"-int8", c, model); err != nil {
			return err
		}
	}
	return nil
}
