package detect

import (
	"image"
	"math"

	"edged/release/manifest"
)

// viewsOf lists the parts of an image that the model runs on: all of it, which alone shows large things whole, and then any tiles.
func viewsOf(whole image.Rectangle, tiling manifest.Tiling) []image.Rectangle {
	views := []image.Rectangle{whole}
	if tiling.Size == 0 {
		return views
	}
	side := tiling.Size
	count := func(length int) int { return tilesAlong(length, side, tiling.Overlap) }
	for count(whole.Dx())*count(whole.Dy()) > tiling.Most {
		side++
	}
	columns, rows := count(whole.Dx()), count(whole.Dy())
	if columns*rows == 1 {
		return views
	}
	size := image.Pt(min(side, whole.Dx()), min(side, whole.Dy()))
	spare := whole.Size().Sub(size)
	for row := range rows {
		for column := range columns {
			corner := image.Pt(spare.X*column/max(columns-1, 1), spare.Y*row/max(rows-1, 1))
			views = append(views, image.Rectangle{Min: corner, Max: corner.Add(size)})
		}
	}
	return views
}

func tilesAlong(length, side int, overlap float64) int {
	step := math.Floor(float64(side) * (1 - overlap))
	return 1 + int(math.Ceil(float64(max(length-side, 0))/step))
}
