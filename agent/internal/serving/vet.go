package serving

import (
	"context"
	"fmt"
	"path/filepath"

	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/task/selftest"
)

// SelfTests returns the signed self-test of a model, by its slash path in the release, or nil if it has none.
type SelfTests func(file string) []byte

// vetted makes every new worker pass the release's self-tests before it gets a request.
// A GPU that computes wrongly then counts as one that cannot load the model, and auto takes the CPU.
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
	if err != nil {
		return fmt.Errorf("%s on %s (%s): %w", file, ran.Backend, ran.Device, err)
	}
	return nil
}
