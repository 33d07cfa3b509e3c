package draft

import (
	"slices"
	"strings"
)

var (
	imageNetMean = []float64{0.485, 0.456, 0.406}
	imageNetStd  = []float64{0.229, 0.224, 0.225}
)

// Pillow's numbers for its filters, which transformers calls resample.
const (
	pillowBilinear = 2
	pillowBicubic  = 3
)

// processor is what one of transformers' image processors does with the keys that its file leaves out.
type processor struct {
	family    family
	resample  int
	mean, std []float64
	size      sides
	// square says that a lone number for size is the height and width, and not the shortest edge.
	square   bool
	crops    bool
	cropSize sides
	cropPct  float64

	raw          bool // it does not normalise
	aliased      bool // it resizes without antialiasing
	pads         bool
	sideMultiple int
}

// family names the processors that do more, or less, than resize, crop, rescale and normalise.
type family int

const (
	plainFamily family = iota
	convNeXtFamily
	efficientNetFamily
	levitFamily
	mobileViTFamily
	poolFormerFamily
	detrFamily
)

// processorNamed takes a class name of any age: ViTFeatureExtractor, ViTImageProcessor, ViTImageProcessorFast.
func processorNamed(class string) (processor, bool) {
	name := strings.ToLower(class)
	for _, suffix := range []string{"fast", "pil", "imageprocessor", "featureextractor"} {
		name = strings.TrimSuffix(name, suffix)
	}
	half := []float64{0.5, 0.5, 0.5}
	clipMean, clipStd := []float64{0.48145466, 0.4578275, 0.40821073}, []float64{0.26862954, 0.26130258, 0.27577711}
	square := func(side int) sides { return sides{Height: side, Width: side} }
	shortest := func(side int) sides { return sides{ShortestEdge: side} }
	detr := processor{family: detrFamily, resample: pillowBilinear, mean: imageNetMean, std: imageNetStd, size: sides{ShortestEdge: 800, LongestEdge: 1333}, pads: true}

	switch name {
	case "vit":
		return processor{resample: pillowBilinear, mean: half, std: half, size: square(224), square: true}, true
	case "deit":
		return processor{resample: pillowBicubic, mean: half, std: half, size: square(256), square: true, crops: true, cropSize: square(224)}, true
	case "beit":
		return processor{resample: pillowBicubic, mean: half, std: half, size: square(224), square: true, cropSize: square(224)}, true
	case "bit", "clip", "chineseclip":
		return processor{resample: pillowBicubic, mean: clipMean, std: clipStd, size: shortest(224), crops: true, cropSize: square(224)}, true
	case "blip":
		return processor{resample: pillowBicubic, mean: clipMean, std: clipStd, size: square(384), square: true}, true
	case "siglip":
		return processor{resample: pillowBicubic, mean: half, std: half, size: square(224)}, true
	case "pvt":
		return processor{resample: pillowBicubic, mean: imageNetMean, std: imageNetStd, size: square(224), square: true}, true
	case "dinov3vit":
		return processor{resample: pillowBilinear, mean: imageNetMean, std: imageNetStd, size: square(224), square: true}, true
	case "segformer":
		return processor{resample: pillowBilinear, mean: imageNetMean, std: imageNetStd, size: square(512), square: true}, true
	case "mobilenetv1", "mobilenetv2":
		return processor{resample: pillowBilinear, mean: half, std: half, size: shortest(256), crops: true, cropSize: square(224)}, true
	case "mobilevit":
		return processor{family: mobileViTFamily, resample: pillowBicubic, size: shortest(224), crops: true, cropSize: square(256), raw: true}, true
	case "convnext":
		return processor{family: convNeXtFamily, resample: pillowBicubic, mean: half, std: half, size: shortest(384), cropPct: 0.875}, true
	case "efficientnet":
		return processor{family: efficientNetFamily, resample: pillowBicubic, mean: half, std: half, size: square(346), square: true, cropSize: square(289)}, true
	case "levit":
		return processor{family: levitFamily, resample: pillowBicubic, mean: imageNetMean, std: imageNetStd, size: shortest(224), crops: true, cropSize: square(224)}, true
	case "poolformer":
		return processor{family: poolFormerFamily, resample: pillowBicubic, mean: imageNetMean, std: imageNetStd, size: shortest(224), crops: true, cropSize: square(224), cropPct: 0.9}, true
	case "detr", "conditionaldetr", "deformabledetr":
		return detr, true
	case "yolos":
		detr.sideMultiple = 16
		return detr, true
	case "rfdetr":
		detr.aliased = true
		return detr, true
	case "rtdetr":
		detr.size, detr.raw, detr.pads = square(640), true, false
		return detr, true
	}
	return processor{}, false
}

// processorOfModel names the processor that transformers picks by config.json's model_type, for a file that names none.
func processorOfModel(modelType string) string {
	for name, models := range map[string][]string{
		"vit":            {"vit_mae", "vit_msn", "swin", "swinv2", "swiftformer", "dinat", "ijepa"},
		"beit":           {"data2vec-vision"},
		"bit":            {"dinov2", "focalnet", "hiera"},
		"convnext":       {"convnextv2", "cvt", "regnet", "resnet"},
		"mobilevit":      {"mobilevitv2"},
		"pvt":            {"pvt_v2"},
		"detr":           {"table-transformer"},
		"deformabledetr": {"lw_detr"},
	} {
		if slices.Contains(models, modelType) {
			return name
		}
	}
	return strings.ReplaceAll(modelType, "_", "")
}
