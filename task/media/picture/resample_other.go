//go:build !amd64 && !arm64

package picture

func filterRow(line []pixel, left int, across []taps, into []pixel) {
	filterRowPortable(line, left, across, into)
}

func blendRows(rows [][]pixel, weights []int32, into []pixel) { blendRowsPortable(rows, weights, into) }
