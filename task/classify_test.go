package task

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"math"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/media/picture"
)

var red, green, blue = color.RGBA{255, 0, 0, 255}, color.RGBA{0, 255, 0, 255}, color.RGBA{0, 0, 255, 255}

// fake is a model with fixed outputs, which remembers its latest inputs.
type fake struct {
	ports           []engine.Port
	names           []string
	outputs, inputs []engine.Tensor
}

func takesImage(element engine.DataType, shape []int, outputs ...engine.Tensor) *fake {
	return &fake{ports: []engine.Port{{Name: "x", Type: element, Shape: shape}}, outputs: outputs}
}

func (f *fake) run(_ context.Context, inputs []engine.Tensor) ([]engine.Tensor, error) {
	f.inputs = inputs
	return f.outputs, nil
}

func (f *fake) fit(t testing.TB, kind, table string) (Task, error) {
	t.Helper()
	m, err := manifest.Parse(fmt.Appendf(nil, "name='m'\nversion='1'\ntask='%s'\nvariant.file='m.onnx'\n[%[1]s]\n%s", kind, table))
	if err != nil {
		t.Fatal(err)
	}
	fit, err := Load(m, "testdata")
	if err != nil {
		t.Fatal(err)
	}
	outputs := make([]engine.Port, len(f.outputs))
	for i, name := range f.names {
		outputs[i].Name = name
	}
	return fit(t.Context(), Model{Inputs: f.ports, Outputs: outputs, Run: f.run})
}

func (f *fake) answer(t testing.TB, kind, table string, request Request) (Answer, error) {
	t.Helper()
	task, err := f.fit(t, kind, table)
	if err != nil {
		return Answer{}, err
	}
	return task.Do(t.Context(), request, f.run)
}

func file(data []byte) Request { return Request{Image: picture.Image{Data: data}} }

func row(colours ...color.Color) []byte {
	picture := image.NewNRGBA(image.Rect(0, 0, len(colours), 1))
	for x, c := range colours {
		picture.Set(x, 0, c)
	}
	var file bytes.Buffer
	_ = png.Encode(&file, picture)
	return file.Bytes()
}

func near(a, b []float64, tolerance float64) bool {
	return slices.EqualFunc(a, b, func(a, b float64) bool { return math.Abs(a-b) <= tolerance })
}

func TestPixelsReachTheTensor(t *testing.T) {
	const plain = "pixel_max = 255\n"
	solid := image.NewRGBA(image.Rect(0, 0, 16, 16))
	draw.Draw(solid, solid.Rect, image.NewUniform(color.Gray{100}), image.Point{}, draw.Src)
	var greyJPEG bytes.Buffer
	if err := jpeg.Encode(&greyJPEG, solid, nil); err != nil {
		t.Fatal(err)
	}
	blueWebP, _ := base64.StdEncoding.DecodeString("UklGRhwAAABXRUJQVlA4TA8AAAAvAUAAAAcQ0f/+ByKi/wEA")

	for name, c := range map[string]struct {
		table string
		shape []int
		file  []byte
		want  []float64
	}{
		"planes":        {plain, []int{-1, 3, 1, 2}, row(red, green), []float64{255, 0, 0, 255, 0, 0}},
		"channels last": {plain, []int{1, 2, 1, 3}, row(green), []float64{0, 255, 0, 0, 255, 0}},
		"BGR":           {plain + "channels = 'BGR'", []int{1, 3, 1, 1}, row(red), []float64{0, 0, 255}},
		"grey":          {"", []int{1, 1, 1, 2}, row(red, color.White), []float64{76.0 / 255, 1}},
		"ImageNet":      {"", []int{1, 3, 1, 1}, row(red), []float64{2.2489, -2.0357, -1.8044}},
		"mean and std":  {"mean = 0.5\nstd = [0.5, 0.25, 1]", []int{1, 3, 1, 1}, row(red), []float64{1, -2, -0.5}},
		"centre crop":   {plain, []int{1, 3, 1, 1}, row(red, green, blue), []float64{0, 255, 0}},
		"stretch":       {plain + "resize = 'stretch'", []int{1, 3, 1, 1}, row(red, green, blue), []float64{73, 109, 73}},
		"letterbox":     {plain + "resize = 'letterbox'\npad = 9", []int{1, 1, 3, 1}, row(color.White), []float64{9, 255, 9}},
		"open size":     {plain + "size = 2", []int{1, 1, -1, -1}, row(color.White), []float64{255, 255, 255, 255}},
		"transparent":   {plain, []int{1, 3, 1, 1}, row(color.Transparent), []float64{255, 255, 255}},
		"JPEG":          {plain, []int{1, 3, 1, 1}, greyJPEG.Bytes(), []float64{100, 100, 100}},
		"WebP":          {plain, []int{1, 3, 1, 1}, blueWebP, []float64{0, 0, 255}},
	} {
		for _, element := range []engine.DataType{engine.Float32, engine.Float16} {
			model := takesImage(element, c.shape, vector(1))
			if _, err := model.answer(t, "classify", c.table, file(c.file)); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if got := floats(model.inputs[0]); !near(got, c.want, 1e-3) {
				t.Errorf("%s as %s: got %v, want %v", name, element, got, c.want)
			}
		}
	}
	model := takesImage(engine.Uint8, []int{1, 3, 1, 1}, vector(1))
	if _, err := model.answer(t, "classify", "", file(row(color.RGBA{1, 128, 254, 255}))); string(model.inputs[0].Data) != "\x01\x80\xfe" {
		t.Errorf("uint8: got %v, %v", model.inputs, err)
	}
}

func TestScores(t *testing.T) {
	infinity := float32(math.Inf(1))
	for _, c := range []struct {
		table  string
		output []float32
		labels string
		scores []float64
	}{
		{"labels = ['a', 'b', 'c']", []float32{1000, 1001, -infinity}, "bac", []float64{0.7311, 0.2689, 0}},
		{"top_k = 2", []float32{0.1, 0.2, 0.7}, "21", []float64{0.7, 0.2}},
		{"scores = 'softmax'", []float32{0, 1}, "10", []float64{0.7311, 0.2689}},
		{"scores = 'sigmoid'", []float32{0, 0}, "01", []float64{0.5, 0.5}},
		{"scores = 'raw'", []float32{-3, 9}, "10", []float64{9, -3}},
		{"", []float32{1, infinity}, "", nil},
		{"top_k = 1", []float32{1, float32(math.NaN())}, "", nil},
		{"labels = ['a']", []float32{1, 2}, "", nil},
	} {
		got, err := takesImage(engine.Float32, []int{1, 3, 8, 8}, vector(c.output...)).answer(t, "classify", c.table, file(row(red)))
		labels, scores := "", []float64(nil)
		for _, l := range got.Labels {
			labels, scores = labels+l.Label, append(scores, float64(l.Score))
		}
		if labels != c.labels || !near(scores, c.scores, 1e-4) || (err != nil) != (c.scores == nil) {
			t.Errorf("%q on %v: got %v, %v", c.table, c.output, got, err)
		}
	}
}

func TestModelsThatTakeNoImage(t *testing.T) {
	for want, shape := range map[string][]int{"not one image": {1, 784}, "no axis of 1 or 3": {1, 4, 8, 8}, "one number each": {1, 1, 8, 8}} {
		if _, err := takesImage(engine.Float32, shape, vector(1)).fit(t, "classify", "mean = [0, 0, 0]"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", shape, err, want)
		}
	}
}

func vector(values ...float32) engine.Tensor {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return engine.Tensor{Type: engine.Float32, Shape: []int{len(values)}, Data: data}
}
