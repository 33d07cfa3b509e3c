package serving

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"log/slog"
	"net"

	"edged/agent/internal/worker"
	"edged/release/shadow"
	"edged/task"
	"edged/task/chat"
)

// shadowOrder names the one variant that a shadow's process loads.
type shadowOrder struct {
	Dir, Name, Digest string
	Without           []string
	Lighter           bool // than the best, whose name for a lone input is the one that callers use
}

// ServeShadow is the other end of RunShadow. It answers each input as the daemon would, until the connection ends.
// It logs nothing and sends back no error's words, since those may quote an input.
func ServeShadow(conn net.Conn) {
	in, out := gob.NewDecoder(conn), gob.NewEncoder(conn)
	var order shadowOrder
	if in.Decode(&order) != nil {
		return
	}
	ctx := context.Background()
	r := NewRegistry(worker.InProcess, worker.CPU, slog.New(slog.DiscardHandler), func() {})
	defer r.Close()
	r.MarkStarted()
	if r.Activate(ctx, Source{Dir: order.Dir, Name: order.Name, Digest: order.Digest, Without: order.Without}, nil) != nil {
		return
	}
	var answer shadow.Answer
	for out.Encode(answer) == nil {
		var input replay
		if in.Decode(&input) != nil {
			return
		}
		if order.Lighter && len(input.Tensors) == 1 {
			input.Tensors[0].Name = ""
		}
		var err error
		answer, err = r.replay(ctx, order.Name, input)
		answer.Failed = err != nil
	}
}

func (r *Registry) replay(ctx context.Context, name string, input replay) (shadow.Answer, error) {
	if input.Called != "" {
		name = input.Called
	}
	lease, err := r.Lease(ctx, name, "")
	if err != nil {
		return shadow.Answer{}, err
	}
	defer lease.Done()
	switch {
	case input.Predict != nil:
		var request task.Request
		if err := json.Unmarshal(input.Predict, &request); err != nil {
			return shadow.Answer{}, err
		}
		request.Image.Data = input.Image
		answer, _, err := lease.Predict(ctx, request)
		return shadow.OfPrediction(lease.release.Manifest, answer), err
	case input.Chat != nil:
		var request chat.Request
		if err := json.Unmarshal(input.Chat, &request); err != nil {
			return shadow.Answer{}, err
		}
		hasContent := false
		summary, _, err := lease.Generate(ctx, request, func(_ Origin, d chat.Delta) error {
			hasContent = hasContent || shadow.HasContent(d)
			return nil
		})
		return shadow.Answer{Empty: !hasContent, Finish: summary.Finish}, err
	}
	outputs, _, err := lease.Infer(ctx, input.Tensors)
	return shadow.OfTensors(unnamed(outputs)), err
}
