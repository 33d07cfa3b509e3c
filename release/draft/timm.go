package draft

import (
	"cmp"
	"slices"
	"strings"

	"edged/release/manifest"
)

// timmSettings returns timm's pretrained_cfg, which its first files on the hub kept at the top.
func timmSettings(config *object) *object {
	if !config.has("pretrained_cfg") && config.has("architecture") && config.has("input_size") {
		return config
	}
	return config.object("pretrained_cfg")
}

// timmTraining follows timm's transform for evaluation. Its keys for testing at a larger size are left to the user.
func timmTraining(settings, config *object) training {
	how := training{source: configFile, antialias: true, filter: manifest.FilterBicubic}
	settings.get("interpolation", &how.filter)
	filters := []string{manifest.FilterBicubic, manifest.FilterBilinear, manifest.FilterNearest, manifest.FilterLanczos, manifest.FilterHamming, manifest.FilterBox}
	if !slices.Contains(filters, how.filter) {
		settings.cannotFollow("interpolation", "is %s, which is no filter that edged has", settings.text("interpolation"))
	}
	how.readTimmFraming(settings, timmSize(settings, config))

	mean, std := imageNetMean, imageNetStd
	if readFigures(settings, "mean", "std", &mean, &std) && !how.setLevels(1.0/255, mean, std) {
		settings.cannotFollow("mean", "and std do not suit pixels from 0 to 1")
	}
	for _, key := range settings.unasked() {
		if mayChangeImages(key) && !strings.HasPrefix(key, "test_") && !slices.Contains(timmIdleKeys, key) && settings.has(key) {
			settings.cannotFollow(key, "is not a key that edged knows, and may change what the model is given")
		}
	}
	return how
}

// timmIdleKeys sound as if they changed the image, but describe the network.
var timmIdleKeys = []string{"fixed_input_size", "min_input_size", "pool_size", "train_input_size", "train_crop_pct"}

// mayChangeImages picks from a file that also records licences, papers and layers' names.
func mayChangeImages(key string) bool {
	return slices.ContainsFunc([]string{"crop", "size", "scale", "norm", "pad", "mean", "std", "channel", "bgr", "interpol", "antialias", "input"},
		func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
}

func timmSize(settings, config *object) manifest.Size {
	shape := []int{3, 224, 224}
	settings.get("input_size", &shape)
	if len(shape) != 3 || !isSide(shape[1]) || !isSide(shape[2]) {
		settings.refuse("input_size", "is %s: give channels, height and width, with sides from 1 to %d", settings.text("input_size"), manifest.MaxImageSide)
		return manifest.Size{Height: 1, Width: 1}
	}
	size := manifest.Size{Height: shape[1], Width: shape[2]}

	// A network that takes only one size is built for the one in its arguments.
	var fixed, dynamic bool
	settings.get("fixed_input_size", &fixed)
	arguments := config.object("model_args")
	arguments.get("dynamic_img_size", &dynamic)
	if fixed && !dynamic && arguments.has("img_size") {
		size = cmp.Or(readSides(arguments, "img_size", true).exact(), size)
	}
	return size
}

func (how *training) readTimmFraming(settings *object, crop manifest.Size) {
	var fraction float64
	settings.get("crop_pct", &fraction)
	fraction = cmp.Or(fraction, 0.875)
	resized := manifest.Size{Height: int(float64(crop.Height) / fraction), Width: int(float64(crop.Width) / fraction)}
	if !how.setCrop(resized, crop, fraction) {
		settings.cannotFollow("crop_pct", "is %g, and edged crops from %g to %d", fraction, manifest.MinCropFraction, manifest.MaxCropFraction)
	}
	mode := "center"
	settings.get("crop_mode", &mode)
	switch mode {
	case "center":
		how.resize = manifest.ResizeCrop
	case "squash":
		how.resize = manifest.ResizeStretch
	case "border":
		how.resize, how.pad = manifest.ResizeLetterbox, "mean"
	default:
		settings.cannotFollow("crop_mode", "is %s, and edged knows center, squash and border", settings.text("crop_mode"))
	}
}
