package cpu

import (
	"math/bits"
	"slices"

	"golang.org/x/sys/unix"

	"edged/engine/internal/admit"
	"edged/engine/internal/arena"
)

// A program shares a region that is at most so many times its own size, or so small, lest it keep a large one alive.
const (
	mostSlack   = 4
	smallRegion = 512 << 10
)

// Workspace lets programs share their working memory. Each may overwrite the others' inputs and outputs, so they must
// take turns, as the plans for a model's several shapes do. A new shape then touches no new pages.
type Workspace struct {
	regions []*region
}

type region struct {
	data    []byte
	mapping []byte // that holds the data, unless Go's heap does
	users   int
}

// take returns a region of at least that size, to be released. The workspace may be nil.
func (w *Workspace) take(size int, claim *admit.Claim) (*region, error) {
	if w == nil {
		return newRegion(size, claim)
	}
	w.regions = slices.DeleteFunc(w.regions, func(r *region) bool { return r.users == 0 })
	// The largest is taken, so that the others fall out of use.
	var best *region
	for _, r := range w.regions {
		suits := size <= len(r.data) && len(r.data) <= max(mostSlack*size, smallRegion)
		if suits && (best == nil || len(r.data) > len(best.data)) {
			best = r
		}
	}
	if best != nil {
		best.users++
		return best, nil
	}
	// Sizes that creep upwards would otherwise each need a region.
	roomy := arena.RoundUp(size, 1<<max(bits.Len(uint(size))-3, 0))
	if len(w.regions) > 0 && claim.Borrow(roomy) == nil {
		size = roomy
	}
	r, err := newRegion(size, claim)
	if err == nil {
		w.regions = append(w.regions, r)
	}
	return r, err
}

func newRegion(size int, claim *admit.Claim) (*region, error) {
	if err := claim.Take(size); err != nil {
		return nil, err
	}
	if claim == nil || size < admit.LeastMapped {
		return &region{data: allocate(size), users: 1}, nil
	}
	mapping, err := claim.Map(size + cacheLine)
	if err != nil {
		return nil, err
	}
	return &region{data: mapping[:size], mapping: mapping, users: 1}, nil
}

func (r *region) release() {
	r.users--
	if r.users > 0 {
		return
	}
	if r.mapping != nil {
		_ = unix.Munmap(r.mapping) // fails only for an address that was never mapped
	}
	*r = region{}
}

// Holds reports whether data lies in the workspace.
func (w *Workspace) Holds(data []byte) bool {
	for _, r := range w.regions {
		if uintptr(pointer(data))-uintptr(pointer(r.data)) < uintptr(len(r.data)) {
			return true
		}
	}
	return false
}
