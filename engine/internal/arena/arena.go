// Package arena packs a plan's tensors into one allocation, sharing memory
// between those that are never needed at the same time.
package arena

import (
	"cmp"
	"slices"
)

// Block is memory that is needed from step First to step Last, both included.
type Block struct {
	Size        int
	First, Last int
	Offset      int // set by Pack
}

// Pack gives each block an aligned offset and returns the arena's size. The
// largest go first, each into the lowest gap that is free for its whole life.
func Pack(blocks []*Block, alignment int) int {
	bySize := slices.Clone(blocks)
	slices.SortStableFunc(bySize, func(a, b *Block) int { return cmp.Compare(b.Size, a.Size) })

	var byOffset []*Block
	total := 0
	for _, b := range bySize {
		b.Offset = 0
		for _, placed := range byOffset {
			if placed.Last < b.First || b.Last < placed.First {
				continue
			}
			if b.Offset+b.Size <= placed.Offset {
				break
			}
			b.Offset = max(b.Offset, RoundUp(placed.Offset+placed.Size, alignment))
		}
		at, _ := slices.BinarySearchFunc(byOffset, b, func(a, b *Block) int { return cmp.Compare(a.Offset, b.Offset) })
		byOffset = slices.Insert(byOffset, at, b)
		total = max(total, b.Offset+b.Size)
	}
	return total
}

// RoundUp returns the least multiple of unit that is not below n.
func RoundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
