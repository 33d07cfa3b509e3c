//go:build soak

package vulkan

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
	"edged/internal/npy"
	"edged/internal/testenv"
)

// addProbe adds what opening and profiling a device compile. Matrices are probed whether or not they are real.
func (c *catalogue) addProbe(offered *dispatch.MatrixUnits) {
	c.origin = "the probe"
	c.addSteps(dispatch.Probes(c.Target).Steps)
	if offered != nil {
		c.addSteps(dispatch.MatrixProbes(dispatch.Target{Limits: c.Limits, Half: true, Matrix: offered}, probeElement).Steps)
	}
}

// referenceGraphs are the optimised graphs of the reference models, by name. Planning does not change them.
func referenceGraphs(t *testing.T) map[string]*graph.Graph {
	t.Helper()
	inputs, _ := filepath.Glob(filepath.Join(filepath.Dir(testenv.Tool(t, "models/complete")), "*/input.npy"))
	graphs := map[string]*graph.Graph{}
	for _, input := range inputs {
		folder := filepath.Dir(input)
		source, err := onnx.ReadFile(filepath.Join(folder, "model.onnx"))
		if err != nil {
			t.Fatal(err)
		}
		var feed []tensor.Tensor
		for i := range source.Inputs {
			if i > 0 {
				input = filepath.Join(folder, fmt.Sprintf("input%d.npy", i))
			}
			array, err := npy.ReadFile(input)
			if err != nil {
				t.Fatal(err)
			}
			feed = append(feed, tensor.Tensor{Type: tensor.Type(array.Type), Shape: array.Shape, Data: array.Data})
		}
		if graphs[filepath.Base(folder)], err = enginetest.Optimized(source, feed); err != nil {
			t.Fatal(err)
		}
	}
	if len(graphs) == 0 {
		t.Fatal("there are no reference models")
	}
	return graphs
}

// kernelGraphs are the kernels' own test cases, which have operators that no reference model has.
func kernelGraphs(t *testing.T) map[string]*graph.Graph {
	t.Helper()
	graphs := map[string]*graph.Graph{}
	for name, layers := range kernelCases {
		m := enginetest.New(1)
		m.Output(layers(m))
		g, err := enginetest.Optimized(&m.Graph, m.Feed)
		if err != nil {
			t.Fatal(err)
		}
		graphs[name] = g
	}
	return graphs
}

func (c *catalogue) addGraphs(graphs map[string]*graph.Graph) {
	for _, c.origin = range slices.Sorted(maps.Keys(graphs)) {
		_, parts := plan.Parts(graphs[c.origin], c)
		for _, part := range parts {
			c.addSteps(dispatch.Build(part, c.Target).Steps)
		}
	}
}

// languageFamilies have the widths of a real model of each family. Two layers hold all that Q4_K_M mixes.
var languageFamilies = map[string]decodertest.Spec{
	"SmolLM2-135M": {Architecture: "llama", Layers: 2, Width: 576, Hidden: 1536, Vocabulary: 49152, Heads: 9, CacheHeads: 3, HeadWidth: 64},
	"Llama-3.2-1B": {Architecture: "llama", Layers: 2, Width: 2048, Hidden: 8192, Vocabulary: 128256, Heads: 32, CacheHeads: 8, HeadWidth: 64},
	"Qwen2.5-0.5B": {Architecture: "qwen2", Layers: 2, Width: 896, Hidden: 4864, Vocabulary: 151936, Heads: 14, CacheHeads: 2, HeadWidth: 64},
	"Qwen3-0.6B":   {Architecture: "qwen3", Layers: 2, Width: 1024, Hidden: 3072, Vocabulary: 151936, Heads: 16, CacheHeads: 8, HeadWidth: 128},
	"Gemma-3-1B":   {Architecture: "gemma3", Layers: 2, Width: 1152, Hidden: 6912, Vocabulary: 262144, Heads: 4, CacheHeads: 1, HeadWidth: 256},
}

// languageFiles adds to the families a model that deals every weight format out to its matrices.
var languageFiles = sync.OnceValue(func() map[string]*gguf.File {
	everyFormat := decodertest.Spec{
		Architecture: "llama", Layers: 2, Width: 1024, Hidden: 3072, Vocabulary: 4096, Heads: 16, CacheHeads: 8, HeadWidth: 64, Formats: quant.Formats,
	}
	files := map[string]*gguf.File{"every format": everyFormat.File()}
	for name, spec := range languageFamilies {
		files[name] = spec.File()
	}
	return files
})

func (c *catalogue) addLanguageModels(t *testing.T) {
	t.Helper()
	for _, c.origin = range slices.Sorted(maps.Keys(languageFiles())) {
		for _, int8Cache := range []bool{false, true} {
			file := *languageFiles()[c.origin] // a model closes its file
			m, err := decoder.Load(&file, decoder.Config{Accelerator: c, Wide: c.Matrix != nil, Slots: 8, Context: 2048, Int8Cache: int8Cache})
			if err != nil {
				t.Fatal(err)
			}
			feedEveryShape(t, m)
			m.Close()
		}
	}
}

// feedEveryShape decodes in batches of each size, early and late in the context, and reads prompts in slices of each size.
func feedEveryShape(t *testing.T, m *decoder.Model) {
	t.Helper()
	decode := func() {
		var feeds []decoder.Feed
		for slot := range m.Slots() {
			feeds = append(feeds, decoder.Feed{Slot: slot, Tokens: []int32{1}})
			decodertest.Step(t, m, feeds...)
		}
		decodertest.Step(t, m, decoder.Feed{Tokens: []int32{1}, Logits: 1})
	}
	decode()
	for tokens := 2; tokens <= 512; tokens *= 2 {
		decodertest.Step(t, m, decoder.Feed{Tokens: make([]int32, tokens)})
	}
	decode()
}
