package serving

import (
	"context"
	"errors"
	"fmt"
	"time"

	"edged/agent/internal/worker"
	"edged/engine"
	"edged/release/selftest"
	"edged/task/chat"
)

// SelfTests returns the signed self-test of a model, by its slash path in the release, or nil if it has none.
type SelfTests func(file string) []byte

// check tests each model on its generated inputs. A nil SelfTests has none.
func (tests SelfTests) check(ctx context.Context, spec worker.Spec, w worker.Worker) error {
	if tests == nil {
		return nil
	}
	for variant, v := range spec.Variants {
		for entry, file := range v.Files() {
			err := tests.checkModel(ctx, w, worker.Call{Variant: variant, Entry: entry}, file)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkModel tests the model that call names.
func (tests SelfTests) checkModel(ctx context.Context, w worker.Worker, call worker.Call, file string) error {
	test := tests(file)
	if test == nil {
		return nil
	}
	ran := w.Variants()[call.Variant].Entries[call.Entry].Placement
	run := func() (worker.Result, error) {
		result, err := w.Run(ctx, call)
		if err == nil {
			ran = result.Placement
		}
		return result, err
	}
	err := selftest.Check(test, selftest.Model{
		Run: func(inputs []engine.Tensor) ([]engine.Tensor, string, error) {
			call.Inputs = inputs
			result, err := run()
			return result.Outputs, result.Precision, err
		},
		Advance: func(slice time.Duration, steps []chat.Step) ([]chat.Outcome, error) {
			call.Slice = slice
			call.Steps = steps
			result, err := run()
			return result.Outcomes, err
		},
	})
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s on %s (%s): %w", file, ran.Backend, ran.Device, err)
	if errors.Is(err, selftest.ErrWrong) {
		return worker.WrongAnswer{Ran: ran, Cause: err}
	}
	return err
}

// misanswer is a self-test that a model's installed release failed on every back end.
type misanswer struct{ digest, cause string }

// noteSelfTest keeps the failure of a release that was to serve, though an earlier one may take over.
// That of an update offered beside the one that serves says nothing about this device.
func (r *Registry) noteSelfTest(source Source, outcome error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known, failed := r.misanswers[source.Name]
	switch {
	case errors.Is(outcome, selftest.ErrWrong) && !failed && r.releases[source.Name] == nil:
		r.misanswers[source.Name] = misanswer{source.Digest, outcome.Error()}
	case outcome == nil && known.digest == source.Digest:
		delete(r.misanswers, source.Name)
	}
}

// FailedSelfTest describes a self-test that the model's installed release has failed since edged started, or
// is empty. everywhere says that no back end or precision passed it.
func (r *Registry) FailedSelfTest(name string) (failure string, everywhere bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known, failed := r.misanswers[name]; failed {
		return known.cause, true
	}
	if release := r.releases[name]; release != nil {
		return release.workers.State().Wrong, false
	}
	return "", false
}
