package mask

// cursor walks the runs of inside pixels.
type cursor struct {
	runs       []uint32
	start, end int
	done       bool
}

func newCursor(m Mask) *cursor {
	c := &cursor{runs: m.Runs}
	c.next()
	return c
}

func (c *cursor) next() {
	if len(c.runs) < 2 {
		c.done = true
		return
	}
	c.start = c.end + int(c.runs[0])
	c.end = c.start + int(c.runs[1])
	c.runs = c.runs[2:]
}

// Shared counts the pixels that are in both masks. Masks of different sizes share none.
func (m Mask) Shared(other Mask) int {
	if m.Height != other.Height || m.Width != other.Width {
		return 0
	}
	shared := 0
	a, b := newCursor(m), newCursor(other)
	for !a.done && !b.done {
		shared += max(min(a.end, b.end)-max(a.start, b.start), 0)
		if a.end < b.end {
			a.next()
		} else {
			b.next()
		}
	}
	return shared
}

// IoU is the area that two masks share over the area that they cover, or zero if they share none.
// Against a crowd, COCO takes Shared over the detection's own Area instead.
func (m Mask) IoU(other Mask) float64 {
	shared := m.Shared(other)
	if shared == 0 {
		return 0
	}
	return float64(shared) / float64(m.Area()+other.Area()-shared)
}

// Union is the pixels that are in either of two masks of one size.
func (m Mask) Union(other Mask) Mask {
	union := NewBuilder(m.Height, m.Width)
	a, b := newCursor(m), newCursor(other)
	for !a.done || !b.done {
		first := a
		if a.done || !b.done && b.start < a.start {
			first = b
		}
		union.add(first.start, first.end)
		first.next()
	}
	return union.Mask()
}
