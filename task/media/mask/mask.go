// Package mask holds sets of pixels in COCO's run-length form, and measures them without expanding them.
package mask

import (
	"fmt"
	"image"
	"iter"
)

// MaxPixels bounds a mask's height times its width.
const MaxPixels = 1 << 30

// Mask is a set of an image's pixels.
type Mask struct {
	Height, Width int
	// Runs are the lengths of the stretches that are outside and inside by turns, outside first.
	// They go down each column, from the left, and add up to the whole image.
	Runs []uint32
}

func checkSize(height, width int) error {
	if height < 1 || width < 1 || height > MaxPixels/width {
		return fmt.Errorf("a mask's size is %d by %d: each side must be at least 1, with at most %d pixels in all", height, width, MaxPixels)
	}
	return nil
}

// FromRuns checks the runs of a mask that COCO's files give as a list, as they do for crowds.
func FromRuns(height, width int, runs []uint32) (Mask, error) {
	if err := checkSize(height, width); err != nil {
		return Mask{}, err
	}
	var total uint64
	for _, run := range runs {
		total += uint64(run)
	}
	if total != uint64(height*width) {
		return Mask{}, fmt.Errorf("a mask's counts add up to %d pixels, but its size of %d by %d has %d", total, height, width, height*width)
	}
	return Mask{Height: height, Width: width, Runs: runs}, nil
}

// stretches yields where each run of inside pixels starts and ends, counting down the columns.
func (m Mask) stretches() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		at := 0
		for i, run := range m.Runs {
			end := at + int(run)
			if i%2 == 1 && run > 0 && !yield(at, end) {
				return
			}
			at = end
		}
	}
}

// Span is the pixels of column X from row Top to just before row Bottom.
type Span struct{ X, Top, Bottom int }

// Spans yields the pixels that are inside, in the order of the runs.
func (m Mask) Spans() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for start, end := range m.stretches() {
			for start < end {
				top := start % m.Height
				length := min(end-start, m.Height-top)
				if !yield(Span{X: start / m.Height, Top: top, Bottom: top + length}) {
					return
				}
				start += length
			}
		}
	}
}

// Area counts the pixels that are inside.
func (m Mask) Area() int {
	area := 0
	for start, end := range m.stretches() {
		area += end - start
	}
	return area
}

// Bounds is the smallest rectangle that holds the mask.
func (m Mask) Bounds() image.Rectangle {
	var bounds image.Rectangle
	for span := range m.Spans() {
		bounds = bounds.Union(image.Rect(span.X, span.Top, span.X+1, span.Bottom))
	}
	return bounds
}

// Builder makes a Mask from its spans.
type Builder struct {
	mask Mask
	end  int // of the last run of inside pixels
}

// NewBuilder starts with no pixel inside.
func NewBuilder(height, width int) *Builder {
	return &Builder{mask: Mask{Height: height, Width: width}}
}

// Add takes spans within the image, from the left and from the top. They may touch or overlap.
func (b *Builder) Add(span Span) {
	column := span.X * b.mask.Height
	b.add(column+span.Top, column+span.Bottom)
}

func (b *Builder) add(start, end int) {
	if end <= max(start, b.end) {
		return
	}
	if len(b.mask.Runs) > 0 && start <= b.end {
		b.mask.Runs[len(b.mask.Runs)-1] += uint32(end - b.end)
	} else {
		b.mask.Runs = append(b.mask.Runs, uint32(start-b.end), uint32(end-start))
	}
	b.end = end
}

// Mask ends the building.
func (b *Builder) Mask() Mask {
	m := b.mask
	rest := m.Height*m.Width - b.end
	if rest > 0 {
		m.Runs = append(m.Runs, uint32(rest))
	}
	return m
}
