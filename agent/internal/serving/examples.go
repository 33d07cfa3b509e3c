package serving

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"edged/agent/internal/worker"
	"edged/engine"
	"edged/release/selftest"
	"edged/task"
	"edged/task/catalog"
)

// selfTest is worker.Host.SelfTest: each model's generated inputs, and then any real examples that the operator signed.
func (r *record) selfTest(ctx context.Context, spec worker.Spec, w worker.Worker) error {
	tests := r.source.SelfTests
	if err := tests.check(ctx, spec, w); err != nil || tests == nil {
		return err
	}
	signed := tests(selftest.ExamplesKey)
	if signed == nil {
		return nil
	}
	examples, err := selftest.ParseExamples(signed)
	if err != nil || len(examples.Images) == 0 {
		return err
	}
	// The worker does not serve yet, so it gets tasks of its own.
	m := *r.ladder
	m.Variants = spec.Variants
	tested := &release{record: r, Manifest: &m, skipped: r.index(spec.Variants[0].Name)}
	tested.nameAlike(w.Variants())
	if err := tested.checkLadder(slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	fit, err := catalog.Load(&m, r.source.Dir)
	if err != nil {
		return err
	}
	for variant := range m.Variants {
		if err := tested.checkExamples(ctx, examples, fit, variant, w); err != nil {
			return err
		}
	}
	return nil
}

func (r *release) checkExamples(ctx context.Context, examples selftest.Examples, fit task.Fit, variant int, w worker.Worker) error {
	name := r.Variants[variant].Name
	ran := w.Variants()[variant].Placement()
	var workerErr error
	run := func(ctx context.Context, call task.Call) ([]engine.Tensor, error) {
		entry, err := r.entryOf(call)
		if err != nil {
			return nil, err
		}
		made := worker.Call{Variant: variant, Entry: entry, Inputs: call.Inputs}
		result, err := w.Run(ctx, made)
		if err != nil {
			workerErr = err
			return nil, err
		}
		ran = result.Placement
		return r.inBestOrder(result.Outputs, made), nil
	}
	t, err := r.fitTask(ctx, fit, variant, run)
	if err == nil {
		err = examples.Check(r.Manifest, name, func(request task.Request) (task.Answer, error) { return task.Do(ctx, t, request, run) })
	}
	if err == nil {
		return nil
	}
	// The task fitted and answered on the operator's CPU, so if it cannot here, the outputs differ.
	if workerErr == nil && ctx.Err() == nil && !errors.Is(err, selftest.ErrWrong) {
		err = fmt.Errorf("%w: %w", selftest.ErrWrong, err)
	}
	err = fmt.Errorf("variant %s on %s (%s) in %s: %w", name, ran.Backend, ran.Device, ran.Precision, err)
	if errors.Is(err, selftest.ErrWrong) {
		return worker.WrongAnswer{Ran: ran, Cause: err}
	}
	return err
}
