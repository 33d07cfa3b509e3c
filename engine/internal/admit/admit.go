// Package admit checks the host memory that a plan is about to take against what the device can spare.
package admit

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

const (
	// unchecked is what a plan may take without a look at the device, which costs more than a small plan does.
	unchecked = 8 << 20
	// LeastMapped is the size from which memory is worth a mapping of its own.
	LeastMapped = 8 << 20
	// mapPiece is how much of a mapping is taken between two looks at the device.
	mapPiece = 32 << 20
)

// ErrTooLarge is matched by a Shortage, and by a back end's refusal of a size that it cannot address.
var ErrTooLarge = errors.New("too large")

// Shortage is the refusal of a Claim.
type Shortage struct{ Need, Spare int }

func (s Shortage) Error() string {
	return fmt.Sprintf("it needs at least %d MiB of memory, and the device can spare %d MiB", (s.Need-1)>>20+1, max(s.Spare, 0)>>20)
}

// Is lets errors.Is find ErrTooLarge.
func (Shortage) Is(target error) bool { return target == ErrTooLarge }

// Claim adds up the memory of one plan while it is made. A nil Claim admits everything.
type Claim struct {
	spare   func() int
	taken   int
	peak    int
	allowed int
	looked  bool
}

// NewClaim takes a function that says how many more bytes the process may take now. Without one it returns nil.
func NewClaim(spare func() int) *Claim {
	if spare == nil {
		return nil
	}
	return &Claim{spare: spare}
}

// Borrow admits memory that is needed only for a moment.
func (c *Claim) Borrow(bytes int) error {
	if c == nil {
		return nil
	}
	c.peak = max(c.peak, c.taken+bytes)
	if c.taken+bytes <= unchecked {
		return nil
	}
	if !c.looked {
		c.allowed = c.taken + c.spare()
		c.looked = true
	}
	if c.taken+bytes > c.allowed {
		return Shortage{Need: c.taken + bytes, Spare: c.allowed}
	}
	return nil
}

// Take admits memory that the plan keeps.
func (c *Claim) Take(bytes int) error {
	err := c.Borrow(bytes)
	if c != nil && err == nil {
		c.taken += bytes
	}
	return err
}

// Taken is what Take has admitted.
func (c *Claim) Taken() int {
	if c == nil {
		return 0
	}
	return c.taken
}

// Peak is the most that has been asked for at once.
func (c *Claim) Peak() int {
	if c == nil {
		return 0
	}
	return c.peak
}

// Map returns zeros, already admitted by Take, for unix.Munmap to free. Unlike Go's heap, a mapping can
// fail without ending the process, and is given back at once. Its pages are taken a piece at a time, so that
// of two processes that were promised the same memory, one steps back before the kernel kills either.
func (c *Claim) Map(size int) ([]byte, error) {
	mapping, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, Shortage{Need: c.taken, Spare: c.spare()}
	}
	for at := 0; at < size; at += unix.Getpagesize() {
		if at > 0 && at%mapPiece == 0 && c.spare() < min(mapPiece, size-at) {
			return nil, errors.Join(Shortage{Need: c.taken, Spare: c.taken - size + at}, unix.Munmap(mapping))
		}
		mapping[at] = 0
	}
	return mapping, nil
}
