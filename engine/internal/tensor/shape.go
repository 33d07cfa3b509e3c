package tensor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxRank is the most axes that a tensor may have.
	MaxRank = 8
	// MaxElements keeps every index, channel padding included, well inside 32 bits.
	MaxElements = 1 << 28
	// Open marks a size that a model leaves to its caller.
	Open = -1
)

// Shape lists a tensor's sizes, outermost first.
type Shape []int

// Count returns the number of elements. The shape must have passed Check.
func (s Shape) Count() int {
	count := 1
	for _, size := range s {
		count *= size
	}
	return count
}

// Check refuses a shape that is malformed or beyond the limits.
func (s Shape) Check() error {
	if len(s) > MaxRank {
		return fmt.Errorf("a tensor has %d axes; the limit is %d", len(s), MaxRank)
	}
	count := 1
	for _, size := range s {
		if size < 0 {
			return fmt.Errorf("shape %v has a negative size", []int(s))
		}
		// Zero sizes count as one, so that no product of some of the sizes can overflow.
		if size > MaxElements/count {
			return fmt.Errorf("shape %v is beyond the limit of %d elements in a tensor", s, MaxElements)
		}
		count *= max(size, 1)
	}
	return nil
}

// Equal reports whether both shapes have the same sizes.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s, other) }

// Fixed reports whether no size is Open.
func (s Shape) Fixed() bool { return !slices.Contains(s, Open) }

// Strides returns the distance, in elements, between neighbours on each axis.
func (s Shape) Strides() []int {
	strides := make([]int, len(s))
	step := 1
	for axis := len(s) - 1; axis >= 0; axis-- {
		strides[axis] = step
		step *= s[axis]
	}
	return strides
}

// Matrices sees a shape of two axes or more as a batch of matrices.
func (s Shape) Matrices() (batch Shape, rows, columns int) {
	return s[:len(s)-2], s[len(s)-2], s[len(s)-1]
}

// Stretch adapts the strides of a tensor of shape s so that it reads as if broadcast to rank axes.
func (s Shape) Stretch(strides []int, rank int) []int {
	stretched := make([]int, rank)
	for axis, size := range s {
		if size != 1 {
			stretched[rank-len(s)+axis] = strides[axis]
		}
	}
	return stretched
}

// Broadcast returns the shape of an elementwise result, by NumPy's rules.
func Broadcast(a, b Shape) (Shape, error) {
	long, short := a, b
	if len(long) < len(short) {
		long, short = short, long
	}
	out := slices.Clone(long)
	tail := out[len(out)-len(short):]
	for axis, size := range short {
		switch {
		case tail[axis] == 1:
			tail[axis] = size
		case size != 1 && size != tail[axis]:
			return nil, fmt.Errorf("shapes %v and %v do not broadcast", a, b)
		}
	}
	return out, nil
}

func (s Shape) String() string {
	sizes := make([]string, len(s))
	for axis, size := range s {
		sizes[axis] = strconv.Itoa(size)
		if size == Open {
			sizes[axis] = "?"
		}
	}
	return "[" + strings.Join(sizes, ",") + "]"
}
