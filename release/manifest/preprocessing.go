package manifest

import (
	"slices"

	"edged/internal/tomlfile"
)

// The keys that say how an image becomes a model's input. A variant may set any of them for itself, as it may size.
var (
	// resizeKeys go with one way of resizing.
	resizeKeys        = []string{"crop_fraction", "crop_rounding", "pad", "pad_at", "shortest_side", "longest_side", "side_multiple"}
	preprocessingKeys = slices.Concat([]string{"resize", "filter", "antialias", "channels", "pixel_max", "mean", "std"}, resizeKeys)
)

// IsPreprocessingKey reports a key of an image task's table that a variant may set for itself.
func IsPreprocessingKey(key string) bool { return slices.Contains(preprocessingKeys, key) }

// IsResizeKey reports one of those that a variant which resizes otherwise does not inherit.
func IsResizeKey(key string) bool { return slices.Contains(resizeKeys, key) }

// readPreprocessing gives a variant the settings of its task's table, with its own keys in place of the task's.
func (v *Variant) readPreprocessing(own, task *tomlfile.Table, shared *Image) {
	for _, key := range preprocessingKeys {
		value := own.Value(key)
		if value == nil {
			continue
		}
		if v.Preprocessing == nil {
			v.Preprocessing = map[string]any{}
		}
		v.Preprocessing[key] = value
	}
	if v.Preprocessing == nil {
		return
	}
	resizesOtherwise := own.Has("resize") && own.Choice("resize", shared.usual.resizes...) != shared.Resize
	for _, key := range preprocessingKeys {
		if !resizesOtherwise || !IsResizeKey(key) {
			own.Inherit(task, key)
		}
	}
	image := *shared
	image.given = slices.DeleteFunc(slices.Clone(shared.given), IsPreprocessingKey)
	for _, key := range preprocessingKeys {
		if own.Has(key) {
			image.given = append(image.given, key)
		}
	}
	image.readPixelKeys(own)
	v.Image = &image
}
