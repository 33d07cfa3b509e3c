package devdir

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"edged/agent/internal/serving"
	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
)

func TestOnlyAFailureThatMayPassIsTriedAgain(t *testing.T) {
	root, log := t.TempDir(), slog.New(slog.DiscardHandler)
	good := testmodel.Release(t, root+"/good", "version = '1'", testmodel.Binary("Add", 1))
	broken := testmodel.Release(t, root+"/broken", "version = '1'", "not a model")
	short := true
	models := serving.NewRegistry(func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
		if short && spec.Dir == good {
			return nil, worker.Unavailable{Cause: worker.ErrNoMemory}
		}
		return worker.InProcess(ctx, spec)
	}, worker.CPU, log, func() {})
	defer models.Close()
	f := Open(t.Context(), root, models, log)
	defer f.watcher.Close()
	if _, planned := f.retries[broken]; planned || len(models.Problems.All()) != 2 {
		t.Fatalf("got %v and %v", f.retries, models.Problems.All())
	}
	short = false
	time.Sleep(time.Until(f.retries[good].at))
	if f.scan(t.Context()); len(models.Models()) != 1 || len(f.retries) > 0 {
		t.Errorf("got %v and %v", f.retries, models.Problems.All())
	}
}
