package manifest

import "edged/internal/tomlfile"

const (
	// MaxTiles bounds max_tiles, and so the runs of one request.
	MaxTiles    = 64
	minTileSize = 32
)

// Tiling is how a large image is cut up, so that the model sees small things at a size that it knows.
type Tiling struct {
	Size    int     // a tile's side in the image's pixels, or zero for no tiles
	Overlap float64 // the least share of a side that neighbours have in common
	Most    int     // tiles grow until this many cover the image
}

func readTiling(t *tomlfile.Table, image *Image) Tiling {
	tiling := Tiling{
		Size:    t.Int("tile_size", 0, minTileSize, MaxImageSide),
		Overlap: t.Number("tile_overlap", 0.2, 0.05, 0.5),
		Most:    t.Int("max_tiles", 16, 2, MaxTiles),
	}
	for _, key := range []string{"tile_overlap", "max_tiles"} {
		if t.Has(key) && tiling.Size == 0 {
			t.Refuse(key, "has no effect unless tile_size is set: add that, or remove this")
		}
	}
	if tiling.Size > 0 && image.Crops() {
		t.Refuse("tile_size", `would miss what is cropped from each tile: set resize = "letterbox" or "stretch", without crop_fraction`)
	}
	return tiling
}

// Crops reports that the model may not see all of an image.
func (f Framing) Crops() bool { return f.Resize == ResizeCrop || f.CropFraction < 1 }
