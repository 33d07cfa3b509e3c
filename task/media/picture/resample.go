package picture

const greenLane = 0xff << 16

// total is a weighted sum of pixels. Green overlaps its neighbours in all, and so is also kept apart.
type total struct{ all, green int64 }

func (t total) plus(p pixel, weight int32) total {
	return total{t.all + int64(p)*int64(weight), t.green + int64(p&greenLane)*int64(weight)}
}

func (t total) pixel() pixel {
	const half = 1 << (weightBits - 1)
	others := t.all - t.green
	red := int64(int32(others))
	r, g, b := (red+half)>>weightBits, (t.green>>16+half)>>weightBits, ((others-red)>>32+half)>>weightBits
	if uint64(r|g|b) > 255 {
		r, g, b = min(max(r, 0), 255), min(max(g, 0), 255), min(max(b, 0), 255)
	}
	return pixel(r | g<<16 | b<<32)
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
	line, result, rows := make([]pixel, right-left), make([]pixel, width), make([][]pixel, depth)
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
		for i := range t.weights {
			rows[i] = narrowed(t.first + i)
		}
		blendRows(rows, t.weights, result)
		emit(y, result)
	}
}

func filterRowPortable(line []pixel, left int, across []taps, into []pixel) {
	for x, t := range across {
		var sum total
		pixels := line[t.first-left:][:len(t.weights)]
		for i, weight := range t.weights {
			sum = sum.plus(pixels[i], weight)
		}
		into[x] = sum.pixel()
	}
}

func blendRowsPortable(rows [][]pixel, weights []int32, into []pixel) {
	for x := range into {
		var sum total
		for i, weight := range weights {
			sum = sum.plus(rows[i][x], weight)
		}
		into[x] = sum.pixel()
	}
}
