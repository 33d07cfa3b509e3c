package decoder

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"edged/engine/internal/format/gguf"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/quant"
)

const (
	maxLayers = 512
	maxSize   = 1 << 24 // of anything else: tokens and positions pass through shaders as floats
	required  = -1
)

// weights is a file as one architecture reads it. It keeps its first error, and gives harmless values from then on.
type weights struct {
	file         *gguf.File
	architecture string
	sizes

	used    map[string]bool
	vectors map[string][]float32
	lacking graph.Unsupported
	err     error
}

type sizes struct {
	layerCount, width, vocabulary  int
	heads, cacheHeads, headWidth   int
	trainedContext                 int
	epsilon, ropeBase, ropeStretch float32
	ropeSections                   []int // see ops.Rotary
}

// read checks everything about a file that running it depends on.
func read(file *gguf.File) (*weights, error) {
	w := &weights{file: file, used: map[string]bool{}, vectors: map[string][]float32{}}
	w.architecture, _ = file.Metadata["general.architecture"].(string)
	w.checkFormats()
	if w.architecture == "" {
		w.fail("it has no general.architecture")
	} else if families[w.architecture] == nil {
		w.lacking.Add(fmt.Sprintf("the architecture %.40q (there are %s)", w.architecture, strings.Join(slices.Sorted(maps.Keys(families)), ", ")))
	} else {
		w.readSizes()
		w.checkFeatures()
		w.readRopeSections()
	}
	if w.err == nil && w.lacking == nil {
		w.build(shape{rows: 1, results: 1}, w.newCaches(1, 1, false))
		w.checkAllUsed()
	}
	if w.lacking != nil {
		return nil, w.lacking
	}
	if w.err != nil {
		return nil, fmt.Errorf("not a valid language model: %w; download or convert it again", w.err)
	}
	return w, nil
}

func (w *weights) fail(format string, args ...any) {
	w.err = cmp.Or(w.err, fmt.Errorf(format, args...))
}

func (w *weights) readSizes() {
	w.layerCount, w.width = w.integer("block_count", required), w.integer("embedding_length", required)
	w.trainedContext, w.heads = w.integer("context_length", required), w.integer("attention.head_count", required)
	w.cacheHeads = max(w.integer("attention.head_count_kv", w.heads), 1)
	w.headWidth = w.integer("attention.key_length", w.width/w.heads)
	w.epsilon, w.ropeBase = w.number("attention.layer_norm_rms_epsilon", required), w.number("rope.freq_base", 10_000)
	w.ropeStretch = cmp.Or(w.number("rope.scaling.factor", w.number("rope.scale_linear", 1)), 1)
	w.vocabulary = w.matrix("token_embd.weight", 0, w.width).Rows
	if w.heads%w.cacheHeads != 0 || w.layerCount > maxLayers || w.vocabulary > maxSize || w.ropeBase == 0 {
		w.fail("its sizes make no sense: %d layers, %d tokens, %d heads of which %d have keys, and a RoPE base of %v",
			w.layerCount, w.vocabulary, w.heads, w.cacheHeads, w.ropeBase)
	}
}

// readRopeSections is for models that also take images, whose rows have several positions.
func (w *weights) readRopeSections() {
	const key = "rope.dimension_sections"
	if w.setting(key) == nil {
		return
	}
	sections, _ := w.setting(key).([]int64)
	pairs := 0
	for _, size := range sections {
		if size < 0 || size > ops.MaxHeadWidth {
			w.fail("%s.%s is out of range", w.architecture, key)
		}
		w.ropeSections = append(w.ropeSections, int(size))
		pairs += int(size)
	}
	if len(sections) > ops.MaxPositions || 2*pairs != w.headWidth {
		w.fail("%s.%s is not up to %d numbers that add up to half a head", w.architecture, key, ops.MaxPositions)
	}
}

func (w *weights) checkFormats() {
	for _, name := range slices.Sorted(maps.Keys(w.file.Tensors)) {
		if format := w.file.Tensors[name].Format; !format.Supported() && len(w.lacking) < len(quant.Formats) {
			w.lacking.Add(fmt.Sprintf("the weight format %v (get the model's Q4_K_M or Q8_0 file, or make one with llama-quantize)", format))
		}
	}
	if parts, _ := w.file.Metadata["split.count"].(int64); parts > 1 {
		w.lacking.Add("a model split over several files (llama-gguf-split --merge joins them)")
	}
}

func (w *weights) checkFeatures() {
	switch kind, _ := w.setting("rope.scaling.type").(string); kind {
	case "none":
		w.ropeStretch = 1
	case "", "linear":
	default:
		w.lacking.Add(fmt.Sprintf("RoPE scaling of the type %.40q", kind))
	}
	refuse := func(when bool, what string) {
		if when && w.err == nil {
			w.lacking.Add(what)
		}
	}
	refuse(w.integer("expert_count", 0) > 0, "a mixture of experts")
	refuse(w.setting("attention.causal") == false, "attention that is not causal")
	refuse(w.number("final_logit_softcapping", 0) != 0, "soft-capped logits")
	refuse(w.integer("rope.dimension_count", w.headWidth) != w.headWidth, "RoPE on part of each head")
	refuse(w.integer("attention.value_length", w.headWidth) != w.headWidth, "values of another width than the keys")
	refuse(w.headWidth%8 != 0 || w.headWidth == 0 || w.headWidth > ops.MaxHeadWidth,
		fmt.Sprintf("heads %d wide (they must be a multiple of 8, up to %d)", w.headWidth, ops.MaxHeadWidth))
}

// checkAllUsed refuses a variant of the architecture, which would otherwise run and talk nonsense.
func (w *weights) checkAllUsed() {
	for _, name := range slices.Sorted(maps.Keys(w.file.Tensors)) {
		if !w.used[name] && w.err == nil {
			w.lacking.Add(fmt.Sprintf("the tensor %.80q in a %s model", name, w.architecture))
			return
		}
	}
}

func (w *weights) setting(key string) any { return w.file.Metadata[w.architecture+"."+key] }

func (w *weights) integer(key string, fallback int) int {
	v, isInteger := w.setting(key).(int64)
	switch {
	case w.setting(key) == nil && fallback != required:
		return fallback
	case !isInteger || v < 0 || v > maxSize || v == 0 && fallback == required:
		w.fail("%s.%s is missing or out of range", w.architecture, key)
		return 1
	}
	return int(v)
}

func (w *weights) number(key string, fallback float32) float32 {
	v, isNumber := w.setting(key).(float64)
	switch {
	case w.setting(key) == nil && fallback != required:
		return fallback
	case !isNumber || !(v >= 0 && v < math.MaxFloat32):
		w.fail("%s.%s is missing or out of range", w.architecture, key)
		return 1
	}
	return float32(v)
}

func (w *weights) has(name string) bool { return w.file.Tensors[name] != nil }

// matrix returns a tensor of the given shape. Zero rows stands for any number.
func (w *weights) matrix(name string, rows, columns int) *quant.Matrix {
	m := w.file.Tensors[name]
	switch w.used[name] = true; {
	case m == nil:
		w.fail("it has no tensor %s", name)
	case m.Columns != columns || m.Rows != cmp.Or(rows, m.Rows):
		w.fail("%s is %d×%d, where the model's sizes call for %d×%d", name, m.Rows, m.Columns, cmp.Or(rows, m.Rows), columns)
	default:
		return m
	}
	return &quant.Matrix{Rows: max(rows, 1), Columns: columns}
}

func (w *weights) vector(name string, length int) []float32 {
	if m := w.matrix(name, 1, length); w.err == nil && w.vectors[name] == nil {
		w.vectors[name] = m.Floats()
	}
	return w.vectors[name]
}
