package placement

import (
	"edged/engine/internal/budget"
	"edged/engine/internal/decoder"
	"edged/engine/internal/format"
)

// addDecoder counts a language model with its context full, and the plans that prompts of all lengths leave compiled.
// Its weights are mapped, so loading takes only what the driver needs.
func (e *estimator) addDecoder(path string) error {
	file, err := format.OpenWeights(path)
	if err != nil {
		return err
	}
	defer file.Close()
	e.needsTrial = e.heed(e.place.chooseForDecoder(e.options.DecoderOptions, file))
	if e.isTrial {
		decoder.Shorten(file, sampleBytes)
	}
	outline, err := decoder.Sketch(file, e.options.config(e.place))
	if err != nil {
		return err
	}
	var layout budget.Layout
	if e.place != onCPU {
		largest, err := outline.Largest()
		if err != nil {
			return err
		}
		layout = e.place.divide(largest, false, e.options.Options, nil)
	}
	usual, err := outline.Usual()
	if err != nil {
		return err
	}
	if e.place != onCPU {
		short, err := outline.Short()
		if err != nil {
			return err
		}
		usual = append(usual, short...)
	}
	parts := e.addPlans(usual, layout, nil)
	e.Host.Loading = max(parts.compiling, parts.uploading)
	e.Host.Overhead += metadataBytes(file.Metadata)
	// The plans stay on the heap, which grows by as much again before Go collects. Beside a GPU that is counted with each dispatch.
	if e.place == onCPU {
		e.Host.Overhead += 2 * leastHeapBytes
	}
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
