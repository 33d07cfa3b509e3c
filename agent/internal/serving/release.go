package serving

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"edged/agent/internal/worker"
	"edged/engine"
	"edged/release/manifest"
	"edged/release/space"
	"edged/task"
)

// release is a worker that holds a ladder, or as much of its lighter end as fitted in memory.
// Within a release, variants are numbered from the best that it loaded.
type release struct {
	*record
	*manifest.Manifest     // with only those variants
	skipped            int // the better ones
	workers            *worker.Supervisor
	variants           []worker.Variant
	tasks              []task.Task        // one for each variant, or none
	speakers           []speaker          // likewise
	space              *space.Fingerprint // nil unless the task is embed
	leases             sync.WaitGroup
}

// open loads a ladder without its first variants.
func (r *Registry) open(ctx context.Context, of *record, skipped int) (*release, error) {
	m := *of.ladder
	m.Variants = m.Variants[skipped:]
	spec := worker.Spec{Files: of.files[skipped:], Backend: r.backend, Chat: m.Chat}
	if r.Engine != nil {
		spec.Precision, spec.GPUBudget = r.Engine()
	}
	log := r.log.With("model", m.Name, "version", m.Version)
	workers, err := worker.Supervise(ctx, of.source.vetted(r.start), spec, worker.Host{
		Log: log, Pacer: &r.pacer, Seal: of.seal,
		HasRoom:   func() bool { return of.bytesFrom(skipped) <= r.room() },
		UsualSize: of.traffic.usualSize, KeepBackend: of.keepsBackend,
		Crashed: func() {
			of.crashes.Add(1)
			r.changed()
		},
		Notify: func(state, message string) {
			if state == "lost" {
				of.restarts.Add(1)
			}
			r.publish(of, "worker", state, message)
			r.changed()
		},
	})
	if err != nil {
		return nil, err
	}
	next := &release{record: of, Manifest: &m, skipped: skipped, workers: workers, variants: nameAlike(workers.State().Variants)}
	if err = next.checkLadder(log); err == nil && m.Chat != nil {
		err = r.prepareChat(next)
	} else if err == nil {
		err = next.prepareTasks(ctx, of.source.Dir, log)
	}
	if err == nil && m.Embed != nil {
		err = next.measureSpace(ctx)
	}
	if err != nil {
		workers.Close()
		return nil, err
	}
	for i, v := range next.variants {
		if v.Choice != "" {
			log.Info("chose a back end", "variant", m.Variants[i].Name, "backend", v.Backend, "because", v.Choice)
		}
		if v.Overflow != "" {
			log.Warn("a variant is larger than the GPU budget, and so slower", "variant", m.Variants[i].Name, "placement", v.Overflow)
		}
	}
	return next, nil
}

// first is the best variant in memory, numbered in the whole ladder.
func (r *release) first() int { return r.skipped + r.workers.State().First }

// nameAlike applies task.NameAlike to every variant.
func nameAlike(variants []worker.Variant) []worker.Variant {
	variants = slices.Clone(variants)
	for i, v := range variants {
		variants[i].Inputs, variants[i].Outputs = task.NameAlike(v.Inputs, variants[0].Inputs), task.NameAlike(v.Outputs, variants[0].Outputs)
	}
	return variants
}

// checkLadder makes sure that a caller need not know which variant will answer.
func (r *release) checkLadder(log *slog.Logger) error {
	best := r.variants[0]
	for i, v := range r.variants {
		err := task.CheckNames(r.Manifest, i, task.Signature{Inputs: v.Inputs, Outputs: v.Outputs}, task.Signature{Inputs: best.Inputs, Outputs: best.Outputs})
		if err != nil {
			return err
		}
		if i > 0 && !r.source.signed() && r.Chat == nil {
			if err := task.CheckClassNames(r.Manifest, i, task.ClassNames(r.outline(i)), task.ClassNames(r.outline(0))); err != nil {
				return err
			}
		}
		if r.Task == manifest.TaskTensor && slices.ContainsFunc(best.Inputs, func(p engine.Port) bool {
			other := v.Inputs[slices.Index(task.PortNames(v.Inputs), p.Name)]
			return other.Type != p.Type || !fits(other.Shape, p.Shape)
		}) {
			log.Warn("a variant takes other tensors than the best one, so requests made for the best cannot step down to it",
				"variant", r.Variants[i].Name)
		}
	}
	return nil
}
