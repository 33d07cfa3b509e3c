package doctor

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/agent/internal/worker"
	"edged/client"
	"edged/engine"
	"edged/internal/protocol/problem"
	"edged/release/manifest"
)

const (
	side        = 32
	runPatience = 2 * time.Minute // a driver may compile slowly, or hang
)

var errWrong = errors.New("it computed a wrong result")

// untried is nil if a model may be run on the back end.
func (p Patient) untried(backend string) []finding {
	if p.MayTry == nil {
		return nil
	}
	objection := p.MayTry(backend)
	if objection == nil {
		return nil
	}
	return []finding{{Severity: client.SeverityNote, Text: "no model was tried, since " + objection.Error()}}
}

func (p Patient) runOnCPU(ctx context.Context) []finding {
	if note := p.untried(worker.CPU); note != nil {
		return note
	}
	ran, took, err := p.trial(ctx, worker.CPU)
	if err != nil {
		return []finding{problem.New(problem.WrongResult, worker.CPU, "a small model failed: %v", err)}
	}
	return []finding{good("a small model is right on %s, in %s", ran.Device, took)}
}

func (p Patient) runOnVulkan(ctx context.Context) []finding {
	if note := p.untried(worker.Vulkan); note != nil {
		return note
	}
	switch ran, took, err := p.trial(ctx, worker.Vulkan); {
	case errors.Is(err, errWrong):
		faulty := problem.New(problem.WrongResult, worker.Vulkan, "%s is faulty: %v", ran.Device, err)
		return []finding{withRemedy(faulty, "update the driver, and until then serve with --backend cpu")}
	case err != nil:
		return []finding{bad(problem.Vulkan, "a small model cannot run: %v", err)}
	case strings.Contains(ran.Device, "llvmpipe"):
		return []finding{bad(problem.Vulkan, "a small model is right on %s, in %s, but that is a software driver", ran.Device, took)}
	default:
		return []finding{good("a small model is right on %s (%s), in %s", ran.Device, ran.Precision, took)}
	}
}

// trial runs the model as the daemon would, in a worker, so that a driver's crash is only a finding.
func (p Patient) trial(ctx context.Context, backend string) (ran worker.Placement, took time.Duration, err error) {
	dir, err := os.MkdirTemp("", "edged-doctor")
	if err != nil {
		return ran, 0, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "square.onnx")
	if err := os.WriteFile(file, squareModel(), 0o600); err != nil {
		return ran, 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, runPatience)
	defer cancel()
	w, err := p.Start(ctx, worker.Spec{Variants: []manifest.Variant{{Entries: manifest.OneFile(file)}}, Backend: backend})
	if err != nil {
		return ran, 0, errors.New(strings.ReplaceAll(err.Error(), file+": ", ""))
	}
	defer w.Close()
	input, want := sample()
	began := time.Now()
	result, err := w.Run(ctx, worker.Call{Inputs: []engine.Tensor{{Type: engine.Float32, Shape: []int{side, side}, Data: input}}})
	took = time.Since(began).Round(10 * time.Microsecond)
	if err == nil {
		got := make([]float32, len(want))
		if _, err := binary.Decode(result.Outputs[0].Data, binary.LittleEndian, got); err != nil || !slices.Equal(got, want) {
			return result.Placement, took, fmt.Errorf("%w for a product of small whole numbers", errWrong)
		}
	}
	return result.Placement, took, err
}

// sample is a matrix and the model's answer to it, in whole numbers that even fp16 holds exactly.
func sample() (input []byte, want []float32) {
	x, want := make([]float32, side*side), make([]float32, side*side)
	for i := range x {
		x[i] = float32(i*i%7 - 2)
	}
	for i := range want {
		for k := range side {
			want[i] += x[i/side*side+k] * x[k*side+i%side]
		}
		want[i] = max(want[i], 0)
	}
	input, _ = binary.Append(nil, binary.LittleEndian, x) // floats always encode
	return input, want
}

// squareModel is y = Relu(x·x) in ONNX, whose field numbers these are.
func squareModel() []byte {
	field := func(tag protowire.Number, parts ...[]byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, tag, protowire.BytesType), slices.Concat(parts...))
	}
	number := func(tag protowire.Number, n uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, tag, protowire.VarintType), n)
	}
	text := func(tag protowire.Number, s string) []byte { return field(tag, []byte(s)) }
	dimension := field(1, number(1, side))
	matrix := field(2, field(1, number(1, 1), field(2, dimension, dimension)))
	graph := field(7,
		field(1, text(1, "x"), text(1, "x"), text(2, "square"), text(4, "MatMul")),
		field(1, text(1, "square"), text(2, "y"), text(4, "Relu")),
		field(11, text(1, "x"), matrix), field(12, text(1, "y"), matrix))
	return slices.Concat(number(1, 8), field(8, number(2, 17)), graph)
}
