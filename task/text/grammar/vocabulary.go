package grammar

import (
	"sort"
	"strings"
)

// Vocabulary is a tokenizer's.
type Vocabulary interface {
	Sorted() []int32
	Piece(id int32) string
}

// Allowed calls allow with every token that t can start with. Tokens
// in order share their beginnings, which are followed only once.
func (g *Grammar) Allowed(t *Term, v Vocabulary, allow func(id int32)) {
	if t == nil {
		return
	}
	ids := v.Sorted()
	path := []*Term{g.withoutCaptures(t, map[*Term]*Term{})} // the term after each byte of the previous piece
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
			at = g.follow(at, piece[len(path)-1])
			path = append(path, at)
		}
		if at == nil {
			i += countWithPrefix(v, ids[i+1:], piece[:len(path)-1])
		} else if at != g.undecided || g.startsWith(t, piece) {
			allow(ids[i])
		}
	}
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
