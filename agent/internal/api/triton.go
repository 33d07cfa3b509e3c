package api

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"

	"edged/agent/internal/serving"
	"edged/engine"
	"edged/internal/protocol/oip"
)

// This file holds what Triton adds to the Open Inference Protocol, and its clients expect.

// maxClasses bounds the classes in one output, whose text is several times the size of its tensor.
const maxClasses = 1 << 16

func (s *server) repositoryIndex(w http.ResponseWriter, r *http.Request) error {
	onlyReady, err := wantsOnlyReady(r)
	if err != nil {
		return err
	}
	index := []map[string]string{}
	for _, m := range s.loadedModels(r) {
		if onlyReady && !m.Ready {
			continue
		}
		entry := map[string]string{"name": m.Name, "version": m.Version, "state": "READY"}
		if !m.Ready {
			entry["state"], entry["reason"] = "UNAVAILABLE", m.Problem
		}
		index = append(index, entry)
	}
	return sendJSON(w, http.StatusOK, index)
}

func wantsOnlyReady(r *http.Request) (bool, error) {
	const maxIndexRequestBytes = 4 << 10
	body, err := io.ReadAll(io.LimitReader(r.Body, maxIndexRequestBytes))
	body = bytes.TrimSpace(body)
	if err == nil && len(body) == 0 {
		return false, nil
	}
	var request struct{ Ready bool }
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err != nil {
		return false, serving.BadInput(`%s: send no body, or {"ready": true} for only the models that are ready`, describeJSONError(err))
	}
	return request.Ready, fields{"": {"ready"}}.check(body)
}

// modelConfig gives a batch size of zero, which tells clients that the dimensions are complete.
func (s *server) modelConfig(w http.ResponseWriter, r *http.Request) error {
	m, err := s.model(w, r)
	if err != nil {
		return err
	}
	configure := func(ports []engine.Port) []map[string]any {
		list := []map[string]any{}
		for _, port := range describePorts(ports) {
			list = append(list, map[string]any{"name": port.Name, "data_type": "TYPE_" + port.Datatype, "dims": port.Shape})
		}
		return list
	}
	config := map[string]any{"name": r.PathValue("name"), "platform": platform, "max_batch_size": 0, "input": configure(m.Inputs), "output": configure(m.Outputs)}
	if m.Stateful {
		config["sequence_batching"] = map[string]any{"max_sequence_idle_microseconds": m.SequenceIdle.Microseconds()}
	}
	return sendJSON(w, http.StatusOK, config)
}

// decodeRaw takes a body with no JSON as the only input. Its size settles one open dimension.
func decodeRaw(body []byte, ports []engine.Port) (*inferRequest, []serving.Tensor, error) {
	if len(ports) != 1 {
		return nil, nil, serving.BadInput("%s is 0, but the model has %d inputs: describe them in JSON", headerLength, len(ports))
	}
	port := ports[0]
	shape, size := slices.Clone(port.Shape), port.Type.Size()
	open := slices.IndexFunc(shape, func(n int) bool { return n < 0 })
	for i, n := range shape {
		switch {
		case i == open:
		case n < 0:
			return nil, nil, serving.BadInput("%s is 0, but the input's shape %v has several open sizes: describe it in JSON", headerLength, port.Shape)
		case n > maxBodyBytes/max(size, 1):
			return nil, nil, errBodyTooLarge
		default:
			size *= n
		}
	}
	if open >= 0 {
		shape[open] = len(body) / max(size, 1)
		size *= shape[open]
	}
	if size != len(body) {
		return nil, nil, serving.BadInput("%d bytes do not make a %s tensor of shape %v", len(body), oip.Datatype(string(port.Type)), port.Shape)
	}
	input := serving.Tensor{Name: port.Name, Tensor: engine.Tensor{Type: port.Type, Shape: shape, Data: body}}
	return &inferRequest{Parameters: requestParameters{parameters: parameters{BinaryDataOutput: true}}}, []serving.Tensor{input}, nil
}

// topClasses turns each row of a batch into its count highest elements, as "score:index" texts.
func topClasses(out serving.Tensor, count int, asBinary bool) (wireTensor, []byte, error) {
	tensor, rows := wireTensor{Name: out.Name, Datatype: "BYTES"}, 1
	if len(out.Shape) > 1 {
		rows, tensor.Shape = out.Shape[0], []int{out.Shape[0]}
	}
	rowBytes := len(out.Data) / max(rows, 1)
	count = min(count, rowBytes/out.Type.Size())
	if rows*count > maxClasses {
		return tensor, nil, serving.BadInput("output %q would have %d classes: ask for at most %d, or for the plain tensor", out.Name, rows*count, maxClasses)
	}
	tensor.Shape = append(tensor.Shape, count)
	texts, packed := []string{}, []byte{}
	for row := range slices.Chunk(out.Data, max(rowBytes, 1)) {
		for _, text := range bestOfRow(row, out.Type, count) {
			texts = append(texts, text)
			packed = append(binary.LittleEndian.AppendUint32(packed, uint32(len(text))), text...)
		}
	}
	if asBinary {
		tensor.Parameters.BinaryDataSize = new(len(packed))
		return tensor, packed, nil
	}
	var err error
	tensor.Data, err = json.Marshal(texts)
	return tensor, nil, err
}

// bestOfRow keeps no more than twice count candidates, however long the row.
func bestOfRow(row []byte, element engine.DataType, count int) (texts []string) {
	type class struct {
		score float64
		index int
	}
	var best []class
	trim := func() {
		slices.SortStableFunc(best, func(a, b class) int { return cmp.Compare(b.score, a.score) })
		best = best[:count]
	}
	var text []byte
	size := element.Size()
	for index := range len(row) / size {
		var padded [8]byte
		copy(padded[:size], row[index*size:])
		text, _ = appendElement(text[:0], binary.LittleEndian.Uint64(padded[:]), element)
		score, err := strconv.ParseFloat(string(text), 64)
		if err != nil { // true or false
			score = math.Min(float64(padded[0]), 1)
		}
		best = append(best, class{score, index})
		if len(best) > 2*count {
			trim()
		}
	}
	trim()
	for _, c := range best {
		texts = append(texts, fmt.Sprintf("%g:%d", c.score, c.index))
	}
	return texts
}
