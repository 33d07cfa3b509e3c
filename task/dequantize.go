package task

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"edged/engine"
)

// Dequantizing returns a Fit whose tasks see float32 in place of each quantised output of a model's main entry point.
func (fit Fit) Dequantizing() Fit {
	return func(ctx context.Context, model Model) (Task, error) {
		stored, run := storedOutputs(model.Outputs), model.Run
		if !slices.ContainsFunc(stored, func(p engine.Port) bool { return p.Scale != 0 }) {
			return fit(ctx, model)
		}
		model.Outputs = stored.asFloats()
		model.Run = func(ctx context.Context, call Call) ([]engine.Tensor, error) {
			outputs, err := run(ctx, call)
			return stored.dequantize(call, outputs), err
		}
		t, err := fit(ctx, model)
		if err != nil || Refusal(t) != nil {
			return t, err
		}
		return dequantizingTask{t, stored}, nil
	}
}

// storedOutputs are a model's, as its file has them.
type storedOutputs []engine.Port

func (s storedOutputs) asFloats() []engine.Port {
	ports := slices.Clone(s)
	for i, port := range s {
		if port.Scale != 0 {
			ports[i] = engine.Port{Name: port.Name, Type: engine.Float32, Shape: port.Shape}
		}
	}
	return ports
}

func (s storedOutputs) dequantize(call Call, outputs []engine.Tensor) []engine.Tensor {
	if call.Entry != "" {
		return outputs
	}
	outputs = slices.Clone(outputs)
	for i, t := range outputs {
		if s[i].Scale != 0 {
			outputs[i] = Dequantize(t, s[i])
		}
	}
	return outputs
}

// Dequantize returns the float32 numbers that the 8- or 16-bit integers of a quantised port stand for.
func Dequantize(t engine.Tensor, port engine.Port) engine.Tensor {
	count := len(t.Data) / t.Type.Size()
	data := make([]byte, 4*count)
	for i := range count {
		var q int
		switch t.Type {
		case engine.Int8:
			q = int(int8(t.Data[i]))
		case engine.Int16:
			q = int(int16(binary.LittleEndian.Uint16(t.Data[2*i:])))
		case engine.Uint16:
			q = int(binary.LittleEndian.Uint16(t.Data[2*i:]))
		default:
			q = int(t.Data[i])
		}
		binary.LittleEndian.PutUint32(data[4*i:], math.Float32bits(port.Scale*float32(q-port.Zero)))
	}
	return engine.Tensor{Type: engine.Float32, Shape: t.Shape, Data: data}
}

type dequantizingTask struct {
	Task
	stored storedOutputs
}

func (t dequantizingTask) Prepare(ctx context.Context, request Request) (Job, error) {
	job, err := t.Task.Prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	return &dequantizingJob{Job: job, stored: t.stored}, nil
}

type dequantizingJob struct {
	Job
	stored storedOutputs
	call   Call // the latest
}

func (j *dequantizingJob) Next() (call Call, more bool) {
	j.call, more = j.Job.Next()
	return j.call, more
}

func (j *dequantizingJob) Read(outputs []engine.Tensor) error {
	return j.Job.Read(j.stored.dequantize(j.call, outputs))
}
