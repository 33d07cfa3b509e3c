package grammar

import (
	"slices"
	"sort"
)

const (
	noState = -1
	// edgeSteps is the cost of making one edge, and edgesPerWork how many take a unit of memory.
	edgeSteps    = 8
	edgesPerWork = 4
)

// automaton is a set of strings, as a deterministic automaton over characters. It never changes.
// It starts in state 0, and can reach the end of a string from every state. The empty set has no states.
type automaton struct{ states []state }

type state struct {
	edges    []edge // in order
	distance int32  // characters to the nearest end of a string
}

type edge struct {
	span
	to int32
}

var everyString = &automaton{[]state{{edges: []edge{{everyCharacter[0], 0}, {everyCharacter[1], 0}}}}}

func (a *automaton) empty() bool { return len(a.states) == 0 }

func (a *automaton) next(from int32, r rune) int32 {
	edges := a.states[from].edges
	i := sort.Search(len(edges), func(i int) bool { return edges[i].last >= r })
	if i == len(edges) || edges[i].first > r {
		return noState
	}
	return edges[i].to
}

func (a *automaton) matches(s string) bool {
	if a.empty() {
		return false
	}
	at := int32(0)
	for _, r := range s {
		at = a.next(at, r)
		if at == noState {
			return false
		}
	}
	return a.states[at].distance == 0
}

// explore builds the automaton whose states are the values that can be reached from start.
// For each, visit adds its edges in order, and reports whether a string may end there.
func explore[S comparable](c *compiler, start S, visit func(from S, add func(span, S)) bool) *automaton {
	queue := []S{start}
	numbers := map[S]int32{start: 0}
	var states []state
	var edges []edge
	add := func(s span, target S) {
		c.steps += edgeSteps
		to, known := numbers[target]
		if !known {
			to = int32(len(queue))
			numbers[target] = to
			queue = append(queue, target)
		}
		if n := len(edges); n > 0 && edges[n-1].to == to && edges[n-1].last+1 == s.first {
			edges[n-1].last = s.last
		} else {
			edges = append(edges, edge{s, to})
		}
	}
	for len(states) < len(queue) {
		edges = edges[:0]
		distance := int32(noState)
		if visit(queue[len(states)], add) {
			distance = 0
		}
		states = append(states, state{slices.Clone(edges), distance})
		c.work += 1 + len(edges)/edgesPerWork
		c.spend(4 * lookupSteps)
	}
	return trim(states)
}

// trim measures each state's distance from those at 0, and drops the edges to states that have none.
func trim(states []state) *automaton {
	sources := make([][]int32, len(states))
	var queue []int32
	for from, s := range states {
		for _, e := range s.edges {
			sources[e.to] = append(sources[e.to], int32(from))
		}
		if s.distance == 0 {
			queue = append(queue, int32(from))
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, from := range sources[queue[i]] {
			if states[from].distance == noState {
				states[from].distance = states[queue[i]].distance + 1
				queue = append(queue, from)
			}
		}
	}
	if states[0].distance == noState {
		return &automaton{}
	}
	for i := range states {
		states[i].edges = slices.DeleteFunc(states[i].edges, func(e edge) bool { return states[e.to].distance == noState })
	}
	return &automaton{states}
}

// listed is exactly those strings.
func (c *compiler) listed(values []string) *automaton {
	if len(values) == 0 {
		return &automaton{}
	}
	var words [][]rune
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		c.spend(lookupSteps + len(value))
		words = append(words, []rune(value))
	}
	// A state is the words from one index up to another, which share so many characters.
	type group struct{ from, to, shared int }
	return explore(c, group{0, len(words), 0}, func(at group, add func(span, group)) bool {
		ends := len(words[at.from]) == at.shared
		from := at.from
		if ends {
			from++
		}
		for from < at.to {
			r := words[from][at.shared]
			to := from + sort.Search(at.to-from, func(i int) bool { return words[from+i][at.shared] != r })
			add(span{r, r}, group{from, to, at.shared + 1})
			from = to
		}
		return ends
	})
}

// common is the strings that are in both.
func (c *compiler) common(a, b *automaton) *automaton {
	switch {
	case a == b || b == everyString || a.empty():
		return a
	case a == everyString || b.empty():
		return b
	}
	key := [2]*automaton{a, b}
	if c.products[key] != nil {
		return c.products[key]
	}
	c.products[key] = explore(c, [2]int32{}, func(at [2]int32, add func(span, [2]int32)) bool {
		left, right := a.states[at[0]].edges, b.states[at[1]].edges
		c.steps += len(left) + len(right)
		for len(left) > 0 && len(right) > 0 {
			shared := span{max(left[0].first, right[0].first), min(left[0].last, right[0].last)}
			if shared.first <= shared.last {
				add(shared, [2]int32{left[0].to, right[0].to})
			}
			if left[0].last < right[0].last {
				left = left[1:]
			} else {
				right = right[1:]
			}
		}
		return a.states[at[0]].distance == 0 && b.states[at[1]].distance == 0
	})
	return c.products[key]
}

// otherThan is the strings that are not in a.
func (c *compiler) otherThan(a *automaton) *automaton {
	if a.empty() {
		return everyString
	}
	return explore(c, int32(0), func(at int32, add func(span, int32)) bool {
		var edges []edge
		if at != noState {
			edges = a.states[at].edges
		}
		for _, half := range everyCharacter {
			next := half.first
			for len(edges) > 0 && edges[0].last <= half.last {
				if next < edges[0].first {
					add(span{next, edges[0].first - 1}, noState)
				}
				add(edges[0].span, edges[0].to)
				next = edges[0].last + 1
				edges = edges[1:]
			}
			if next <= half.last {
				add(span{next, half.last}, noState)
			}
		}
		return at == noState || a.states[at].distance != 0
	})
}
