package cpu

import "edged/engine/internal/workers"

// tiling divides a product between items, each a block of rows of one panel.
type tiling struct {
	rows, unit     int
	blocks, panels int
	byPanel        bool
}

// tile keeps together, and so on one core, the items that share the larger of the inputs and the weights.
func (p *product) tile(inputBytes, weightBytes int, panels []panel) tiling {
	const (
		blockWords          = 32 << 10
		leastRows, mostRows = 96, 288
		leastShort          = 48 // when there would be too few items otherwise
		itemsPerThread      = 8
	)
	t := tiling{rows: len(p.rows), unit: len(p.routines[panels[0].vectors-1]), panels: len(panels), byPanel: weightBytes > inputBytes}
	height := min(max(blockWords/p.words, leastRows), mostRows)
	if t.byPanel {
		height = mostRows
	}
	t.blocks = ceilDiv(t.rows, height)
	if threads := workers.Most(); threads > 1 {
		t.blocks = max(t.blocks, min(t.rows/leastShort, ceilDiv(itemsPerThread*threads, t.panels)))
	}
	return t
}

// tallest bounds the rows of an item.
func (t *tiling) tallest() int { return t.unit * ceilDiv(ceilDiv(t.rows, t.unit), t.blocks) }

func (t *tiling) item(item int) (firstRow, rows, panel int) {
	block, panel := item/t.panels, item%t.panels
	if t.byPanel {
		block, panel = item%t.blocks, item/t.blocks
	}
	first, count := part(ceilDiv(t.rows, t.unit), t.blocks, block)
	return first * t.unit, min(count*t.unit, t.rows-first*t.unit), panel
}
