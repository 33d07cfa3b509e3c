package serving

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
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
	for i := range r.variants {
		t, err := r.fitTask(ctx, fit, i, r.runner(&attempt{variant: i}))
		if err != nil {
			return err
		}
		if refusal := task.Refusal(t); refusal != nil {
			log.Error("a variant refuses its task", "variant", r.Variants[i].Name, "because", refusal)
		}
		if doubt := task.Findings(t.Settled()).Doubts(r.Task); doubt != nil {
			log.Warn("a variant answers with the likeliest reading of its outputs", "variant", r.Variants[i].Name, "because", doubt)
		}
		r.tasks = append(r.tasks, t)
	}
	return nil
}

// fitTask has run make the task's trials.
func (r *release) fitTask(ctx context.Context, fit task.Fit, variant int, run task.Run) (task.Task, error) {
	v := r.variants[variant]
	own := v.Entries[0].Outputs
	outputs := task.InBestOrder(own, own, r.variants[0].Entries[0].Outputs)
	model := task.Model{Inputs: v.Entries[0].Inputs, Outputs: outputs, Size: r.Variants[variant].Size, Run: run}
	model.Outline = r.outline(r.skipped+variant, 0)
	model.Entries = map[string]task.Entry{}
	for entry, name := range r.Variants[variant].EntryNames() {
		ports := task.Signature{Inputs: v.Entries[entry].Inputs, Outputs: r.variants[0].Entries[entry].Outputs}
		model.Entries[name] = task.Entry{Signature: ports, Outline: r.outline(r.skipped+variant, entry)}
	}
	model.Strict = !r.source.signed()
	return fit.Variant(ctx, r.Manifest, variant, model)
}

// do answers a request with a variant's task. An image is decoded only once the scheduler has room for it.
func (r *release) do(ctx context.Context, request task.Request, a *attempt) (task.Answer, error) {
	if catalog.Of(r.Manifest).Takes == catalog.Images {
		if err := r.scheduler.Prepare(ctx, a.job); err != nil {
			return task.Answer{}, err
		}
		defer r.scheduler.Prepared()
		request.Image.Admitter = r.scheduler
	}
	return task.Do(ctx, r.tasks[a.variant], request, r.runner(a))
}

// runner makes a task's calls.
func (r *release) runner(a *attempt) task.Run {
	return func(ctx context.Context, call task.Call) ([]engine.Tensor, error) {
		entry, err := r.entryOf(call)
		if err != nil {
			return nil, err
		}
		outputs, _, err := r.run(ctx, a, worker.Call{Entry: entry, Inputs: call.Inputs})
		return outputs, err
	}
}

func (r *release) entryOf(call task.Call) (int, error) {
	if call.Entry == "" {
		return 0, nil
	}
	entry := slices.Index(r.Variants[0].EntryNames(), call.Entry)
	if entry < 0 {
		return 0, fmt.Errorf("%s has no entry %q", r.Name, call.Entry)
	}
	return entry, nil
}

// run waits for a turn, and returns outputs in the best variant's order. It notes in a how they were computed.
func (r *release) run(ctx context.Context, a *attempt, call worker.Call) (outputs, variables []engine.Tensor, err error) {
	var result worker.Result
	call.Variant = a.variant
	a.job.Variant = r.skipped + a.variant
	refusal := r.scheduler.Do(ctx, a.job, func(turn schedule.Turn) {
		result, err = r.workers.Run(ctx, turn, call, a.hasLighter)
	})
	a.job.Stream = "" // a frame that has begun is finished
	a.own += result.Own
	a.size += result.Size
	a.runs++
	err = cmp.Or(refusal, err)
	if err != nil {
		return nil, nil, err
	}
	a.backend = result.Backend
	a.took += result.Took
	own := r.variants[a.variant].Entries[call.Entry].Outputs
	return r.inBestOrder(result.Outputs, call), result.Outputs[len(own):], nil
}

func (r *release) inBestOrder(outputs []engine.Tensor, call worker.Call) []engine.Tensor {
	return task.InBestOrder(outputs, r.variants[call.Variant].Entries[call.Entry].Outputs, r.variants[0].Entries[call.Entry].Outputs)
}
