package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
)

const fullPrecision = "fp32"

// WrongAnswer is Host.SelfTest's error for a worker that failed a self-test. Its Cause matches selftest.ErrWrong.
type WrongAnswer struct {
	Ran   Placement
	Cause error
}

func (w WrongAnswer) Error() string { return w.Cause.Error() }

func (w WrongAnswer) Unwrap() error { return w.Cause }

// detours lists the other ways to run what answered wrongly, the fastest first.
func (s *Supervisor) detours(spec Spec, ran Placement) (others []Spec) {
	spec.Precision = fullPrecision
	other := spec
	other.Backend = Vulkan
	if ran.Backend == Vulkan {
		other.Backend = CPU
		if ran.Precision != fullPrecision {
			others = append(others, spec)
		}
	}
	// A release that is still loading for the first time may have another to fall back on.
	if s.spec.Backend == Auto || !s.KeepBackend || s.State().Variants != nil {
		others = append(others, other)
	}
	return others
}

func describeDetour(w Worker, wrong string) string {
	return fmt.Sprintf("on %s in fp32, where it passes its self-test, after %s", w.Variants()[0].Placement().Backend, wrong)
}

// detour looks for a precision and back end that pass the self-tests. If none does, the error still matches selftest.ErrWrong.
func (s *Supervisor) detour(ctx context.Context, spec Spec, wrong WrongAnswer) (Worker, error) {
	var failures error = wrong
	for _, other := range s.detours(spec, wrong.Ran) {
		w, err := s.startToServe(ctx, other)
		if ctx.Err() != nil && err != nil {
			return nil, ctx.Err()
		}
		if errors.Is(err, errStopped) { // which says nothing of its answers
			return nil, err
		}
		if err != nil {
			failures = fmt.Errorf("%w; and in fp32 with the back end %s: %s", failures, other.Backend, err.Error())
			continue
		}
		s.wrong = wrong.Error()
		if s.spec.Backend == Auto && other.Backend == CPU {
			s.leaveGPU(failures)
			return w, nil
		}
		s.gpu.problem = ""
		s.gpu.retry = nil
		s.detoured = describeDetour(w, s.wrong)
		s.notify(slog.LevelWarn, "detour", s.detoured)
		return w, nil
	}
	return nil, failures
}
