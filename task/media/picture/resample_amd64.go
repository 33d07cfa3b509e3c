package picture

import "golang.org/x/sys/cpu"

// filterRow needs a line that holds every tap's pixels, from the column left on.
func filterRow(line []pixel, left int, across []taps, into []pixel) {
	if cpu.X86.HasAVX2 {
		filterRowAVX2(line, left, across, into[:len(across)])
	} else {
		filterRowPortable(line, left, across, into)
	}
}

// blendRows needs a row as long as into for each weight.
func blendRows(rows [][]pixel, weights []int32, into []pixel) {
	if cpu.X86.HasAVX2 && len(into) >= 4 {
		blendRowsAVX2(rows[:len(weights)], weights, into)
	} else {
		blendRowsPortable(rows, weights, into)
	}
}

//go:noescape
func filterRowAVX2(line []pixel, left int, across []taps, into []pixel)

//go:noescape
func blendRowsAVX2(rows [][]pixel, weights []int32, into []pixel)
