package serving

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/protocol/answers"
	releases "edged/release"
	"edged/release/manifest"
	"edged/task/catalog"
	"edged/telemetry"
)

// Requests to one model that may hold a framed image, which can be thousands of times the
// size of its file, or be preparing a prompt, whose template, tokenizer and schema take memory.
const maxFramed, maxPrompts = 4, 2

// record is what lasts of a release while its ladder is shortened and reloaded.
// It numbers variants in the whole ladder.
type record struct {
	id     string
	source Source
	ladder *manifest.Manifest
	seal   *worker.Seal
	rungs  []rung
	memory []engine.Footprint

	keepsBackend bool // as in worker.Host
	traffic      traffic
	crashes      atomic.Uint64 // the restarts that are evidence against it

	scheduler                    *schedule.Scheduler
	requests, failures, restarts atomic.Uint64
	latency                      telemetry.Latency
	choice                       atomic.Pointer[governor.Choice]
	punctuality                  punctuality
	fluency                      fluency
	resizing                     atomic.Bool

	answers answers.Recorder
	tempo   tempo
	tap     atomic.Pointer[tap] // nil but during shadow runs

	mu     sync.Mutex
	recent governor.Load // the counts since the governor last asked
}

type rung struct {
	requests atomic.Uint64
	latency  telemetry.Latency

	answered int // under record.mu, like recent
	took     time.Duration
}

func newRecord(source Source, backend string, device *schedule.Device) (*record, error) {
	m, err := releases.Load(source.Dir, source.Without)
	if err != nil {
		return nil, err
	}
	if source.Name != "" && source.Name != m.Name {
		return nil, fmt.Errorf("the release for %s holds a model named %s", source.Name, m.Name)
	}
	r := &record{id: rand.Text(), source: source, ladder: m, rungs: make([]rung, len(m.Variants))}
	r.choice.Store(&governor.Choice{})
	config := schedule.Config{Variants: len(m.Variants), Budget: m.LatencyBudget, Preparing: maxFramed}
	if catalog.Of(m).Takes == catalog.Conversations {
		config.Preparing = maxPrompts
	}
	r.scheduler = schedule.New(device, config)
	for _, v := range m.Variants {
		footprint, err := memoryOf(source.Dir, v, m.Chat, backend)
		if err != nil {
			return nil, err
		}
		r.memory = append(r.memory, footprint)
	}
	r.seal, err = sealOf(source.Dir, m)
	return r, err
}

func sealOf(dir string, m *manifest.Manifest) (*worker.Seal, error) {
	var models, others []string
	for _, file := range m.Files() {
		isModel := slices.ContainsFunc(m.Variants, func(v manifest.Variant) bool { return slices.Contains(v.Files(), file) })
		if isModel {
			models = append(models, filepath.Join(dir, file))
		} else {
			others = append(others, filepath.Join(dir, file))
		}
	}
	return worker.NewSeal(models, others)
}

// outline reads what one of the ladder's files says of its outputs.
func (r *record) outline(variant, entry int) func() (engine.Outline, error) {
	file := filepath.Join(r.source.Dir, r.ladder.Variants[variant].Entries[entry].File)
	return func() (engine.Outline, error) { return engine.ReadOutline(file) }
}

// index is -1 for a variant that the ladder lacks.
func (r *record) index(variant string) int {
	return slices.IndexFunc(r.ladder.Variants, func(v manifest.Variant) bool { return v.Name == variant })
}

func (r *record) variantNames() (names []string) {
	for _, v := range r.ladder.Variants {
		names = append(names, v.Name)
	}
	return names
}
