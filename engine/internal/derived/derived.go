// Package derived spares a model whose sizes vary from working on its weights again for each new size.
//
// Planning transposes, scales and dequantises weights, only for a back end to find by their digest that it holds the
// result already. A Store knows each such result by how it is made, and remembers its digest. In place of the content
// it gives a placeholder: an address of the right size with no memory behind it, which is filled only if it must be read.
// So the weights are neither computed again nor held a third time.
package derived

import (
	"hash/maphash"
	"maps"
	"runtime"
	"unsafe"
	"weak"

	"golang.org/x/sys/unix"

	"edged/engine/internal/admit"
	"edged/engine/internal/tensor"
)

const (
	// leastBytes is the size below which content is quicker to compute and hash than to look after.
	leastBytes = 4 << 10
	// idleRounds is how many rounds an entry outlives its last use.
	idleRounds = 16
)

var seed = maphash.MakeSeed()

// Store serves the plans of one model, one at a time. A nil Store knows nothing, and all its content is real.
// It holds no content between plans.
type Store struct {
	byRecipe  map[uint64]*entry
	byAddress map[uintptr]*entry
	round     int
	originals uint64
	claim     *admit.Claim
	// computable lists the entries that the current plan has said how to compute.
	computable []*entry
}

// entry is one of the model's weights, or something made from them.
type entry struct {
	identity uint64
	size     int
	used     int // the latest round
	// real is the content on Go's heap, while something else holds it.
	real        weak.Pointer[byte]
	placeholder []byte
	filled      bool
	// computed says that the content has been worked out before, so that what a plan wants of it is likely to be known.
	computed bool
	sources  [][]byte
	compute  func(to []byte)
	facts    map[any]any
}

// New returns an empty Store.
func New() *Store { return &Store{byRecipe: map[uint64]*entry{}, byAddress: map[uintptr]*entry{}} }

// Begin starts a plan, whose claim admits the content that has to be computed. Its placeholders are valid until End.
func (s *Store) Begin(claim *admit.Claim) {
	if s != nil {
		s.claim = claim
	}
}

// End lets go of what the plan's placeholders would have been computed from.
func (s *Store) End() {
	if s == nil {
		return
	}
	for _, e := range s.computable {
		e.sources = nil
		e.compute = nil
	}
	s.computable = nil
}

// NextRound follows a request that needed a plan, and forgets what the latest such requests have not used.
func (s *Store) NextRound() {
	s.round++
	maps.DeleteFunc(s.byRecipe, func(_ uint64, e *entry) bool { return s.round-e.used > idleRounds })
	maps.DeleteFunc(s.byAddress, func(address uintptr, e *entry) bool {
		isCurrent := address == addressOf(e.placeholder) || address == uintptr(unsafe.Pointer(e.real.Value()))
		return !isCurrent || s.round-e.used > idleRounds
	})
}

func addressOf(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

func (s *Store) find(data []byte) *entry {
	if s == nil || len(data) < leastBytes {
		return nil
	}
	e := s.byAddress[addressOf(data)]
	// The heap may have put something else where an entry's content was.
	if e == nil || e.size != len(data) || !e.isPlaceholder(data) && e.real.Value() != &data[0] {
		return nil
	}
	e.used = s.round
	return e
}

func (e *entry) isPlaceholder(data []byte) bool { return addressOf(e.placeholder) == addressOf(data) }

func (s *Store) setReal(e *entry, data []byte) {
	e.real = weak.Make(&data[0])
	s.byAddress[addressOf(data)] = e
}

// Adopt makes a weight known by its address. It must lie on Go's heap, and never change.
func (s *Store) Adopt(data []byte) {
	if s == nil || len(data) < leastBytes || s.find(data) != nil {
		return
	}
	if hollow, _ := tensor.IsHollow(data); !hollow {
		s.originals++
		s.setReal(&entry{identity: s.originals, size: len(data), used: s.round}, data)
	}
}

// Knows reports whether data is one of the weights, or was derived from them.
func (s *Store) Knows(data []byte) bool { return s.find(data) != nil }

// IsPlaceholder reports whether data must not be read as it is.
func (s *Store) IsPlaceholder(data []byte) bool {
	e := s.find(data)
	return e != nil && e.isPlaceholder(data)
}

// Derive returns what compute makes of the sources, or a placeholder for it. recipe must say all else that the result depends on.
func (s *Store) Derive(size int, recipe string, compute func(to []byte), sources ...[]byte) ([]byte, error) {
	e := s.entryFor(size, recipe, sources)
	if e == nil {
		data := tensor.Alloc(size)
		s.Reading(func() { compute(data) }, sources...)
		return data, nil
	}
	if !e.computed { // it soon will be, with what it is made from
		if err := s.claim.Borrow(2 * size); err != nil {
			return nil, err
		}
	}
	e.used = s.round
	e.sources = sources
	e.compute = compute
	s.computable = append(s.computable, e)
	s.byAddress[addressOf(e.placeholder)] = e
	return e.placeholder, nil
}

// entryFor returns nil if the result is not worth one.
func (s *Store) entryFor(size int, recipe string, sources [][]byte) *entry {
	if s == nil || size < leastBytes {
		return nil
	}
	identity, ofWeights := maphash.String(seed, recipe), false
	for _, data := range sources {
		var part uint64
		if source := s.find(data); source != nil {
			part = source.identity
			ofWeights = true
		} else {
			part = maphash.Bytes(seed, data)
		}
		identity = maphash.Comparable(seed, [3]uint64{identity, part, uint64(size)})
	}
	if e := s.byRecipe[identity]; e != nil || !ofWeights {
		return e
	}
	placeholder, err := unix.Mmap(-1, 0, size, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil
	}
	e := &entry{identity: identity, size: size, placeholder: placeholder}
	runtime.AddCleanup(e, func(mapping []byte) { _ = unix.Munmap(mapping) }, placeholder) // which fails only for what is not mapped
	s.byRecipe[identity] = e
	return e
}

// Reading calls read while the placeholders among data hold their content.
func (s *Store) Reading(read func(), data ...[]byte) {
	for _, d := range data {
		e := s.find(d)
		if e == nil || !e.isPlaceholder(d) || e.filled {
			continue
		}
		// Should this fail, filling it faults, as any stray read of a placeholder does. The planner recovers from that.
		_ = unix.Mprotect(e.placeholder, unix.PROT_READ|unix.PROT_WRITE)
		e.filled = true
		e.computed = true
		defer e.empty()
		s.Reading(func() { e.compute(e.placeholder) }, e.sources...)
	}
	read()
}

// empty ignores errors, which are only for an address that is not mapped.
func (e *entry) empty() {
	_ = unix.Madvise(e.placeholder, unix.MADV_DONTNEED)
	_ = unix.Mprotect(e.placeholder, unix.PROT_NONE)
	e.filled = false
}

// Real returns the content of a placeholder for the caller to keep, and any other data as it is.
func (s *Store) Real(data []byte) ([]byte, error) {
	e := s.find(data)
	if e == nil || !e.isPlaceholder(data) {
		return data, nil
	}
	if first := e.real.Value(); first != nil {
		content := unsafe.Slice(first, e.size)
		s.byAddress[addressOf(content)] = e
		return content, nil
	}
	if err := s.claim.Take(e.size); err != nil {
		return nil, err
	}
	content := tensor.Alloc(e.size)
	s.Reading(func() { e.compute(content) }, e.sources...)
	e.computed = true
	content = tensor.Share(content)
	if other := s.find(content); other != nil { // equal content that is known already keeps its identity
		e.real = other.real
		return content, nil
	}
	s.setReal(e, content)
	return content, nil
}

// Fact returns what measure finds in the content of data, and remembers it under a name that says all else that it depends on.
// It must be small, and never be changed.
func Fact[T any](s *Store, data []byte, name any, measure func() T) T {
	e := s.find(data)
	if e == nil {
		return measure()
	}
	if e.facts == nil {
		e.facts = map[any]any{}
	}
	if _, known := e.facts[name]; !known {
		s.Reading(func() { e.facts[name] = measure() }, data)
	}
	return e.facts[name].(T)
}

// Digest identifies content, within this process.
func (s *Store) Digest(data []byte) uint64 {
	return Fact(s, data, "digest", func() uint64 { return maphash.Bytes(seed, data) })
}
