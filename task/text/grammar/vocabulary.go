package grammar

import (
	"math/bits"
	"sort"
	"strings"
)

// Vocabulary is a tokenizer's.
type Vocabulary interface {
	Sorted() []int32
	Piece(id int32) string
}

// maskKey knows a vocabulary by the first element of its list.
type maskKey struct {
	term       *Term
	vocabulary *int32
}

// mask is what a term makes of a vocabulary.
type mask struct {
	allowed   []uint64 // a bit for each place in the sorted list
	undecided []int32  // the tokens that reach the end of a capture
}

// Allowed calls allow with every token that t can start with.
func (g *Grammar) Allowed(t *Term, v Vocabulary, allow func(id int32)) {
	ids := v.Sorted()
	if t == nil || len(ids) == 0 {
		return
	}
	// All through a string or a key, the term is often the same.
	key := maskKey{g.withoutCaptures(t, map[*Term]*Term{}), &ids[0]}
	m := g.masks[key]
	if m == nil {
		m = g.walk(key.term, v, ids)
		g.masks[key] = m
		g.work += 1 + (8*len(m.allowed)+4*len(m.undecided))/workBytes
	}
	for i, word := range m.allowed {
		for ; word != 0; word &= word - 1 {
			allow(ids[64*i+bits.TrailingZeros64(word)])
		}
	}
	for _, id := range m.undecided {
		if g.startsWith(t, v.Piece(id)) {
			allow(id)
		}
	}
}

// walk tries every token. Tokens in order share their beginnings, which are followed only once.
func (g *Grammar) walk(t *Term, v Vocabulary, ids []int32) *mask {
	m := &mask{allowed: make([]uint64, (len(ids)+63)/64)}
	path := []*Term{t} // the term after each byte of the previous piece
	previous := ""
	for i := 0; i < len(ids); i++ {
		piece := v.Piece(ids[i])
		shared := 0
		for shared < len(path)-1 && shared < len(piece) && piece[shared] == previous[shared] {
			shared++
		}
		path = path[:shared+1]
		previous = piece
		at := path[shared]
		for at != nil && len(path) <= len(piece) {
			b := piece[len(path)-1]
			if at.next != nil && at.next[b] != nil && at.next[b] != rejected { // the usual case, which is worth sparing a call
				at = at.next[b]
			} else {
				at = g.follow(at, b)
			}
			path = append(path, at)
		}
		switch at {
		case nil:
			i += countWithPrefix(v, ids[i+1:], piece[:len(path)-1])
		case g.undecided:
			m.undecided = append(m.undecided, ids[i])
		default:
			m.allowed[i/64] |= 1 << (i % 64)
		}
	}
	return m
}

// startsWith makes no tables, since the terms on its way are seldom met again.
func (g *Grammar) startsWith(t *Term, piece string) bool {
	for i := 0; i < len(piece) && t != nil; i++ {
		t = g.derive(t, piece[i])
	}
	return t != nil
}

// countWithPrefix counts the tokens with that prefix, which come first in ids. They are usually few.
func countWithPrefix(v Vocabulary, ids []int32, prefix string) int {
	lacksPrefix := func(i int) bool { return !strings.HasPrefix(v.Piece(ids[i]), prefix) }
	known := 0
	stride := 1
	for known+stride <= len(ids) && !lacksPrefix(known+stride-1) {
		known += stride
		stride *= 2
	}
	doubtful := min(stride-1, len(ids)-known)
	return known + sort.Search(doubtful, func(i int) bool { return lacksPrefix(known + i) })
}
