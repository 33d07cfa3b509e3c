package draft

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/vision"
)

// training is how a model's images were prepared, in model.toml's terms. A zero field means the key's default.
type training struct {
	source string
	remark string // what a reader of the draft should know of that source

	resize, filter string
	antialias      bool
	cropFraction   float64
	cropRounding   string
	pad            any // a grey, "mean" or nil
	padAt          string
	fit            manifest.Fit
	size           []int

	channels  string
	pixelMax  float64
	mean, std []float64
}

// writeTraining starts an image task's table. What the model's files record wins over what is usual for its kind.
func (d *drafter) writeTraining(t *table, input engine.Port, usual training) {
	how := d.notes.training
	if how.source == "" {
		how = usual
		how.size = orList(d.notes.yoloSize, how.size)
		t.lines = append(t.lines, "# The graph does not say how the model was trained. These settings are usual for "+how.source+": check them.")
		t.assumed = d.assumed(input, how.source)
	} else {
		t.lines = append(t.lines, "# How the model was trained, from "+how.source+".")
	}
	if how.remark != "" {
		t.lines = append(t.lines, "# "+how.remark)
	}
	height, width := input.Shape[2], input.Shape[3]
	grey := input.Shape[1] == 1
	if hasChannelsLast(input) {
		height, width = input.Shape[1], input.Shape[2]
		grey = input.Shape[3] == 1
	}
	how.writeFraming(t)
	how.writeSize(t, height, width)
	if !grey {
		t.set("channels", cmp.Or(how.channels, manifest.ChannelsRGB), "rgb or bgr")
	} else if d.notes.training.source == "" && len(how.mean) > 1 { // figures for colour say nothing of grey
		how.mean, how.std = nil, nil
	} else {
		how.mean, how.std = loneIfAlike(how.mean), loneIfAlike(how.std)
	}
	if input.Scale != 0 && d.notes.levels.white == 0 && d.notes.training.source == "" {
		t.lines = append(t.lines, "# The input is quantised: black is its least integer and white its greatest, unless pixel_max, mean and std are set.")
		return
	}
	if vision.IsInteger(input.Type) && input.Scale == 0 {
		t.lines = append(t.lines, fmt.Sprintf("# The graph takes %s pixels as they are, so any scaling is its own.", input.Type))
		return
	}
	white := "the value of white"
	if d.notes.levels.white != 0 {
		how.pixelMax = d.notes.levels.white
		how.mean = d.notes.levels.mean
		how.std = d.notes.levels.std
		white += ": " + d.notes.levels.evidence
	}
	t.set("pixel_max", cmp.Or(how.pixelMax, 1), white)
	t.set("mean", orList(how.mean, []float64{0}), "the model gets (pixel - mean) / std")
	t.set("std", orList(how.std, []float64{1}), "")
}

// assumed names the keys for which there is no evidence, only custom.
func (d *drafter) assumed(input engine.Port, source string) string {
	if d.notes.yoloTask != "" { // Ultralytics trains all its models alike
		return ""
	}
	keys := "resize, channels, pixel_max, mean and std"
	if d.notes.levels.white != 0 || vision.IsInteger(input.Type) {
		keys = "resize and channels"
	}
	return fmt.Sprintf("No file says how its images were prepared, so %s are those usual for %s. Set them as it was trained.", keys, source)
}

func (how training) writeFraming(t *table) {
	t.set("resize", how.resize, "crop, stretch, letterbox or fit")
	fraction := cmp.Or(how.cropFraction, 1)
	if how.resize == manifest.ResizeCrop || fraction != 1 {
		t.set("crop_fraction", fraction, `0.875 is "resize to 256, crop 224"`)
		if how.cropRounding != "" {
			t.set("crop_rounding", how.cropRounding, "down for transformers, even for torchvision")
		}
	}
	if how.resize == manifest.ResizeFit {
		t.set("shortest_side", how.fit.ShortestSide, "the image keeps its proportions")
		t.set("longest_side", how.fit.LongestSide, "")
		if how.fit.SideMultiple > 1 {
			t.set("side_multiple", how.fit.SideMultiple, "")
		}
	}
	if how.padAt != "" {
		t.set("pad_at", how.padAt, "around or right-bottom")
	}
	if how.pad != nil {
		t.set("pad", how.pad, `a grey from 0 to 255, or "mean"`)
	}
	t.set("filter", cmp.Or(how.filter, manifest.FilterBilinear), "bilinear, bicubic, lanczos, area, nearest and others")
	t.set("antialias", how.antialias, "true for Pillow and torchvision, false for OpenCV")
}

// writeSize takes the graph's sides, which are negative where it leaves them open.
func (how training) writeSize(t *table, height, width int) {
	if len(how.size) == 0 {
		return
	}
	size := []int{how.size[0], how.size[len(how.size)-1]}
	if height > 0 {
		size[0] = height
	}
	if width > 0 {
		size[1] = width
	}
	if height < 0 || width < 0 {
		t.set("size", size, "height and width, which the graph leaves open")
	}
}

func loneIfAlike(values []float64) []float64 {
	if distinct := slices.Compact(slices.Clone(values)); len(distinct) == 1 {
		return distinct
	}
	return values
}

// setCrop finds a crop_fraction that resizes to these sides before it cuts out those
// of the crop. It prefers the one that the file gives, and then the one with the fewest digits.
func (how *training) setCrop(resized, crop manifest.Size, given float64) bool {
	candidates := []float64{given}
	for digits := 1; digits <= 7; digits++ {
		unit := math.Pow10(digits)
		for _, exact := range []float64{float64(crop.Height) / float64(resized.Height), float64(crop.Width) / float64(resized.Width)} {
			candidates = append(candidates, math.Floor(exact*unit)/unit)
		}
	}
	for _, fraction := range candidates {
		f := manifest.Framing{CropFraction: fraction}
		allowed := fraction >= manifest.MinCropFraction && fraction <= manifest.MaxCropFraction
		if allowed && f.Uncropped(crop.Height) == resized.Height && f.Uncropped(crop.Width) == resized.Width {
			how.cropFraction, how.size = fraction, []int{crop.Height, crop.Width}
			if fraction > 1 {
				how.pad = 0 // both libraries fill what the image leaves of the crop with black
			}
			return true
		}
	}
	return false
}

// setLevels states (byte*scale - mean) / std with a white that model.toml accepts: the natural one if it can.
func (how *training) setLevels(scale float64, mean, std []float64) bool {
	natural := 255 * scale
	for _, white := range []float64{tidy(natural), 1, 255} {
		rescaled := func(values []float64) []float64 {
			list := make([]float64, len(values))
			for i, v := range values {
				list[i] = tidy(v * white / natural)
			}
			return list
		}
		levels := manifest.Image{PixelMax: white, Mean: rescaled(mean), Std: rescaled(std)}
		allowed := white >= 1 && white <= manifest.MaxPixelMax && slices.Max(levels.Mean) <= 2*white
		if allowed && levels.CheckLevels() == nil {
			how.pixelMax = white
			how.mean = levels.Mean
			how.std = levels.Std
			return true
		}
	}
	return false
}

// tidy drops the digits that arithmetic adds beyond float32's.
func tidy(v float64) float64 {
	short, _ := strconv.ParseFloat(fmt.Sprintf("%.8g", v), 64) // it is a number that was just printed
	return short
}

// readFigures reads a mean and a std over their defaults, and reports whether they can be used.
func readFigures(o *object, meanKey, stdKey string, mean, std *[]float64) bool {
	o.numbers(meanKey, mean)
	o.numbers(stdKey, std)
	switch {
	case len(*mean) != 1 && len(*mean) != 3:
		o.refuse(meanKey, "has %d numbers: give one, or one for each of the three channels", len(*mean))
	case len(*std) != 1 && len(*std) != 3:
		o.refuse(stdKey, "has %d numbers: give one, or one for each of the three channels", len(*std))
	case slices.Min(*std) <= 0:
		o.refuse(stdKey, "must be above zero, since pixels are divided by it")
	}
	return o.err() == nil
}

func isSide(n int) bool { return n >= 1 && n <= manifest.MaxImageSide }
