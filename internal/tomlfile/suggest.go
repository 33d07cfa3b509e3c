package tomlfile

import "strings"

// suggest guesses which key was meant by one that t does not know: a near
// spelling here, or failing that one in another table. It may return "".
func (t *Table) suggest(key string) string {
	best, least := "", 0
	for _, table := range t.doc.tables {
		for _, known := range table.asked {
			cost, alike := likeness(key, known)
			name := known
			if table != t {
				if table.path == "" || strings.HasSuffix(table.path, "]") {
					continue
				}
				cost, name = cost+2, known+" under ["+table.path+"]"
			}
			if alike && (best == "" || cost < least) {
				best, least = name, cost
			}
		}
	}
	if best == "" {
		return ""
	}
	return " (did you mean " + best + "?)"
}

func likeness(written, known string) (cost int, alike bool) {
	if len(written) > 4*len(known) {
		return 0, false
	}
	if min(len(written), len(known)) >= 4 && written != known && (strings.HasPrefix(written, known) || strings.HasPrefix(known, written)) {
		return 1, true
	}
	cost = distance(written, known)
	return cost, cost <= max(1, len(known)/3)
}

// distance counts the letters to add, drop, change or swap with a neighbour.
func distance(a, b string) int {
	edits := make([][]int, len(a)+1)
	for i := range edits {
		edits[i] = make([]int, len(b)+1)
		for j := range edits[i] {
			switch {
			case i == 0 || j == 0:
				edits[i][j] = i + j
			case a[i-1] == b[j-1]:
				edits[i][j] = edits[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				edits[i][j] = 1 + min(edits[i-2][j-2], edits[i-1][j], edits[i][j-1])
			default:
				edits[i][j] = 1 + min(edits[i-1][j-1], edits[i-1][j], edits[i][j-1])
			}
		}
	}
	return edits[len(a)][len(b)]
}

// Nearest returns the known key that written is most likely a misspelling of, or "".
func Nearest(written string, known []string) string {
	best, least := "", 0
	for _, key := range known {
		cost, alike := likeness(written, key)
		if alike && (best == "" || cost < least) {
			best, least = key, cost
		}
	}
	return best
}
