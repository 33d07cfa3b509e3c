package serving

import (
	"context"
	"log/slog"

	"edged/engine"
	"edged/task"
	"edged/task/catalog"
)

// prepareTasks fits the release's task to each variant, and tries it there once.
func (r *release) prepareTasks(ctx context.Context, dir string, log *slog.Logger) error {
	if catalog.Of(r.Manifest).Load == nil {
		return nil
	}
	fit, err := catalog.Load(r.Manifest, dir)
	if err != nil {
		return err
	}
	for i, v := range r.variants {
		model := task.Model{Inputs: v.Inputs, Outputs: r.variants[0].Outputs, Size: r.Variants[i].Size, Run: r.runner(&attempt{variant: i})}
		model.Outline = r.outline(i)
		model.Strict = !r.source.signed()
		t, err := fit.Variant(ctx, r.Manifest, i, model)
		if err != nil {
			return err
		}
		if refusal := task.Refusal(t); refusal != nil {
			log.Error("a variant refuses its task", "variant", r.Variants[i].Name, "because", refusal)
		}
		r.tasks = append(r.tasks, t)
	}
	return nil
}

func (r *release) outline(variant int) func() (engine.Outline, error) {
	return func() (engine.Outline, error) { return engine.ReadOutline(r.files[r.skipped+variant]) }
}

// runner returns outputs in the best variant's order, and notes in a how they were computed.
func (r *release) runner(a *attempt) task.Run {
	return func(ctx context.Context, call task.Call) ([]engine.Tensor, error) {
		result, err := r.workers.Run(ctx, a.variant, call.Inputs, a.hasLighter)
		a.own += result.Own
		a.size += result.Size
		a.runs++
		if err != nil {
			return nil, err
		}
		a.backend, a.took = result.Backend, a.took+result.Took
		return task.InBestOrder(result.Outputs, r.variants[a.variant].Outputs, r.variants[0].Outputs), nil
	}
}
