package arena

import (
	"math/rand/v2"
	"testing"
)

func TestBlocksAliveTogetherNeverOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		blocks := make([]*Block, random.IntN(40))
		for i := range blocks {
			first := random.IntN(20)
			blocks[i] = &Block{Size: 1 + random.IntN(1000), First: first, Last: first + random.IntN(6)}
		}
		total := Pack(blocks, 64)
		for i, a := range blocks {
			if a.Offset%64 != 0 || a.Offset+a.Size > total {
				t.Fatalf("%+v is misaligned or outside the arena of %d", a, total)
			}
			for _, b := range blocks[:i] {
				if a.First <= b.Last && b.First <= a.Last && a.Offset < b.Offset+b.Size && b.Offset < a.Offset+a.Size {
					t.Fatalf("%+v overlaps %+v", a, b)
				}
			}
		}
	}
}

func TestAChainNeedsRoomForTwo(t *testing.T) {
	var blocks []*Block
	for step := range 50 {
		blocks = append(blocks, &Block{Size: 1024, First: step, Last: step + 1})
	}
	if total := Pack(blocks, 64); total != 2048 {
		t.Errorf("the arena takes %d bytes, want 2048", total)
	}
}
