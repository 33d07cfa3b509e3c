package draft

import (
	"cmp"
	"math"

	"edged/release/manifest"
)

// sides is one of transformers' sizes: a height and width, a shortest edge with or without a longest, or a box to fit within.
type sides struct {
	Height, Width             int
	ShortestEdge, LongestEdge int
	MaxHeight, MaxWidth       int
}

func (s sides) exact() manifest.Size { return manifest.Size{Height: s.Height, Width: s.Width} }

// readSides takes an object, a list of height and width, or a lone number, which is a square's side or else the shortest edge.
func readSides(o *object, key string, square bool) sides {
	var lone float64
	var pair []float64
	var named map[string]*float64
	switch {
	case o.is(key, &lone) && square:
		named = map[string]*float64{"height": &lone, "width": &lone}
	case o.is(key, &lone):
		named = map[string]*float64{"shortest_edge": &lone}
	case o.is(key, &pair) && len(pair) == 2:
		named = map[string]*float64{"height": &pair[0], "width": &pair[1]}
	case !o.get(key, &named):
		return sides{}
	}
	var s sides
	fields := map[string]*int{
		"height": &s.Height, "width": &s.Width,
		"shortest_edge": &s.ShortestEdge, "longest_edge": &s.LongestEdge,
		"max_height": &s.MaxHeight, "max_width": &s.MaxWidth,
	}
	valid := true
	for name, side := range named {
		if side == nil {
			continue
		}
		if fields[name] == nil || *side != math.Trunc(*side) || *side < 1 || *side > manifest.MaxImageSide {
			valid = false
			continue
		}
		*fields[name] = int(*side)
	}
	isExact := s.Height > 0 && s.Width > 0 && s == sides{Height: s.Height, Width: s.Width}
	isEdge := s.ShortestEdge > 0 && s == sides{ShortestEdge: s.ShortestEdge, LongestEdge: s.LongestEdge}
	isBox := s.MaxHeight > 0 && s.MaxWidth > 0 && s == sides{MaxHeight: s.MaxHeight, MaxWidth: s.MaxWidth}
	if !valid || !isExact && !isEdge && !isBox {
		o.cannotFollow(key, "is %s, and edged takes height and width, shortest_edge, or max_height and max_width, each from 1 to %d", o.text(key), manifest.MaxImageSide)
		return sides{}
	}
	return s
}

// geometry is a processor's steps, once its own rules have been applied to its keys.
type geometry struct {
	resized sides
	crop    manifest.Size // zero without one
	padded  manifest.Size // likewise
}

func (how *training) readFraming(settings *object, p processor) {
	g := readGeometry(settings, &p)
	if settings.err() != nil {
		return
	}
	switch {
	case g.crop != manifest.Size{}:
		how.cropTo(settings, g, p.cropPct)
	case g.resized.Height > 0:
		how.resize, how.size = manifest.ResizeStretch, []int{g.resized.Height, g.resized.Width}
	case g.resized.MaxHeight > 0:
		how.resize = manifest.ResizeLetterbox
		how.padAt = manifest.PadRightBottom
		how.pad = "mean"
		how.size = []int{g.resized.MaxHeight, g.resized.MaxWidth}
		if g.padded == (manifest.Size{}) {
			settings.cannotFollow("size", "has max_height and max_width, which edged follows only with do_pad and a pad_size that equals them")
		}
	default:
		longest := cmp.Or(g.resized.LongestEdge, manifest.MaxImageSide)
		shortest := min(g.resized.ShortestEdge, longest)
		how.resize = manifest.ResizeFit
		how.fit = manifest.Fit{ShortestSide: shortest, LongestSide: longest, SideMultiple: min(p.sideMultiple, shortest)}
		if g.padded != (manifest.Size{}) {
			how.size = []int{g.padded.Height, g.padded.Width}
		}
	}
	if how.size != nil && g.padded != (manifest.Size{}) && g.padded != (manifest.Size{Height: how.size[0], Width: how.size[1]}) {
		settings.cannotFollow("pad_size", "is %s, and edged pads only an image whose size depends on its proportions", settings.text("pad_size"))
	}
}

func (how *training) cropTo(settings *object, g geometry, given float64) {
	resized := g.resized.exact()
	how.resize = manifest.ResizeStretch
	if g.resized.Height == 0 {
		resized = manifest.Size{Height: g.resized.ShortestEdge, Width: g.resized.ShortestEdge}
		how.resize = manifest.ResizeCrop
	}
	if g.resized.LongestEdge > 0 || g.resized.MaxHeight > 0 || !how.setCrop(resized, g.crop, given) {
		settings.cannotFollow("crop_size", "and size ask for a crop of %d×%d that is no one fraction of both resized sides", g.crop.Width, g.crop.Height)
	}
}

func readGeometry(settings *object, p *processor) geometry {
	resizes := true
	settings.flag("do_resize", &resizes)
	if !resizes {
		settings.cannotFollow("do_resize", "is false, so the file does not say how an image of another size reaches the model")
	}
	if p.family != detrFamily {
		settings.get("default_to_square", &p.square)
	}
	g := geometry{resized: cmp.Or(readSides(settings, "size", p.square), p.size)}
	switch p.family {
	case detrFamily:
		settings.flag("pad_and_return_pixel_mask", &p.pads) // do_pad's former name
		if settings.is("size", new(float64)) {
			g.resized.LongestEdge = cmp.Or(readSides(settings, "max_size", false).ShortestEdge, 1333)
		}
	case convNeXtFamily:
		g = convNeXtGeometry(settings, g.resized, readCropPct(settings, p))
	case levitFamily:
		g.resized.ShortestEdge = int(256.0 / 224 * float64(g.resized.ShortestEdge))
	case poolFormerFamily:
		if !settings.isNull("crop_pct") {
			g.resized = poolFormerSides(g.resized, readCropPct(settings, p))
		}
	}

	if p.family != detrFamily {
		settings.flag("do_center_crop", &p.crops)
	}
	if p.crops {
		crop := cmp.Or(readSides(settings, "crop_size", true), p.cropSize).exact()
		if crop == (manifest.Size{}) || g.crop != (manifest.Size{}) && crop != g.crop {
			settings.cannotFollow("do_center_crop", "is true, but crop_size is not one height and width to crop to")
		}
		g.crop = crop
	}
	settings.flag("do_pad", &p.pads)
	if p.pads { // without a pad_size, it pads to the largest of a batch, which leaves a lone image as it is
		g.padded = readSides(settings, "pad_size", true).exact()
	}
	return g
}

func readCropPct(settings *object, p *processor) float64 {
	settings.get("crop_pct", &p.cropPct)
	if p.cropPct < manifest.MinCropFraction || p.cropPct > manifest.MaxCropFraction {
		settings.cannotFollow("crop_pct", "is %g, and edged crops from %g to %d", p.cropPct, manifest.MinCropFraction, manifest.MaxCropFraction)
		return 1
	}
	return p.cropPct
}

// convNeXtGeometry crops below 384 pixels, and from there on stretches.
func convNeXtGeometry(settings *object, size sides, cropPct float64) geometry {
	side := size.ShortestEdge
	if side == 0 {
		settings.refuse("size", "is %s, but this processor takes a shortest_edge: correct it", settings.text("size"))
	}
	const stretchesFrom = 384
	if side >= stretchesFrom {
		return geometry{resized: sides{Height: side, Width: side}}
	}
	return geometry{resized: sides{ShortestEdge: int(float64(side) / cropPct)}, crop: manifest.Size{Height: side, Width: side}}
}

// poolFormerSides enlarges the size by cropPct, and takes a square for a shortest edge.
func poolFormerSides(size sides, cropPct float64) sides {
	enlarged := func(side int) int { return int(float64(side) / cropPct) }
	if size.Height == size.Width {
		return sides{ShortestEdge: enlarged(max(size.ShortestEdge, size.Height))}
	}
	return sides{Height: enlarged(size.Height), Width: enlarged(size.Width)}
}
