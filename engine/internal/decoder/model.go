// Package decoder turns a GGUF file into graphs, one for each shape of work, and runs sequences of tokens through them.
package decoder

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"edged/engine/internal/format/gguf"
	"edged/engine/internal/ops"
	"edged/engine/internal/plan"
)

const (
	defaultContext = 4096
	maxSlots       = 256
	// These bound the shapes that stay compiled. They share weights and caches, but each has working memory for its rows.
	maxPlans, maxPlannedRows = 24, 3 * wideSlice
)

// Config says how a model runs.
type Config struct {
	Context, Slots int // zero for the defaults
	Int8Cache      bool
	Accelerator    plan.Accelerator // nil for the CPU
	// Wide says that the accelerator multiplies many rows about as fast as a few.
	Wide bool
}

// Model is a loaded model and the sequences that it has been fed. It is for one goroutine at a time.
type Model struct {
	*weights
	config  Config
	caches  []*ops.Cache
	lengths []int
	plans   []*compiled // the first stays, and holds what they share; the rest are in order of use

	ahead       lookahead
	work        pass
	predictions []Prediction
	logits      []float32
}

type compiled struct {
	shape
	plan.Runner
}

// Check reports what Open would find wrong with a file.
func Check(path string) error {
	file, err := gguf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = read(file)
	return err
}

// Open maps a model, and compiles it for one token at a time.
func Open(path string, config Config) (*Model, error) {
	file, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	return Load(file, config)
}

// Load takes the file over, whether or not it succeeds.
func Load(file *gguf.File, config Config) (*Model, error) {
	m, err := configure(file, config)
	if err != nil {
		file.Close()
		return nil, err
	}
	if err = m.reserve(); err == nil {
		_, err = m.planFor(m.shapeOf(1, 1, 0))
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
	c.Context, c.Slots = cmp.Or(c.Context, min(w.trainedContext, defaultContext)), cmp.Or(c.Slots, 1)
	if c.Context < 1 || c.Context > maxSize || c.Slots < 1 || c.Slots > maxSlots {
		return nil, fmt.Errorf("a context of %d in %d slots is out of range: use 1 to %d tokens and 1 to %d slots", c.Context, c.Slots, maxSize, maxSlots)
	}
	return &Model{weights: w, config: c, caches: w.caches(c.Slots, c.Context, c.Int8Cache), lengths: make([]int, c.Slots),
		ahead: lookahead{done: make(chan error, 1)}}, nil
}

// reserve maps the caches, which take no memory until the CPU writes to them.
func (m *Model) reserve() (err error) {
	for _, cache := range m.caches {
		if cache.Host, err = unix.Mmap(-1, 0, cache.Bytes(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
			return fmt.Errorf("reserve %d MiB for the KV cache: %w; use a shorter context or fewer slots", m.CacheBytes()>>20, err)
		}
	}
	return nil
}

func (m *Model) planFor(s shape) (*compiled, error) {
	if at := slices.IndexFunc(m.plans, func(p *compiled) bool { return p.shape == s }); at >= 0 {
		p := m.plans[at]
		if at > 0 {
			m.plans = append(slices.Delete(m.plans, at, at+1), p)
		}
		return p, nil
	}
	for len(m.plans) == maxPlans || m.plannedRows()+s.weight() > maxPlannedRows {
		m.plans[1].Close()
		m.plans = slices.Delete(m.plans, 1, 2)
	}
	g, p := m.build(s, m.caches), &compiled{s, plan.Runner{Accelerator: m.config.Accelerator}}
	// Embedding, the first node, is left to the CPU. A layer must not be for only some shapes, or its cache would be in two places.
	for i := 1; p.Accelerator != nil && i < len(g.Nodes); i++ {
		if reason := p.Accelerator.Refuses(g.Nodes[i]); reason != "" {
			return nil, fmt.Errorf("the GPU cannot run %v: %s; use the cpu back end", g.Nodes[i], reason)
		}
	}
	err := p.Add(g, nil)
	for ; errors.Is(err, plan.ErrOverBudget) && len(m.plans) > 1; err = p.Add(g, nil) {
		m.plans[1].Close()
		m.plans = slices.Delete(m.plans, 1, 2)
	}
	if err != nil {
		return nil, fmt.Errorf("with a KV cache of %d MiB, which a shorter context or fewer slots would shrink: %w", m.CacheBytes()>>20, err)
	}
	m.plans = append(m.plans, p)
	return p, nil
}

// weight counts a row of logits, and its copy, as the working memory of several tokens.
func (s shape) weight() int { return s.rows + 16*s.results }

func (m *Model) plannedRows() (rows int) {
	for _, p := range m.plans {
		rows += p.weight()
	}
	return rows
}

// Context returns how many tokens a slot holds.
func (m *Model) Context() int { return m.config.Context }

// Slots returns how many sequences the model holds.
func (m *Model) Slots() int { return m.config.Slots }

// Vocabulary returns how many logits a token has.
func (m *Model) Vocabulary() int { return m.vocabulary }

// Length returns how many tokens a slot has been fed.
func (m *Model) Length(slot int) int { return m.lengths[slot] }

// Truncate forgets a slot's tokens from length on.
func (m *Model) Truncate(slot, length int) { m.lengths[slot] = min(m.lengths[slot], max(length, 0)) }

// CacheBytes returns the size of the KV cache.
func (m *Model) CacheBytes() int { return len(m.caches) * m.caches[0].Bytes() }

// Programs lists the accelerator's for the shape that was compiled or used last, or with first set, for one token.
func (m *Model) Programs(first bool) []plan.Program {
	m.ahead.settle()
	if first {
		return m.plans[0].Programs()
	}
	return m.plans[len(m.plans)-1].Programs()
}

// Memory returns the bytes that weights, caches and plans take on the host and on the accelerator.
func (m *Model) Memory() (host, accelerator int) {
	if m.plans == nil {
		return 0, 0
	}
	m.ahead.settle()
	onHost, onAccelerator := map[any]int{}, map[any]int{}
	for _, p := range m.plans {
		p.Count(onHost, onAccelerator)
	}
	if m.config.Accelerator == nil {
		host = m.CacheBytes()
		for _, t := range m.file.Tensors {
			host += len(t.Data)
		}
	}
	for _, size := range onHost {
		host += size
	}
	for _, size := range onAccelerator {
		accelerator += size
	}
	return host, accelerator
}

// Close frees everything.
func (m *Model) Close() {
	m.ahead.settle()
	for _, p := range m.plans {
		p.Close()
	}
	for _, cache := range m.caches {
		if cache.Host != nil {
			_ = unix.Munmap(cache.Host) // it fails only for what is not mapped
		}
		cache.Host = nil
	}
	m.plans = nil
	m.file.Close()
}
