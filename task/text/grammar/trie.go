package grammar

import (
	"cmp"
	"slices"
)

// trie is a set of strings that never changes. Nil is the empty set.
type trie struct {
	ends     bool
	branches []branch // in order
}

type branch struct {
	character rune
	rest      *trie
}

func (t *trie) find(r rune) (int, bool) {
	return slices.BinarySearchFunc(t.branches, r, func(b branch, r rune) int { return cmp.Compare(b.character, r) })
}

// with is a set that has s too.
func (t *trie) with(s []rune) *trie {
	changed := &trie{}
	if t != nil {
		*changed = *t
	}
	if len(s) == 0 {
		changed.ends = true
		return changed
	}
	changed.branches = slices.Clone(changed.branches)
	i, found := changed.find(s[0])
	if !found {
		changed.branches = slices.Insert(changed.branches, i, branch{character: s[0]})
	}
	changed.branches[i].rest = changed.branches[i].rest.with(s[1:])
	return changed
}

// between is the branches whose characters are in a span.
func (t *trie) between(s span) []branch {
	if t == nil {
		return nil
	}
	from, _ := t.find(s.first)
	to, _ := t.find(s.last + 1)
	return t.branches[from:to]
}
