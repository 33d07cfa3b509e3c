package serving

import (
	"context"
	"fmt"
	"slices"

	"edged/engine"
	"edged/internal/manifest"
	"edged/internal/task"
)

// prepareTasks fits the release's task to each variant, and tries it there once.
func (r *release) prepareTasks(ctx context.Context, dir string) error {
	if r.Task == manifest.TaskTensor {
		return nil
	}
	fit, err := task.Load(r.Manifest, dir)
	if err != nil {
		return err
	}
	for i, v := range r.variants {
		t, err := fit(ctx, task.Model{Inputs: v.Inputs, Outputs: r.variants[0].Outputs, Size: r.Variants[i].Size, Run: r.runner(i, new(string))})
		if err != nil {
			return fmt.Errorf("variant %s does not fit task = %q: %w", r.Variants[i].Name, r.Task, err)
		}
		r.tasks = append(r.tasks, t)
	}
	return nil
}

// predict answers a whole request with one variant. It leaves the request as
// it was, so a failed one can be put to another variant.
func (r *release) predict(ctx context.Context, variant int, request task.Request) (_ task.Answer, backend string, _ error) {
	if r.tasks == nil {
		return task.Answer{}, "", BadInput(`%s takes tensors, not images: use /v2/models/%[1]s/infer, or set task = "classify" in its model.toml`, r.Name)
	}
	answer, err := r.tasks[variant].Do(ctx, request, r.runner(variant, &backend))
	return answer, backend, err
}

// runner returns outputs in the best variant's order, and notes where they were computed.
func (r *release) runner(variant int, backend *string) task.Run {
	return func(ctx context.Context, inputs []engine.Tensor) ([]engine.Tensor, error) {
		result, err := r.workers.Run(ctx, variant, inputs)
		if err != nil {
			return nil, err
		}
		*backend = result.Backend
		order := names(r.variants[variant].Outputs)
		outputs := make([]engine.Tensor, len(order))
		for i, port := range r.variants[0].Outputs {
			outputs[i] = result.Outputs[slices.Index(order, port.Name)]
		}
		return outputs, nil
	}
}
