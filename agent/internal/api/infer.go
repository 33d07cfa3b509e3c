package api

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"edged/agent/internal/serving"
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
	BinaryDataSize   *int   `json:"binary_data_size,omitempty"`
	BinaryData       *bool  `json:"binary_data,omitempty"`
	BinaryDataOutput bool   `json:"binary_data_output,omitempty"`
	Classification   int    `json:"classification,omitempty"`
	SharedMemory     string `json:"shared_memory_region,omitempty"`
}

type inferResponse struct {
	ID           string       `json:"id,omitempty"`
	ModelName    string       `json:"model_name"`
	ModelVersion string       `json:"model_version"`
	Outputs      []wireTensor `json:"outputs"`
}

func (s *server) infer(w http.ResponseWriter, r *http.Request) error {
	return s.withBody(w, r, func(lease *serving.Lease, body []byte) error {
		request, inputs, err := s.decodeRequest(r, body)
		if err != nil {
			return err
		}
		wanted, err := request.wantedOutputs(lease.OutputNames())
		if err != nil {
			return err
		}
		outputs, origin, err := lease.Infer(r.Context(), inputs)
		if err != nil {
			return err
		}
		setOrigin(w, origin)
		return sendOutputs(w, inferResponse{ID: request.ID, ModelName: origin.Model, ModelVersion: origin.Version}, wanted, outputs)
	})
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
		case out.Parameters.SharedMemory != "":
			return nil, serving.BadInput("output %q asks for Triton's shared memory, which edged lacks: ask for the plain tensor", out.Name)
		case out.Parameters.BinaryData != nil:
			next.binary = *out.Parameters.BinaryData
		}
		wanted = append(wanted, next)
	}
	return wanted, nil
}

func sendOutputs(w http.ResponseWriter, response inferResponse, wanted []wantedOutput, outputs []serving.Tensor) error {
	var binary [][]byte
	for _, want := range wanted {
		tensor, data, err := want.encode(outputs[want.index])
		if err != nil {
			return err
		}
		if want.binary {
			binary = append(binary, data)
		}
		response.Outputs = append(response.Outputs, tensor)
	}
	header, err := json.Marshal(response)
	if err != nil {
		return err
	}
	if binary != nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set(headerLength, strconv.Itoa(len(header)))
	}
	send(w, http.StatusOK, append([][]byte{header}, binary...)...)
	return nil
}

// encode describes an output, and returns the bytes that follow the JSON if it goes as binary.
func (want wantedOutput) encode(out serving.Tensor) (tensor wireTensor, data []byte, err error) {
	if want.classes > 0 {
		return topClasses(out, want.classes, want.binary)
	}
	tensor = describe(out.Name, out.Type, out.Shape)
	if want.binary {
		tensor.Parameters.BinaryDataSize = new(len(out.Data))
		return tensor, out.Data, nil
	}
	if tensor.Data, err = formatElements(out.Tensor); err != nil {
		err = refuse(http.StatusUnprocessableEntity,
			`output %q %w, which JSON cannot carry: check the inputs, or ask for binary with "parameters": {"binary_data_output": true}`, out.Name, err)
	}
	return tensor, nil, err
}
