package ocr

import (
	"cmp"
	"slices"
	"strings"
)

// placed is a line as it lies once the page is turned upright.
type placed struct {
	line
	span
	depth, height float64 // of its middle, and of its letters
}

// span runs across the page.
type span struct{ left, right float64 }

// inReadingOrder sorts lines into rows from the top, as a table or a receipt is read, but takes columns of prose one after another.
// Top and left are the text's own, so a page reads the same however it lay before the camera.
func inReadingOrder(lines []line) []line {
	var ordered []line
	for rows := rowsOf(lines); len(rows) > 0; {
		count, columns := leadingBlock(rows)
		block := slices.Concat(rows[:count]...)
		rows = rows[count:]
		if len(columns) > 1 && !slices.ContainsFunc(columns, func(column span) bool { return !holdsProse(column, block) }) {
			if runsLeftwards(block) {
				slices.Reverse(columns)
			}
			columnOf := func(p placed) int { return slices.IndexFunc(columns, p.within) }
			slices.SortStableFunc(block, func(a, b placed) int { return cmp.Compare(columnOf(a), columnOf(b)) })
		}
		for _, p := range block {
			ordered = append(ordered, p.line)
		}
	}
	return ordered
}

func (s span) within(other span) bool { return s.left >= other.left && s.right <= other.right }

func rowsOf(lines []line) (rows [][]placed) {
	along := mainDirection(lines)
	rest := make([]placed, len(lines))
	for i, l := range lines {
		rest[i] = placed{line: l, depth: l.box.centre().dot(along.clockwise()), height: min(l.box.width(), l.box.height())}
		rest[i].left, rest[i].right = extent(l.box[:], along)
	}
	slices.SortStableFunc(rest, func(a, b placed) int { return cmp.Compare(a.depth, b.depth) })
	for len(rest) > 0 {
		count := 1
		for count < len(rest) && rest[count].depth-rest[0].depth < min(rest[0].height, rest[count].height)/2 {
			count++
		}
		row := rest[:count]
		rest = rest[count:]
		slices.SortStableFunc(row, func(a, b placed) int { return cmp.Compare(a.left+a.right, b.left+b.right) })
		if runsLeftwards(row) {
			slices.Reverse(row)
		}
		rows = append(rows, row)
	}
	return rows
}

func runsLeftwards(lines []placed) bool {
	var text strings.Builder
	for _, l := range lines {
		text.WriteString(l.text)
	}
	return readsRightToLeft(text.String())
}

// leadingBlock counts the first rows through all of which a gutter runs, or else just the first, and returns the columns that they cover.
func leadingBlock(rows [][]placed) (count int, columns []span) {
	columns = covered(nil, rows[0])
	for count = 1; count < len(rows); count++ {
		wider := covered(columns, rows[count])
		if len(wider) < max(len(columns), 2) {
			break
		}
		columns = wider
	}
	return count, columns
}

// covered merges a row's spans into others.
func covered(spans []span, row []placed) (merged []span) {
	all := slices.Clone(spans)
	for _, p := range row {
		all = append(all, p.span)
	}
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.left, b.left) })
	for _, s := range all {
		if last := len(merged) - 1; last >= 0 && s.left <= merged[last].right {
			merged[last].right = max(merged[last].right, s.right)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// holdsProse reports a column of several lines, most of which are long and fill it. A table's cells are short or ragged.
func holdsProse(column span, block []placed) bool {
	const leastLines, leastLength, filled = 3, 10, 0.8 // the length is in heights
	count := 0
	full := 0
	for _, p := range block {
		if !p.within(column) {
			continue
		}
		count++
		if width := p.right - p.left; width >= leastLength*p.height && width >= filled*(column.right-column.left) {
			full++
		}
	}
	return full >= leastLines && 3*full >= 2*count
}

// mainDirection is that of most of the text, by length. A few lines that run another way do not tilt it.
func mainDirection(lines []line) point {
	const alike = 0.97 // the cosine of 14°
	spans := make([]point, len(lines))
	directions := make([]point, len(lines))
	for i, l := range lines {
		c := l.corners()
		spans[i] = c[1].minus(c[0]).plus(c[2].minus(c[3]))
		directions[i] = spans[i].unit()
	}
	best := point{1, 0}
	for _, candidate := range directions {
		var sum point
		for i, direction := range directions {
			if direction.dot(candidate) > alike {
				sum = sum.plus(spans[i])
			}
		}
		if sum.length() > best.length() {
			best = sum
		}
	}
	return best.unit()
}
