package serving

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"edged/agent/internal/worker"
	"edged/engine"
	"edged/release/selftest"
)

// SelfTests returns the signed self-test of a model, by its slash path in the release, or nil if it has none.
type SelfTests func(file string) []byte

// vetted makes every new worker pass the release's self-tests before it gets a request.
// After a wrong answer, its Supervisor tries the other precision and back end.
func (s Source) vetted(start worker.Starter) worker.Starter {
	if s.SelfTests == nil {
		return start
	}
	return func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
		w, err := start(ctx, spec)
		if err != nil {
			return nil, err
		}
		for variant, path := range spec.Files {
			if err := s.vet(ctx, w, variant, path); err != nil {
				w.Close()
				return nil, err
			}
		}
		return w, nil
	}
}

func (s Source) vet(ctx context.Context, w worker.Worker, variant int, path string) error {
	file, err := filepath.Rel(s.Dir, path)
	if err != nil {
		return err
	}
	test := s.SelfTests(file)
	if test == nil {
		return nil
	}
	ran := w.Variants()[variant].Placement
	err = selftest.Check(test, func(inputs []engine.Tensor) ([]engine.Tensor, string, error) {
		result, err := w.Run(ctx, variant, inputs)
		if err == nil {
			ran = result.Placement
		}
		return result.Outputs, result.Precision, err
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
