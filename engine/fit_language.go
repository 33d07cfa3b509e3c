package engine

import (
	"edged/engine/internal/budget"
	"edged/engine/internal/cpu"
	"edged/engine/internal/decoder"
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
)

// language counts a GGUF model with its context full, and the plans that prompts of all lengths leave compiled.
func (f *fitting) language(path string) error {
	file, err := gguf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if f.Options.Backend == "auto" && f.place != onCPU && !suitsLanguage(f.place.ration.Target) {
		f.place, f.Choice = onCPU, "a software driver, or a GPU this small, is slower than the CPU"
	}
	outline, err := decoder.Sketch(file, f.config(f.place.accelerator(), f.place.wide()))
	if err != nil {
		return err
	}
	refuserFor := func(*graph.Graph) plan.Refuser { return nil }
	if f.place != onCPU {
		work := budget.Work{Target: f.place.ration.Target, Graphs: outline.Largest}
		layout := f.place.divide(work, f.Options, nil)
		refuserFor = func(g *graph.Graph) plan.Refuser { return layout.Apply(g, work.Target) }
		work.Graphs = outline.Usual
		need := work.Need(layout)
		f.GPU.Weights, f.GPU.Cache, f.Host.Weights = int64(need.Weights), int64(need.Cache), int64(need.Streamed)
		f.GPU.Activations = int64(min(need.AllWorking, f.place.ration.Bytes-need.Weights-need.Cache))
		f.addDriver(need.Steps / len(work.Graphs)) // layers share their pipelines, and so do most shapes
	}
	for i, g := range outline.Usual {
		parts, _ := plan.Parts(g, refuserFor(g))
		if weights, cache := decoder.OnCPU(parts); i == 0 {
			f.Host.Weights, f.Host.Cache = f.Host.Weights+int64(weights), int64(cache)
		}
		for _, part := range parts {
			f.Host.Activations += int64(cpu.Measure(part, f.kernels).Working)
		}
	}
	f.Host.Overhead += metadataBytes(file.Metadata)
	return nil
}

// metadataBytes is mostly the vocabulary, which is in the mapped file and is read more than once.
func metadataBytes(keys map[string]any) (total int64) {
	const copies, header = 4, 16
	for _, value := range keys {
		switch list := value.(type) {
		case []string:
			for _, text := range list {
				total += int64(header + len(text))
			}
		case []int64:
			total += 8 * int64(len(list))
		case []float64:
			total += 8 * int64(len(list))
		}
	}
	return copies * total
}
