package picture

// filterRow needs a line that holds every tap's pixels, from the column left on.
func filterRow(line []pixel, left int, across []taps, into []pixel) {
	filterRowNEON(line, left, across, into[:len(across)])
}

// blendRows needs a row as long as into for each weight.
func blendRows(rows [][]pixel, weights []int32, into []pixel) {
	if len(into) >= 4 {
		blendRowsNEON(rows[:len(weights)], weights, into)
	} else {
		blendRowsPortable(rows, weights, into)
	}
}

//go:noescape
func filterRowNEON(line []pixel, left int, across []taps, into []pixel)

//go:noescape
func blendRowsNEON(rows [][]pixel, weights []int32, into []pixel)
