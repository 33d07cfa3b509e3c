package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
)

const headerLength = "Inference-Header-Content-Length"

// Tensor is one input or output of a model.
type Tensor struct {
	Name     string `json:"name"`
	Datatype string `json:"datatype"` // as in the Open Inference Protocol: "FP32", "INT64" and so on
	Shape    []int  `json:"shape"`
	Data     []byte `json:"-"` // little-endian, row-major
}

// Inference is a model's outputs, in the graph's order.
type Inference struct {
	Origin
	Outputs []Tensor `json:"outputs"`
}

type binaryTensor struct {
	Tensor
	Parameters struct {
		Size int `json:"binary_data_size"`
	} `json:"parameters"`
}

type inferRequest struct {
	Inputs     []binaryTensor  `json:"inputs"`
	Parameters inferParameters `json:"parameters"`
}

type inferParameters struct {
	BinaryOutput  bool   `json:"binary_data_output"`
	SequenceID    string `json:"sequence_id,omitempty"`
	SequenceStart bool   `json:"sequence_start,omitempty"`
	SequenceEnd   bool   `json:"sequence_end,omitempty"`
}

// Infer runs a model on tensors, which travel as binary both ways.
func (c *Client) Infer(ctx context.Context, model string, inputs []Tensor) (*Inference, error) {
	return c.infer(ctx, model, inputs, inferParameters{})
}

func (c *Client) infer(ctx context.Context, model string, inputs []Tensor, parameters inferParameters) (*Inference, error) {
	parameters.BinaryOutput = true
	described := make([]binaryTensor, len(inputs))
	for i, in := range inputs {
		in.Shape = append([]int{}, in.Shape...) // a scalar's is [], not null
		described[i].Tensor, described[i].Parameters.Size = in, len(in.Data)
	}
	body, err := json.Marshal(inferRequest{described, parameters})
	if err != nil {
		return nil, err
	}
	header := http.Header{headerLength: {strconv.Itoa(len(body))}}
	parts := [][]byte{body}
	for _, in := range inputs {
		parts = append(parts, in.Data)
	}
	header, answer, err := c.call(ctx, http.MethodPost, modelPath(model)+"/infer", header, parts...)
	if err != nil {
		return nil, err
	}
	outputs, err := splitOutputs(answer, header.Get(headerLength))
	if err != nil {
		return nil, err
	}
	return &Inference{originOf(header), outputs}, nil
}

func splitOutputs(answer []byte, jsonSize string) ([]Tensor, error) {
	errSizes := errors.New("read edged's answer: its declared sizes do not match its body")
	if jsonSize == "" { // an answer without tensors has no binary part
		jsonSize = strconv.Itoa(len(answer))
	}
	n, err := strconv.Atoi(jsonSize)
	if err != nil || n < 0 || n > len(answer) {
		return nil, errSizes
	}
	described, err := decode[struct{ Outputs []binaryTensor }](answer[:n])
	if err != nil {
		return nil, err
	}
	var outputs []Tensor
	rest := answer[n:]
	for _, out := range described.Outputs {
		size := out.Parameters.Size
		if size < 0 || size > len(rest) {
			return nil, errSizes
		}
		out.Data, rest = rest[:size:size], rest[size:]
		outputs = append(outputs, out.Tensor)
	}
	return outputs, nil
}
