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
	"edged/agent/internal/worker"
	"edged/engine"
	releases "edged/release"
	"edged/release/manifest"
	"edged/telemetry"
)

// record is what lasts of a release while its ladder is shortened and reloaded.
// It numbers variants in the whole ladder.
type record struct {
	id     string
	source Source
	ladder *manifest.Manifest
	files  []string
	seal   *worker.Seal
	rungs  []rung
	memory []engine.Footprint

	keepsBackend bool // as in worker.Host
	traffic      traffic
	crashes      atomic.Uint64 // the restarts that are evidence against it

	places                       chan struct{}
	requests, failures, restarts atomic.Uint64
	latency                      telemetry.Latency
	choice                       atomic.Pointer[governor.Choice]
	punctuality                  punctuality
	fluency                      fluency
	resizing                     atomic.Bool

	mu           sync.Mutex
	recent       governor.Load // the counts since the governor last asked
	backlog      time.Duration // of running that the requests in progress are expected to need
	refusedSince time.Time     // when deadlines began to be refused, with no run since
}

type rung struct {
	requests atomic.Uint64
	latency  telemetry.Latency

	answered int // under record.mu, like recent
	took     time.Duration
}

func newRecord(source Source, backend string) (*record, error) {
	m, err := releases.Load(source.Dir, source.Without)
	if err != nil {
		return nil, err
	}
	if source.Name != "" && source.Name != m.Name {
		return nil, fmt.Errorf("the release for %s holds a model named %s", source.Name, m.Name)
	}
	r := &record{id: rand.Text(), source: source, ladder: m, rungs: make([]rung, len(m.Variants)), places: make(chan struct{}, maxPending)}
	r.choice.Store(&governor.Choice{})
	r.memory = make([]engine.Footprint, len(m.Variants))
	for i, v := range m.Variants {
		r.files = append(r.files, filepath.Join(source.Dir, v.File()))
		if r.memory[i], err = memoryOf(r.files[i], m.Chat, backend); err != nil {
			return nil, err
		}
	}
	var others []string
	for _, file := range m.Files() {
		if path := filepath.Join(source.Dir, file); !slices.Contains(r.files, path) {
			others = append(others, path)
		}
	}
	r.seal, err = worker.NewSeal(r.files, others)
	return r, err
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
