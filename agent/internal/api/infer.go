package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"edged/agent/internal/sequence"
	"edged/agent/internal/serving"
	"edged/agent/internal/worker"
	"edged/engine"
)

// headerLength gives the size of the JSON at the start of a body that goes on in binary.
const headerLength = "Inference-Header-Content-Length"

// wireTensor is a tensor, or its description, in the Open Inference Protocol.
type wireTensor struct {
	Name       string          `json:"name"`
	Datatype   string          `json:"datatype"`
	Shape      []int           `json:"shape"`
	Parameters parameters      `json:"parameters,omitzero"`
	Data       json.RawMessage `json:"data,omitempty"`
}

type parameters struct {
	BinaryDataSize   *int  `json:"binary_data_size,omitempty"`
	BinaryData       *bool `json:"binary_data,omitempty"`
	BinaryDataOutput bool  `json:"binary_data_output,omitempty"`
	Classification   int   `json:"classification,omitempty"`
}

// inferResponse is followed by "outputs".
type inferResponse struct {
	ID           string `json:"id,omitempty"`
	ModelName    string `json:"model_name"`
	ModelVersion string `json:"model_version"`
}

// inferResult is the outputs that a caller asked for.
type inferResult struct {
	origin  serving.Origin
	outputs []output
}

// output is a tensor's description, and its data in one of two forms unless the description holds it.
type output struct {
	wireTensor
	binary   []byte
	elements *engine.Tensor // to be written as JSON
}

func (in inferResult) size() (size int) {
	for _, out := range in.outputs {
		size += len(out.Data) + len(out.binary)
		if out.elements != nil {
			size += len(out.elements.Data)
		}
	}
	return size
}

func (s *server) infer(w http.ResponseWriter, r *http.Request) error {
	c := callOf(r)
	if _, err := c.task(r); err != nil { // before the work of decoding
		return err
	}
	body, err := c.body(r)
	if err != nil {
		return err
	}
	if err := c.reserve(r, decodedSize(body, r.Header.Get(headerLength))); err != nil {
		return err
	}
	request, inputs, err := s.decodeRequest(r, body)
	if err != nil {
		return err
	}
	step, err := c.beginStep(r, request.Parameters.sequenceParameters)
	if err != nil {
		return err
	}
	if step != nil {
		defer step.Close()
	}
	result, err := withAnswerMemory(c, r, 0, func(lease *serving.Lease) (inferResult, error) {
		return runInference(worker.WithHolder(r.Context(), &c.outputs), lease, step, request, inputs)
	})
	if err != nil {
		return err
	}
	var binary [][]byte
	for _, out := range result.outputs {
		if out.Parameters.BinaryDataSize != nil {
			binary = append(binary, out.binary)
		}
	}
	setOrigin(w, result.origin)
	response := inferResponse{ID: request.ID, ModelName: result.origin.Model, ModelVersion: result.origin.Version}
	err = c.sendEncoded(w, r, func(to io.Writer) error {
		return writeWithList(to, response, "outputs", len(result.outputs), func(i int) error { return result.outputs[i].write(to) })
	}, binary...)
	if err == nil && step != nil { // so a caller who gets a refusal may send the request again
		step.Commit()
	}
	return err
}

// decodedSize bounds the memory for a copy of a body's JSON, and for its elements, of which "0," can take eight bytes.
func decodedSize(body []byte, jsonSize string) int {
	size, err := strconv.Atoi(jsonSize)
	if err != nil || size < 0 || size > len(body) {
		size = len(body)
	}
	return size + min(4*size, maxBodyBytes)
}

func runInference(ctx context.Context, lease *serving.Lease, step *sequence.Step, request *inferRequest, inputs []serving.Tensor) (inferResult, error) {
	if err := lease.TakesTensors(); err != nil {
		return inferResult{}, err
	}
	wanted, err := request.wantedOutputs(lease.OutputNames())
	if err != nil {
		return inferResult{}, err
	}
	if len(request.Outputs) == 0 {
		names, kept := lease.OutputNames(), lease.KeptOutputs(inputs)
		wanted = slices.DeleteFunc(wanted, func(w wantedOutput) bool { return slices.Contains(kept, names[w.index]) })
	}
	tensors, origin, err := lease.InferStep(ctx, step, inputs)
	if err != nil {
		return inferResult{}, err
	}
	if tensors == nil { // the request only ended a sequence
		wanted = nil
	}
	result := inferResult{origin: origin}
	for _, want := range wanted {
		out, err := want.from(tensors[want.index])
		if err != nil {
			return inferResult{}, err
		}
		result.outputs = append(result.outputs, out)
	}
	return result, nil
}

func (s *server) decodeRequest(r *http.Request, body []byte) (*inferRequest, []serving.Tensor, error) {
	if jsonSize := r.Header.Get(headerLength); jsonSize != "0" {
		return decodeInfer(body, jsonSize)
	}
	m, err := s.models.Model(r.Context(), r.PathValue("name"), "")
	if err != nil {
		return nil, nil, err
	}
	return decodeRaw(body, m.Inputs)
}

type wantedOutput struct {
	index   int
	binary  bool
	classes int // if set, the output's highest elements stand in for it
}

func (r *inferRequest) wantedOutputs(names []string) ([]wantedOutput, error) {
	var wanted []wantedOutput
	if len(r.Outputs) == 0 {
		for i := range names {
			wanted = append(wanted, wantedOutput{index: i, binary: r.Parameters.BinaryDataOutput})
		}
	}
	for _, out := range r.Outputs {
		next := wantedOutput{slices.Index(names, out.Name), r.Parameters.BinaryDataOutput, out.Parameters.Classification}
		switch {
		case next.index < 0:
			return nil, serving.BadInput("the model has no output %.80q: its outputs are %q", out.Name, names)
		case slices.ContainsFunc(wanted, func(w wantedOutput) bool { return w.index == next.index }):
			return nil, serving.BadInput("output %q is asked for twice", out.Name)
		case next.classes < 0:
			return nil, serving.BadInput("output %q asks for %d classes: use a whole number from 1", out.Name, next.classes)
		case out.Parameters.BinaryData != nil:
			next.binary = *out.Parameters.BinaryData
		}
		wanted = append(wanted, next)
	}
	return wanted, nil
}

func (want wantedOutput) from(tensor serving.Tensor) (out output, err error) {
	if want.classes > 0 {
		out.wireTensor, out.binary, err = topClasses(tensor, want.classes, want.binary)
		return out, err
	}
	out.wireTensor = describe(tensor.Name, tensor.Type, tensor.Shape)
	if want.binary {
		out.Parameters.BinaryDataSize = new(len(tensor.Data))
		out.binary = tensor.Data
	} else {
		out.elements = &tensor.Tensor
	}
	return out, nil
}

func (out output) write(w io.Writer) error {
	if out.elements == nil {
		return writeJSON(w, out.wireTensor)
	}
	err := writeWithList(w, out.wireTensor, "data", 1, func(int) error { return writeElements(w, *out.elements) })
	if errors.Is(err, errNotFinite) {
		return refuse(http.StatusUnprocessableEntity,
			`output %q %w, which JSON cannot carry: check the inputs, or ask for binary with "parameters": {"binary_data_output": true}`, out.Name, err)
	}
	return err
}
