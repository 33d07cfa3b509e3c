package decoder

import (
	"fmt"
	"maps"

	"edged/engine/internal/format/gguf"
	"edged/engine/internal/quant"
)

// Shorten cuts an open file down to its first layers, and to as large a part of its vocabulary. It keeps a quarter
// of the weights, but from one to four times leastBytes. What is left talks nonsense, but does the returned share
// of the model's work. The file must have passed Check.
func Shorten(file *gguf.File, leastBytes int) (share float64) {
	const leastLayers, rowMultiple = 2, 64
	architecture, _ := file.Metadata["general.architecture"].(string)
	count, _ := file.Metadata[architecture+".block_count"].(int64)
	whole := 0
	for _, t := range file.Tensors {
		whole += len(t.Data)
	}
	bytes := min(max(whole/4, leastBytes), 4*leastBytes)
	kept := max(int(count)*bytes/max(whole, 1), leastLayers)
	if kept >= int(count) {
		return 1
	}
	share = float64(kept) / float64(count)

	file.Metadata[architecture+".block_count"] = int64(kept)
	for key, value := range file.Metadata {
		if flags, perLayer := value.([]bool); perLayer && len(flags) == int(count) {
			file.Metadata[key] = flags[:kept]
		}
	}
	maps.DeleteFunc(file.Tensors, func(name string, _ *quant.Matrix) bool {
		var layer int
		_, err := fmt.Sscanf(name, "blk.%d.", &layer)
		return err == nil && layer >= kept
	})
	for _, name := range []string{"token_embd.weight", "output.weight"} {
		if t := file.Tensors[name]; t != nil {
			t.Rows = min(t.Rows, (int(share*float64(t.Rows))/rowMultiple+1)*rowMultiple)
			t.Data = t.Data[:t.Rows*t.RowBytes()]
		}
	}
	return share
}
