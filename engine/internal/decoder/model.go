// Package decoder turns a GGUF file into graphs, one for each shape of work, and runs sequences of tokens through them.
package decoder

import (
	"cmp"
	"fmt"
	"slices"

	"edged/engine/internal/format/gguf"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

const (
	defaultContext = 4096
	maxSlots       = 256
)

// Config says how a model runs.
type Config struct {
	Context, Slots int // zero for the defaults
	Int8Cache      bool
	Accelerator    plan.Accelerator // nil for the CPU
	// Wide says that the accelerator multiplies many rows about as fast as a few.
	Wide bool
	// Edit, if set, changes each graph before the passes see it. Tests use it to make graphs that no family does.
	Edit func(*graph.Graph)
}

// Model is a loaded model and the sequences that it has been fed. It is for one goroutine at a time.
type Model struct {
	*weights
	config  Config
	caches  []value
	lengths []int
	runner  plan.Runner
	closed  bool

	ahead       lookahead
	work        pass
	predictions []Prediction
	logits      []float32
}

// form is a shape of work, as the plan.Runner knows it.
type form struct {
	model *Model
	shape shape
}

// Graph implements plan.Form.
func (f form) Graph() *graph.Graph {
	g := f.model.build(f.shape, f.model.caches)
	if edit := f.model.config.Edit; edit != nil {
		edit(g)
	}
	return g
}

// Check reports what Load would find wrong with a file.
func Check(file *gguf.File) error {
	_, err := read(file)
	return err
}

// Load compiles a model for one token at a time. It takes the file over, whether or not it succeeds.
func Load(file *gguf.File, config Config) (*Model, error) {
	m, err := configure(file, config)
	if err != nil {
		file.Close()
		return nil, err
	}
	err = m.reserve()
	if err == nil {
		first := m.shapeOf(1, 1, 0)
		err = m.prepare(form{m, first}, ops.Operands(m.inputs(first)))
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func configure(file *gguf.File, c Config) (*Model, error) {
	w, err := read(file)
	if err != nil {
		return nil, err
	}
	c.Context = cmp.Or(c.Context, min(w.trainedContext, defaultContext))
	c.Slots = cmp.Or(c.Slots, 1)
	if c.Context < 1 || c.Context > maxSize || c.Slots < 1 || c.Slots > maxSlots {
		return nil, fmt.Errorf("a context of %d in %d slots is out of range: use 1 to %d tokens and 1 to %d slots", c.Context, c.Slots, maxSize, maxSlots)
	}
	return &Model{
		weights: w,
		config:  c,
		caches:  w.newCaches(c.Slots, c.Context, c.Int8Cache),
		lengths: make([]int, c.Slots),
		runner:  plan.Runner{Accelerator: c.Accelerator},
		ahead:   lookahead{done: make(chan error, 1)},
	}, nil
}

func (m *Model) reserve() error {
	for _, cache := range m.caches {
		if err := cache.State.Reserve(); err != nil {
			return fmt.Errorf("reserve %d MiB for the KV cache: %w; use a shorter context or fewer slots", m.CacheBytes()>>20, err)
		}
	}
	return nil
}

func (m *Model) prepare(f plan.Form, inputs []tensor.Tensor) error {
	if err := m.runner.Prepare(f, inputs); err != nil {
		return fmt.Errorf("with a KV cache of %d MiB, which a shorter context or fewer slots would shrink: %w", m.CacheBytes()>>20, err)
	}
	return nil
}

// Context returns how many tokens a slot holds.
func (m *Model) Context() int { return m.config.Context }

// Slots returns how many sequences the model holds.
func (m *Model) Slots() int { return m.config.Slots }

// Vocabulary returns how many logits a token has.
func (m *Model) Vocabulary() int { return m.vocabulary }

// Width returns how many numbers an embedding has.
func (m *Model) Width() int { return m.width }

// Length returns how many rows a slot has been fed.
func (m *Model) Length(slot int) int { return m.lengths[slot] }

// Truncate forgets a slot's rows from length on. If the model's state cannot go back so, it forgets them all.
func (m *Model) Truncate(slot, length int) {
	if length >= m.lengths[slot] {
		return
	}
	if length < 0 || !m.canTruncate() {
		length = 0
	}
	m.lengths[slot] = length
}

func (m *Model) canTruncate() bool {
	return !slices.ContainsFunc(m.caches, func(cache value) bool { return !cache.State.CanTruncate })
}

// CacheBytes returns the size of the KV cache.
func (m *Model) CacheBytes() int { return len(m.caches) * m.caches[0].State.Bytes }

// Programs lists the accelerator's for the shape that was compiled or used last.
func (m *Model) Programs() []plan.Program {
	m.ahead.settle()
	return m.runner.Programs()
}

// Memory returns the bytes that weights, caches and plans take on the host and on the accelerator.
func (m *Model) Memory() (host, accelerator int) {
	m.ahead.settle()
	return m.runner.Memory()
}

// Close frees everything.
func (m *Model) Close() {
	m.ahead.settle()
	m.runner.Close()
	for _, cache := range m.caches {
		cache.State.Release()
	}
	m.closed = true
	m.file.Close()
}
