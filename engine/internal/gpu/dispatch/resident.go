package dispatch

import (
	"slices"

	"edged/engine/internal/ops"
	"edged/engine/internal/quant"
)

// Residence says what a buffer of the Resident heap is. Plans that give the same Key share the buffer.
type Residence struct {
	Key any
	// Pieces is the content, in order. Without any, the buffer is state that kernels write before they read.
	Pieces []Piece
}

// Piece is a part of a buffer that is made on its own, so that no more than a few need host memory at once.
type Piece struct {
	Size int
	Fill func(zeroed []byte)
}

func (b *builder) resident(size int, key any, pieces []Piece) *Buffer {
	for _, known := range b.plan.Buffers {
		if known.Heap == Resident && known.Residence.Key == key {
			return known
		}
	}
	buffer := b.newBuffer(size)
	buffer.Heap, buffer.Residence = Resident, Residence{key, pieces}
	return buffer
}

func (b *builder) state(v value) *Buffer { return b.resident(v.State.Bytes, v.State, nil) }

// section is a range of a projection's rows that have one format.
type section struct {
	tiling
	first, rows int
}

func (s section) tiles() int { return ceilDiv(s.rows, tileRows) }
func (s section) bytes() int { return 4 * s.words * s.tiles() }

// share is the rows that one dispatch takes: a section, and perhaps a second.
type share [2]section

// shares divides a projection's rows. That is seldom needed but for a large vocabulary on a small GPU.
func (t Target) shares(k ops.Projection) (shares []share) {
	var sections []section
	first := 0
	for _, m := range k.Matrices {
		if last := len(sections) - 1; last >= 0 && sections[last].format == m.Format {
			sections[last].rows += m.Rows
		} else {
			sections = append(sections, section{tilingOf(m), first, m.Rows})
		}
		first += m.Rows
	}
	for _, s := range sections {
		most := max(t.MaxBufferBytes/(4*s.words), 1) * tileRows
		for done := 0; done < s.rows; done += most {
			part := section{s.tiling, s.first + done, min(s.rows-done, most)}
			if last := len(shares) - 1; last >= 0 && shares[last][1].rows == 0 && shares[last][0].bytes()+part.bytes() <= t.MaxBufferBytes {
				shares[last][1] = part
			} else {
				shares = append(shares, share{part})
			}
		}
	}
	return shares
}

// rowOf finds one of a projection's rows. Those of a gate and of what it gates alternate.
func rowOf(k ops.Projection, row int) (*quant.Matrix, int) {
	if k.Paired() {
		return k.Matrices[row%2], row / 2
	}
	matrices := k.Matrices
	for ; row >= matrices[0].Rows; matrices = matrices[1:] {
		row -= matrices[0].Rows
	}
	return matrices[0], row
}

func (b *builder) tiled(k ops.Projection, own share) *Buffer {
	const pieceBytes = 1 << 20
	type key struct {
		first, last *quant.Matrix
		paired      bool
		share
	}
	var pieces []Piece
	for _, s := range own {
		for done := 0; done < s.rows; {
			part := section{s.tiling, s.first + done, min(s.rows-done, ceilDiv(pieceBytes, 4*s.words)*tileRows)}
			pieces, done = append(pieces, Piece{part.bytes(), func(room []byte) { part.fill(room, k) }}), done+part.rows
		}
	}
	return b.resident(own[0].bytes()+own[1].bytes(), key{k.Matrices[0], k.Matrices[len(k.Matrices)-1], k.Paired(), own}, pieces)
}

func (s section) fill(room []byte, k ops.Projection) {
	read := make([][2]int, len(k.Matrices)) // the last row of each, and how many
	for i := range s.rows {
		m, row := rowOf(k, s.first+i)
		s.pack(room[i/tileRows*4*s.words:], i%tileRows, m.Row(row))
		which := slices.Index(k.Matrices, m)
		read[which] = [2]int{row, read[which][1] + 1}
	}
	for i, m := range k.Matrices {
		m.Evict(read[i][0]+1-read[i][1], read[i][1])
	}
}
