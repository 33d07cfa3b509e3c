package compress

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"edged/engine/internal/format/gguf"
	"edged/engine/internal/quant"
)

// mixture is the formats of one kind of file. Each list is in order of choice, since a row must be whole blocks.
type mixture struct {
	fileType     int64
	usual, words []quant.Format // the vocabulary's tables suffer most from four bits
}

var mixtures = map[string]mixture{
	"Q8_0": {7, []quant.Format{quant.Q8_0}, []quant.Format{quant.Q8_0}},
	"Q4_K": {14, []quant.Format{quant.Q4_K, quant.Q5_0}, []quant.Format{quant.Q6_K, quant.Q8_0}},
	"Q4_0": {2, []quant.Format{quant.Q4_0}, []quant.Format{quant.Q6_K, quant.Q8_0}},
}

// Requantize writes the GGUF model at path with its matrices in format: "Q8_0", "Q4_K" or "Q4_0". No matrix grows.
func Requantize(ctx context.Context, to io.Writer, path, format string) error {
	mix, known := mixtures[format]
	if !known {
		return fmt.Errorf("there is no format %q: use Q8_0, Q4_K or Q4_0", format)
	}
	file, err := gguf.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer file.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for name, m := range file.Tensors {
		if !m.Format.Supported() {
			return fmt.Errorf("its tensor %q is in %v, which edged cannot read", name, m.Format)
		}
	}
	shrinks := false
	for name, m := range file.Tensors {
		choices := mix.usual
		if name == "output.weight" || name == "token_embd.weight" && file.Tensors["output.weight"] == nil {
			choices = mix.words
		}
		if target, ok := firstThatFits(choices, m); ok && strings.HasSuffix(name, ".weight") {
			shrinks = true
			group.Go(func() error { return recode(ctx, m, target) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	} else if !shrinks {
		return fmt.Errorf("%s would make none of its matrices smaller", format)
	}
	file.Metadata["general.file_type"], file.Metadata["general.quantization_version"] = mix.fileType, int64(2)
	return file.Write(to)
}

func firstThatFits(choices []quant.Format, m *quant.Matrix) (quant.Format, bool) {
	for _, f := range choices {
		if m.Columns%f.BlockWeights() == 0 {
			return f, m.Rows > 1 && f.Bytes(m.Columns) < m.RowBytes()
		}
	}
	return 0, false
}

func recode(ctx context.Context, m *quant.Matrix, target quant.Format) error {
	row, recoded := make([]float32, m.Columns), quant.Matrix{Format: target, Rows: m.Rows, Columns: m.Columns}
	recoded.Data = make([]byte, m.Rows*recoded.RowBytes())
	for i := 0; i < m.Rows && ctx.Err() == nil; i++ {
		m.Format.Decode(row, m.Row(i))
		target.Encode(recoded.Row(i), row)
	}
	m.Evict(0, m.Rows)
	*m = recoded
	return ctx.Err()
}
