package accuracy

import (
	"bytes"
	"context"
	"slices"

	"edged/engine"
	"edged/task"
)

// maxRecordedBytes bounds what is kept of one request's runs, of which a tiled image has many.
const maxRecordedBytes = 256 << 20

// recording keeps a request's runs, so that the same image can be answered again without the model.
type recording struct {
	run   task.Run
	runs  []recordedRun
	bytes int
}

type recordedRun struct {
	call    task.Call
	outputs []engine.Tensor
}

func (r *recording) record(ctx context.Context, call task.Call) ([]engine.Tensor, error) {
	outputs, err := r.run(ctx, call)
	if err != nil || r.bytes > maxRecordedBytes {
		return outputs, err
	}
	call.Inputs = r.keep(call.Inputs)
	r.runs = append(r.runs, recordedRun{call, r.keep(outputs)})
	return outputs, nil
}

func (r *recording) keep(tensors []engine.Tensor) []engine.Tensor {
	kept := slices.Clone(tensors)
	for i, t := range kept {
		kept[i].Shape = slices.Clone(t.Shape)
		kept[i].Data = slices.Clone(t.Data)
		r.bytes += len(t.Data)
	}
	return kept
}

// replay runs the model only for a call that was not recorded.
func (r *recording) replay(ctx context.Context, call task.Call) ([]engine.Tensor, error) {
	same := func(a, b engine.Tensor) bool { return slices.Equal(a.Shape, b.Shape) && bytes.Equal(a.Data, b.Data) }
	for _, earlier := range r.runs {
		if earlier.call.Entry == call.Entry && slices.EqualFunc(earlier.call.Inputs, call.Inputs, same) {
			return earlier.outputs, nil
		}
	}
	return r.run(ctx, call)
}
