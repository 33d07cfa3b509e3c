package draft

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"edged/engine"
	"edged/release/manifest"
)

// alone is the drafter that one variant would have if it were the only one.
func (d *drafter) alone(variant int) *drafter {
	single := *d
	single.variants = d.variants[variant : variant+1]
	single.models = d.models[variant : variant+1]
	if variant > 0 {
		single.notes = d.lighterNotes[variant-1]
	}
	return &single
}

// writeVariants gives each lighter variant the keys in which its images must differ from the best one's. heads has each variant's.
func (d *drafter) writeVariants(t *table, heads []string) {
	best, _ := d.imageInput()
	t.variantLines = make([][]string, len(d.models))
	for i := 1; i < len(d.models); i++ {
		single := d.alone(i)
		input, isImage := single.imageInput()
		if !isImage {
			continue // which the trials report
		}
		// A quantised or resized copy of the best may have lost the evidence that the best has.
		mayBeCopy := heads[i] == heads[0] && input.Name == best.Name && input.Type == best.Type
		if mayBeCopy {
			single.notes.yoloTask = cmp.Or(single.notes.yoloTask, d.notes.yoloTask)
			single.notes.yoloSize = orList(single.notes.yoloSize, d.notes.yoloSize)
		}
		if mayBeCopy && single.notes.levels.white == 0 {
			single.notes.levels = d.notes.levels
		}
		if mayBeCopy && single.notes.training.source == "" {
			single.notes.training = d.notes.training
		}
		own := table{task: t.task}
		single.writeTraining(&own, input, single.usual(t.task, heads[i]))
		if input.Scale != 0 && own.value("pixel_max") == nil && t.value("pixel_max") != nil {
			own.spellOutIntegers(input)
		}
		t.variantLines[i] = differences(own, *t)
		t.assumed = cmp.Or(t.assumed, own.assumed)
	}
}

// spellOutIntegers sets the levels under which black is a quantised input's least integer, and white its greatest.
func (t *table) spellOutIntegers(input engine.Port) {
	black := float64(input.Zero)
	if input.Type == engine.Int8 {
		black -= math.MinInt8
	}
	t.set("pixel_max", 1.0, "")
	t.set("mean", []float64{tidy(black / 255)}, "")
	t.set("std", []float64{tidy(1 / (255 * float64(input.Scale)))}, "")
}

// differences gives the lines that make the images of shared into those of own.
func differences(own, shared table) []string {
	// These undo a key that the variant's own table would leave out.
	neutral := []setting{{"channels", manifest.ChannelsRGB}, {"pixel_max", 255.0}, {"mean", []float64{0}}, {"std", []float64{1}}}
	if own.value("resize") == shared.value("resize") {
		neutral = append(neutral, setting{"pad_at", manifest.PadAround}, setting{"pad", manifest.UsualPad})
	}
	settings := slices.Clone(own.settings)
	for _, s := range neutral {
		if own.value(s.key) == nil && shared.value(s.key) != nil {
			settings = append(settings, s)
		}
	}
	resizesOtherwise := own.value("resize") != shared.value("resize")
	var lines []string
	for _, s := range settings {
		applies := manifest.IsPreprocessingKey(s.key) || s.key == "size" && own.value("resize") != manifest.ResizeFit
		isInherited := !resizesOtherwise || !manifest.IsResizeKey(s.key)
		if applies && (!isInherited || !reflect.DeepEqual(s.value, shared.value(s.key))) {
			lines = append(lines, line(s.key, s.value, ""))
		}
	}
	return lines
}
