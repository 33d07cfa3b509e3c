package serving

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/protocol/problem"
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
	chats              []chatVariant      // likewise
	space              *space.Fingerprint // nil unless the task is embed
	leases             sync.WaitGroup
}

// open loads a ladder without its first variants.
func (r *Registry) open(ctx context.Context, of *record, skipped int) (*release, error) {
	m := *of.ladder
	m.Variants = m.Variants[skipped:]
	spec := worker.Spec{Dir: of.source.Dir, Variants: m.Variants, Backend: r.backend, Chat: m.Chat}
	if r.Engine != nil {
		spec.Precision, spec.GPUBudget = r.Engine()
	}
	log := r.log.With("model", m.Name, "version", m.Version)
	before := r.release(m.Name)
	admitted := &admission{registry: r, onCPU: of.bytesFrom(skipped)}
	workers, err := worker.Supervise(ctx, admitted.start, spec, worker.Host{
		Log: log, Scheduler: of.scheduler, Seal: of.seal, SelfTest: of.selfTest,
		HasRoom:    admitted.hasRoom,
		Preceded:   before != nil && before.workers.State().Ready,
		Timing:     r.timing,
		Quiet:      func(ctx context.Context, inBackground bool) func() { return r.quiet(ctx, of.scheduler, inBackground) },
		GPUMissing: func(cause error) { r.Problems.Set(problem.GPUMissing, "", cause) },
		UsualSize:  of.traffic.usualSize, KeepBackend: of.keepsBackend,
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
	admitted.supervisor.Store(workers)
	next := &release{record: of, Manifest: &m, skipped: skipped, workers: workers}
	next.nameAlike(workers.State().Variants)
	err = next.checkLadder(log)
	if err == nil && m.Chat != nil {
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
	for i, variant := range next.variants {
		v := variant.Placement()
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

// nameAlike keeps the variants, with task.NameAlike applied to each entry.
func (r *release) nameAlike(variants []worker.Variant) {
	best := slices.Clone(variants[0].Entries)
	for entry := range best {
		best[entry].Outputs = r.namedAsInLadder(entry, best[entry].Outputs)
	}
	for _, v := range variants {
		entries := slices.Clone(v.Entries)
		for i := range entries {
			entries[i].Inputs = task.NameAlike(entries[i].Inputs, best[i].Inputs)
			entries[i].Outputs = task.NameAlike(entries[i].Outputs, best[i].Outputs)
		}
		r.variants = append(r.variants, worker.Variant{Entries: entries})
	}
}

// namedAsInLadder keeps a lone output's name from changing when memory is too short to load the best variant.
func (r *release) namedAsInLadder(entry int, outputs []engine.Port) []engine.Port {
	if r.skipped == 0 || len(outputs) != 1 {
		return outputs
	}
	best, err := r.outline(0, entry)()
	if err != nil || len(best.Outputs) != 1 { // that variant is refused if it ever loads
		return outputs
	}
	return task.NameAlike(outputs, []engine.Port{{Name: best.Outputs[0]}})
}

// checkLadder makes sure that a caller need not know which variant will answer.
func (r *release) checkLadder(log *slog.Logger) error {
	for variant := range r.variants {
		for entry := range r.variants[variant].Entries {
			err := r.checkEntry(variant, entry, log)
			if err != nil && r.entries() != nil {
				return fmt.Errorf("entry %s: %w", r.entries()[entry], err)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *release) checkEntry(variant, entry int, log *slog.Logger) error {
	own, best := r.variants[variant].Entries[entry], r.variants[0].Entries[entry]
	err := task.CheckNames(r.Manifest, variant, task.Signature{Inputs: own.Inputs, Outputs: own.Outputs}, task.Signature{Inputs: best.Inputs, Outputs: best.Outputs})
	if err != nil {
		return err
	}
	if err := task.CheckStates(r.states(entry), task.Signature{Inputs: own.Inputs, Outputs: own.Outputs}); err != nil {
		return fmt.Errorf("variant %s: %w", r.Variants[variant].Name, err)
	}
	if variant > 0 && !r.source.signed() && r.Chat == nil {
		names := task.ClassNames(r.outline(r.skipped+variant, entry))
		bestNames := task.ClassNames(r.outline(r.skipped, entry))
		if err := task.CheckClassNames(r.Manifest, variant, names, bestNames); err != nil {
			return err
		}
	}
	differs := func(p engine.Port) bool {
		other := own.Inputs[slices.Index(task.PortNames(own.Inputs), p.Name)]
		return other.Type != p.Type || !fits(other.Shape, p.Shape)
	}
	if r.Task == manifest.TaskTensor && slices.ContainsFunc(best.Inputs, differs) {
		log.Warn("a variant takes other tensors than the best one, so requests made for the best cannot step down to it",
			"variant", r.Variants[variant].Name)
	}
	return nil
}
