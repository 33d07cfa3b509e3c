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
		request, inputs, err := decodeInfer(body, r.Header.Get(headerLength))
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

type wantedOutput struct {
	index  int
	binary bool
}

func (r *inferRequest) wantedOutputs(names []string) ([]wantedOutput, error) {
	var wanted []wantedOutput
	if len(r.Outputs) == 0 {
		for i := range names {
			wanted = append(wanted, wantedOutput{i, r.Parameters.BinaryDataOutput})
		}
	}
	for _, out := range r.Outputs {
		next := wantedOutput{slices.Index(names, out.Name), r.Parameters.BinaryDataOutput}
		switch {
		case next.index < 0:
			return nil, serving.BadInput("the model has no output %.80q: its outputs are %q", out.Name, names)
		case slices.ContainsFunc(wanted, func(w wantedOutput) bool { return w.index == next.index }):
			return nil, serving.BadInput("output %q is asked for twice", out.Name)
		case out.Parameters.Classification != 0 || out.Parameters.SharedMemory != "":
			return nil, serving.BadInput("output %q asks for Triton's classification or shared memory, which edged lacks: ask for the plain tensor", out.Name)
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
		out := outputs[want.index]
		tensor := describe(out.Name, out.Type, out.Shape)
		var err error
		if want.binary {
			tensor.Parameters.BinaryDataSize = new(len(out.Data))
			binary = append(binary, out.Data)
		} else if tensor.Data, err = formatElements(out.Tensor); err != nil {
			return refuse(http.StatusUnprocessableEntity,
				`output %q %w, which JSON cannot carry: check the inputs, or ask for binary with "parameters": {"binary_data_output": true}`, out.Name, err)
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
