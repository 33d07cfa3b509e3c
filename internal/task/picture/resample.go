package picture

const greenLane = 0xff << 16

// total is a weighted sum of pixels. Green overlaps its neighbours in all, and so is also kept apart.
type total struct{ all, green int64 }

func (t total) plus(p pixel, weight int64) total {
	return total{t.all + int64(p)*weight, t.green + int64(p&greenLane)*weight}
}

func (t total) pixel() pixel {
	const half = 1 << (weightBits - 1)
	level := func(sum int64) pixel { return pixel(min(max((sum+half)>>weightBits, 0), 255)) }
	others := t.all - t.green
	red := int64(int32(others))
	return level(red) | level(t.green>>16)<<16 | level((others-red)>>32)<<32
}

// resample filters along rows and then down columns, and hands over each row of the result.
// It reads only the pixels that count, and keeps only the rows that one result needs.
func resample(read rowReader, across, down []taps, emit func(y int, row []pixel)) {
	left, right, depth := across[0].first, 0, 0
	for _, t := range across {
		left, right = min(left, t.first), max(right, t.first+len(t.weights))
	}
	for _, t := range down {
		depth = max(depth, len(t.weights))
	}
	width := len(across)
	line, result, totals := make([]pixel, right-left), make([]pixel, width), make([]total, width)
	recent, holds := make([]pixel, depth*width), make([]int, depth) // each slot's row, counted from one
	narrowed := func(y int) []pixel {
		slot := y % depth
		row := recent[slot*width:][:width]
		if holds[slot] != y+1 {
			holds[slot] = y + 1
			read(left, y, line)
			filterRow(line, left, across, row)
		}
		return row
	}
	for y, t := range down {
		if len(t.weights) == 1 {
			emit(y, narrowed(t.first))
			continue
		}
		clear(totals)
		for i, weight := range t.weights {
			accumulate(totals, narrowed(t.first+i), weight)
		}
		for x, sum := range totals {
			result[x] = sum.pixel()
		}
		emit(y, result)
	}
}

func filterRow(line []pixel, left int, across []taps, into []pixel) {
	for x, t := range across {
		var sum total
		pixels := line[t.first-left:][:len(t.weights)]
		for i, weight := range t.weights {
			sum = sum.plus(pixels[i], weight)
		}
		into[x] = sum.pixel()
	}
}

func accumulate(totals []total, row []pixel, weight int64) {
	for x, p := range row[:len(totals)] {
		totals[x] = totals[x].plus(p, weight)
	}
}
