package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"edged/agent/internal/serving"
	"edged/engine"
	"edged/internal/protocol/oip"
)

// maxIDBytes bounds the text that an answer repeats.
const maxIDBytes = 64 << 10

const exampleRequest = `{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [0.5, 1]}]}`

type inferRequest struct {
	ID         string                 `json:"id"`
	Parameters requestParameters      `json:"parameters"`
	Inputs     tensorList[inputEntry] `json:"inputs"`
	Outputs    tensorList[struct {
		Name       string     `json:"name"`
		Parameters parameters `json:"parameters"`
	}] `json:"outputs"`
}

type requestParameters struct {
	parameters
	sequenceParameters
}

// inferFields also admits what Triton's and KServe's clients send, where it cannot change an output.
func inferFields() fields {
	return fields{
		"":                   {"id", "inputs", "outputs", "parameters", "model_name"},
		"parameters":         {"binary_data_output", "priority", "timeout", "content_type", "sequence_id", "sequence_start", "sequence_end"},
		"inputs":             {"name", "datatype", "shape", "data", "parameters"},
		"inputs.parameters":  {"binary_data_size", "binary_data", "content_type"},
		"outputs":            {"name", "parameters"},
		"outputs.parameters": {"binary_data", "classification", "content_type"},
	}
}

type inputEntry struct {
	wireTensor
	Shape shape `json:"shape"`
}

// tensorList and shape stop at their limits while decoding. A plain slice
// would first turn megabytes of "{}," into gigabytes.
type (
	tensorList[T any] []T
	shape             []int
)

func (l *tensorList[T]) UnmarshalJSON(data []byte) error {
	var slots []*T
	var into any = &slots
	if bytes.Count(data, []byte(",")) >= maxTensors {
		bounded := new([maxTensors + 1]*T) // the decoder skips what does not fit an array
		slots, into = bounded[:], bounded
	}
	if err := json.Unmarshal(data, into); err != nil {
		return err
	}
	if len(slots) > maxTensors && slots[maxTensors] != nil {
		return fmt.Errorf("a list has more than %d tensors", maxTensors)
	}
	for _, slot := range slots {
		if slot != nil {
			*l = append(*l, *slot)
		}
	}
	return nil
}

var pointZero = regexp.MustCompile(`\.0+\b`)

func (s *shape) UnmarshalJSON(data []byte) error {
	if bytes.Count(data, []byte(",")) >= maxRank {
		return fmt.Errorf("a shape has more than %d dimensions", maxRank)
	}
	if bytes.ContainsRune(data, '.') { // some clients print every number as a float
		data = pointZero.ReplaceAll(data, nil)
	}
	return json.Unmarshal(data, (*[]int)(s))
}

// decodeInfer reads a request whose JSON takes jsonSize bytes of body, or with no size all of it.
func decodeInfer(body []byte, jsonSize string) (*inferRequest, []serving.Tensor, error) {
	var binary []byte
	if jsonSize != "" {
		n, err := strconv.Atoi(jsonSize)
		if err != nil || n <= 0 || n > len(body) {
			return nil, nil, serving.BadInput("%s is %.40q in a body of %d bytes: give the size of the JSON at its start", headerLength, jsonSize, len(body))
		}
		body, binary = body[:n], body[n:]
	}
	request := &inferRequest{}
	if err := json.Unmarshal(body, request); err != nil {
		return nil, nil, serving.BadInput("%s: send a request like %s, and with binary tensors the header %s",
			describeJSONError(err), exampleRequest, headerLength)
	}
	if err := inferFields().check(body); err != nil {
		return nil, nil, err
	}
	if len(request.ID) > maxIDBytes {
		return nil, nil, serving.BadInput(`"id" is longer than the limit of %d KiB: shorten it`, maxIDBytes>>10)
	}
	var inputs []serving.Tensor
	room := maxBodyBytes
	for _, entry := range request.Inputs {
		tensor, err := entry.decode(&binary, room)
		if errors.Is(err, errBodyTooLarge) {
			return nil, nil, fmt.Errorf("input %.80q has the shape %v, so %w", entry.Name, entry.Shape, err)
		} else if err != nil {
			return nil, nil, serving.BadInput("input %.80q %w", entry.Name, err)
		}
		room -= len(tensor.Data)
		inputs = append(inputs, serving.Tensor{Name: entry.Name, Tensor: tensor})
	}
	if len(binary) > 0 {
		return nil, nil, serving.BadInput("%d bytes follow the last binary input: check each binary_data_size", len(binary))
	}
	return request, inputs, nil
}

func describeJSONError(err error) string {
	var syntax *json.SyntaxError
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.As(err, &syntax) && syntax.Offset == 1:
		return fmt.Sprintf("the body is not JSON, which is UTF-8 with no byte order mark (%s)", syntax)
	case errors.As(err, &syntax):
		return fmt.Sprintf("the body is not JSON at byte %d (%s)", syntax.Offset, syntax)
	case errors.As(err, &mismatch):
		return fmt.Sprintf("%s cannot be a JSON %.40s", cmp.Or(mismatch.Field, "the body"), mismatch.Value)
	}
	return err.Error()
}

// decode takes the input's bytes from the front of binary, or parses its JSON data.
func (e inputEntry) decode(binary *[]byte, room int) (t engine.Tensor, err error) {
	t = engine.Tensor{Type: engine.DataType(oip.EngineType(e.Datatype)), Shape: e.Shape}
	size := t.Type.Size()
	if size == 0 {
		return t, fmt.Errorf("has the datatype %.40q: use FP32, FP16, FP64, INT8 to INT64, UINT8 to UINT64 or BOOL", e.Datatype)
	}
	if e.Shape == nil {
		return t, errors.New(`has no "shape": give its sizes, as in [1, 3, 224, 224]`)
	}
	for _, n := range e.Shape {
		if n < 0 {
			return t, fmt.Errorf("has the shape %v: give the real size of each dimension", e.Shape)
		}
		if n > room/max(size, 1) {
			return t, errBodyTooLarge
		}
		size *= n
	}
	switch declared := e.Parameters.BinaryDataSize; {
	case (declared == nil) == (e.Data == nil):
		err = errors.New(`needs either "data" or the parameter "binary_data_size"`)
	case declared == nil:
		t.Data, err = parseElements(e.Data, t.Type, t.Shape)
	case *declared != size:
		err = fmt.Errorf("has binary_data_size %d, but %s of shape %v takes %d bytes", *declared, e.Datatype, e.Shape, size)
	case len(*binary) < size:
		err = fmt.Errorf("needs %d bytes after the JSON, but %d are left: check %s", size, len(*binary), headerLength)
	default:
		t.Data, *binary = (*binary)[:size], (*binary)[size:]
	}
	return t, err
}
