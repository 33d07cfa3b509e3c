package draft

import (
	"cmp"
	"slices"
	"strings"

	"edged/release/manifest"
)

// idleProcessorKeys concern annotations, batches or Python, or belong to another
// processor than the file's, for which transformers passes over them too.
var idleProcessorKeys = []string{
	"feature_extractor_type", "processor_class", "transformers_version", "model_input_names", "use_fast", "backend", "device", "disable_grouping",
	"return_tensors", "data_format", "input_data_format", "image_seq_length", "do_convert_rgb",
	"format", "do_convert_annotations", "return_segmentation_masks", "do_reduce_labels", "reduce_labels",
	"crop_pct", "crop_size", "do_center_crop", "do_flip_channel_order", "include_top", "rescale_offset", "max_size",
	"image_mean", "image_std", "do_normalize", "pad_size", "pad_and_return_pixel_mask", "default_to_square",
}

// processorTraining follows the settings of one of transformers' image processors, and notes in them what it cannot.
func processorTraining(settings, config *object, modelType string) training {
	how := training{source: settings.fileName(), cropRounding: manifest.RoundDown}
	p, named := findProcessor(settings, config, modelType)
	if !named {
		p = unnamedProcessor(settings)
		how.remark = "It names no image processor, so only the steps that it states are taken."
	}
	how.antialias = !p.aliased
	how.readFilter(settings, p)
	how.readFraming(settings, p)
	how.readLevels(settings, p)
	for _, key := range settings.unasked() {
		switchedOff := strings.HasPrefix(key, "do_") || strings.HasPrefix(key, "use_")
		switchedOff = switchedOff && settings.text(key) == "false"
		if settings.has(key) && !switchedOff && !strings.HasPrefix(key, "_") && !slices.Contains(idleProcessorKeys, key) {
			settings.cannotFollow(key, "is not a key that edged knows, and may change what the model is given")
		}
	}
	return how
}

// findProcessor looks where transformers' AutoImageProcessor does.
func findProcessor(settings, config *object, modelType string) (p processor, named bool) {
	for _, o := range []*object{settings, config} {
		for _, key := range []string{"image_processor_type", "feature_extractor_type"} {
			var class string
			if !o.get(key, &class) {
				continue
			}
			p, known := processorNamed(class)
			if !known {
				settings.cannotFollow(key, "is %.80q, which edged does not know", class)
			}
			return p, true
		}
	}
	if modelType == "" {
		return processor{}, false
	}
	p, known := processorNamed(processorOfModel(modelType))
	if !known {
		settings.cannotFollow("image_processor_type", "is missing, and edged knows no processor for the model_type %.80q", modelType)
	}
	return p, true
}

// unnamedProcessor is for a file that must speak for itself, since processors differ in what they do with the rest.
func unnamedProcessor(settings *object) processor {
	needsName := func(key, problem string) {
		settings.refuse(key, `%s, and the file names no processor: put the model's %s beside it, or add its image_processor_type, such as "ViTImageProcessor"`, problem, configFile)
	}
	normalises := true
	settings.flag("do_normalize", &normalises)
	required := []string{"size"}
	if normalises {
		required = append(required, "image_mean", "image_std")
	}
	if settings.has("crop_size") {
		required = append(required, "do_center_crop")
	}
	for _, key := range required {
		if !settings.has(key) {
			needsName(key, "is missing")
		}
	}
	for _, key := range []string{"crop_pct", "do_flip_channel_order", "include_top", "rescale_offset", "max_size"} {
		if settings.has(key) && settings.text(key) != "false" {
			needsName(key, "has a meaning for only some processors")
		}
	}
	if settings.text("do_center_crop") == "true" && settings.is("size", new(float64)) {
		needsName("size", "may be a square's side or the shortest edge")
	}
	return processor{resample: pillowBilinear, square: true}
}

func (how *training) readFilter(settings *object, p processor) {
	byNumber := []string{manifest.FilterNearest, manifest.FilterLanczos, manifest.FilterBilinear, manifest.FilterBicubic, manifest.FilterBox, manifest.FilterHamming}
	settings.get("resample", &p.resample)
	if p.resample < 0 || p.resample >= len(byNumber) {
		settings.refuse("resample", "is %d: use one of Pillow's filters, from 0 to %d", p.resample, len(byNumber)-1)
		return
	}
	how.filter = byNumber[p.resample]
}

func (how *training) readLevels(settings *object, p processor) {
	rescales, scale := true, 1.0/255
	settings.flag("do_rescale", &rescales)
	settings.get("rescale_factor", &scale)
	if !rescales {
		scale = 1
	}
	if scale <= 0 {
		settings.refuse("rescale_factor", "must be above zero")
		return
	}
	normalises := !p.raw
	if p.family == mobileViTFamily { // which takes the keys for normalising, and never does
		flips := true
		settings.flag("do_flip_channel_order", &flips)
		if flips {
			how.channels = manifest.ChannelsBGR
		}
	} else {
		settings.flag("do_normalize", &normalises)
	}
	var offsets, dividesAgain bool
	if p.family == efficientNetFamily {
		dividesAgain = true
		settings.flag("rescale_offset", &offsets)
		settings.flag("include_top", &dividesAgain)
	}
	if (normalises || dividesAgain) && !readFigures(settings, "image_mean", "image_std", &p.mean, &p.std) {
		return
	}

	mean, std := []float64{0}, []float64{1}
	if normalises {
		mean, std = slices.Clone(p.mean), slices.Clone(p.std)
	}
	if offsets && rescales {
		for i := range mean {
			mean[i]++
		}
	}
	if dividesAgain {
		once := std
		std = slices.Clone(p.std)
		for i := range std {
			std[i] *= once[i%len(once)]
		}
	}
	if !how.setLevels(scale, mean, std) {
		settings.cannotFollow("image_mean", "and image_std do not suit pixels from 0 to %g, which do_rescale and rescale_factor give", tidy(255*scale))
	}
	if !rescales && how.pixelMax != 255 {
		how.remark = cmp.Or(how.remark, "do_rescale is false, so the figures for 0 to 1 apply to pixels from 0 to 255. If your training scaled them itself, multiply mean and std by 255.")
	}
}
