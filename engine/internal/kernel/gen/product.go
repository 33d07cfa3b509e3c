package main

import (
	"fmt"

	"edged/engine/internal/kernel"
)

func (s *set) products() {
	s.productTable("Multiply", false)
	s.productTable("MultiplyBytes", true)
}

func (s *set) productTable(field string, bytes bool) {
	fmt.Fprintf(&s.fields, "%s: [][]func(Product){\n", field)
	for vectors := 1; vectors <= s.widestTile; vectors++ {
		s.fields.WriteString("{\n")
		for rows := 1; rows <= s.machine.tallestTile(vectors); rows++ {
			name := fmt.Sprintf("%s%dx%d", field, rows, vectors*s.lanes)
			fmt.Fprintf(&s.fields, "%s,\n", routine[kernel.Product](s, name, func(f *function) { f.product(rows, vectors, bytes) }))
		}
		s.fields.WriteString("},\n")
	}
	s.fields.WriteString("},\n")
}

// product keeps a whole tile of C in registers. What changes only from tile to tile stays in the arguments.
func (f *function) product(rows, vectors int, bytes bool) {
	t := tile{rows: several(rows, f.gpr), index: f.gpr(), b: f.gpr(), bPitch: f.loaded("BPitch"), bytes: bytes}
	t.sums = several(rows, func() []vec { return several(vectors, f.vec) })
	count, jump, ahead, spare, other := f.gpr(), f.gpr(), f.loaded("Ahead"), f.vec(), f.vec()

	// eachSum visits the sums with their places in a matrix, and leaves pointer at the next tile.
	pointer, pitch := t.index, count
	eachSum := func(matrix string, visit func(vec, address)) {
		f.argument(pointer, matrix)
		f.argument(pitch, matrix+"Pitch")
		for _, row := range t.sums {
			for i, sum := range row {
				visit(sum, at(pointer, i*f.vectorBytes()))
			}
			f.add(pointer, pitch)
		}
	}
	withResidual := func(visit func(vec, address)) (skip string) {
		skip = f.newLabel("done")
		f.argument(count, "Residual")
		f.jumpIfNumber(count, equal, 0, skip)
		eachSum("Residual", visit)
		return skip
	}

	nextTile := f.here("tile")
	fetched := withResidual(func(_ vec, place address) {
		if place.offset%cacheLine == 0 && (!bytes || place.offset == 0) {
			f.prefetch(place)
		}
	})
	if bytes {
		f.setArgument("Residual", pointer)
	}
	f.label(fetched)
	eachSum("Start", f.load)
	f.setArgument("Start", pointer)
	f.argument(count, "Rows")
	f.argument(t.index, "A")
	for i, row := range t.rows {
		f.loadInteger(row, at(count, 4*i), 4)
		f.add(row, t.index)
	}
	f.addNumber(count, 4*rows)
	f.setArgument("Rows", count)

	f.argument(t.b, "B")
	f.argument(jump, "Jumps")
	nextRun := f.here("run")
	f.loadInteger(t.index, at(jump, 0), 4)
	f.argument(count, "Depth")
	f.while(count, f.unroll, "depth", func() {
		f.prefetch(at(ahead, 0))
		f.addArgument(ahead, "AheadStep")
		f.multiply(t, f.unroll)
		f.addNumber(t.index, 4*f.unroll)
	})
	if f.unroll > 1 {
		f.while(count, 1, "rest", func() {
			f.multiply(t, 1)
			f.addNumber(t.index, 4)
		})
	}
	f.addNumber(jump, 4)
	f.argument(count, "LastJump")
	f.jumpIf(jump, atMost, count, nextRun)

	if !bytes {
		skip := withResidual(func(sum vec, place address) {
			f.load(spare, place)
			f.binary(add, sum, sum, spare)
		})
		f.setArgument("Residual", pointer)
		f.label(skip)
		f.splatArgument(spare, "Low")
		f.splatArgument(other, "High")
	}
	eachSum("C", func(sum vec, place address) {
		if !bytes {
			f.clamp(sum, spare, other)
		}
		f.store(place, sum)
	})
	f.setArgument("C", pointer)
	f.argument(count, "Tiles")
	f.addNumber(count, -1)
	f.setArgument("Tiles", count)
	f.jumpIfNumber(count, greater, 0, nextTile)
}
