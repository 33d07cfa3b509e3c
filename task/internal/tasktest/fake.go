// Package tasktest has models with made-up outputs, for the tests of tasks.
package tasktest

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"slices"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/media/picture"
)

// Release parses a model.toml of two variants, whose task has this table.
func Release(t testing.TB, kind, table string) *manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse(fmt.Appendf(nil, "name='m'\nversion='1'\ntask='%s'\nvariant=[{file='a.onnx'}, {file='b.onnx'}]\n[%[1]s]\n%s", kind, table))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// Subject is the task under test.
type Subject struct {
	Name string
	Load task.Load
}

// LoadTask loads a release that has no files.
func LoadTask(t testing.TB, subject Subject, table string) task.Fit {
	t.Helper()
	fit, err := subject.Load(Release(t, subject.Name, table), "")
	if err != nil {
		t.Fatal(err)
	}
	return fit
}

// Colours for Row.
var Red, Green, Blue = color.RGBA{255, 0, 0, 255}, color.RGBA{0, 255, 0, 255}, color.RGBA{0, 0, 255, 255}

// Fake is a model with fixed outputs, which remembers its latest inputs.
type Fake struct {
	Ports           []engine.Port
	Outputs, Inputs []engine.Tensor
}

// TakesImage makes a Fake with one input.
func TakesImage(element engine.DataType, shape []int, outputs ...engine.Tensor) *Fake {
	return &Fake{Ports: []engine.Port{{Name: "x", Type: element, Shape: shape}}, Outputs: outputs}
}

// Run implements task.Run.
func (f *Fake) Run(_ context.Context, call task.Call) ([]engine.Tensor, error) {
	f.Inputs = call.Inputs
	return f.Outputs, nil
}

// Fit fits a task with this table to the model, as for a signed release.
func (f *Fake) Fit(t testing.TB, subject Subject, table string) (task.Task, error) {
	t.Helper()
	return LoadTask(t, subject, table)(t.Context(), task.Model{Inputs: f.Ports, Outputs: make([]engine.Port, len(f.Outputs)), Run: f.Run})
}

// Answer fits the task, and asks it once.
func (f *Fake) Answer(t testing.TB, subject Subject, table string, request task.Request) (task.Answer, error) {
	t.Helper()
	fitted, err := f.Fit(t, subject, table)
	if err != nil {
		return task.Answer{}, err
	}
	return task.Do(t.Context(), fitted, request, f.Run)
}

// File asks about an encoded image.
func File(data []byte) task.Request { return task.Request{Image: picture.Image{Data: data}} }

// Row makes a PNG that is one pixel high.
func Row(colours ...color.Color) []byte {
	pixels := image.NewNRGBA(image.Rect(0, 0, len(colours), 1))
	for x, c := range colours {
		pixels.Set(x, 0, c)
	}
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, pixels)
	return encoded.Bytes()
}

// Near compares two lists.
func Near(a, b []float64, tolerance float64) bool {
	return slices.EqualFunc(a, b, func(a, b float64) bool { return math.Abs(a-b) <= tolerance })
}

// Vector makes a tensor of one axis.
func Vector(values ...float32) engine.Tensor {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return engine.Tensor{Type: engine.Float32, Shape: []int{len(values)}, Data: data}
}

// Shaped fills what values leave of the shape with zeros.
func Shaped(values []float32, shape ...int) engine.Tensor {
	count := 1
	for _, size := range shape {
		count *= size
	}
	t := Vector(append(values, make([]float32, count-len(values))...)...)
	t.Shape = shape
	return t
}
