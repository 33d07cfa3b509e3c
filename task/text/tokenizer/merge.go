package tokenizer

import "container/heap"

// symbol is a span of the text. One that has been merged into its neighbour is empty.
type symbol struct {
	id         int32
	start, end int32
	prev, next int32
}

// pair is a merge that was possible when it was queued.
type pair struct {
	cost          float64
	left, end, id int32
}

type pairs []pair

func (p pairs) Len() int      { return len(p) }
func (p pairs) Swap(i, j int) { p[i], p[j] = p[j], p[i] }
func (p *pairs) Push(x any)   { *p = append(*p, x.(pair)) }

func (p pairs) Less(i, j int) bool {
	return p[i].cost < p[j].cost || p[i].cost == p[j].cost && p[i].left < p[j].left
}

func (p *pairs) Pop() any {
	last := (*p)[len(*p)-1]
	*p = (*p)[:len(*p)-1]
	return last
}

// merge joins neighbours, cheapest first and then leftmost, until join gives None for all that are left.
func merge(symbols []symbol, join func(left, right symbol) (id int32, cost float64)) []symbol {
	var queue pairs
	count := int32(len(symbols))
	offer := func(left int32) {
		if left < 0 || symbols[left].next == count {
			return
		}
		right := symbols[symbols[left].next]
		if id, cost := join(symbols[left], right); id != None {
			heap.Push(&queue, pair{cost, left, right.end, id})
		}
	}
	for i := range count {
		symbols[i].prev, symbols[i].next = i-1, i+1
		offer(i)
	}
	for len(queue) > 0 {
		p := heap.Pop(&queue).(pair)
		left := &symbols[p.left]
		if left.start == left.end || left.next == count || symbols[left.next].end != p.end {
			continue
		}
		right := &symbols[left.next]
		left.id, left.end, left.next, right.start = p.id, right.end, right.next, right.end
		if left.next < count {
			symbols[left.next].prev = p.left
		}
		offer(left.prev)
		offer(p.left)
	}
	merged := symbols[:0]
	for _, s := range symbols {
		if s.start < s.end {
			merged = append(merged, s)
		}
	}
	return merged
}
