package task

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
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
	"edged/internal/manifest"
)

var red, green, blue = color.RGBA{255, 0, 0, 255}, color.RGBA{0, 255, 0, 255}, color.RGBA{0, 0, 255, 255}

func classifier(t testing.TB, table string, element engine.DataType, shape ...int) (*Classifier, error) {
	t.Helper()
	m, err := manifest.Parse([]byte("name='m'\nversion='1'\ntask='classify'\nvariant.file='m.onnx'\n[classify]\n" + table))
	if err != nil {
		t.Fatal(err)
	}
	return NewClassifier(m.Classify, m.Classify.Labels, []engine.Port{{Name: "x", Type: element, Shape: shape}})
}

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
		"open size":     {plain + "size = 2", []int{1, 1, -1, -1}, row(color.White), []float64{255, 255, 255, 255}},
		"transparent":   {plain, []int{1, 3, 1, 1}, row(color.Transparent), []float64{255, 255, 255}},
		"JPEG":          {plain, []int{1, 3, 1, 1}, greyJPEG.Bytes(), []float64{100, 100, 100}},
		"WebP":          {plain, []int{1, 3, 1, 1}, blueWebP, []float64{0, 0, 255}},
	} {
		for _, element := range []engine.DataType{engine.Float32, engine.Float16} {
			task, err := classifier(t, c.table, element, c.shape...)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			input, err := task.Input(t.Context(), c.file)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if got := floats(input); !near(got, c.want, 1e-3) {
				t.Errorf("%s as %s: got %v, want %v", name, element, got, c.want)
			}
		}
	}
	task, _ := classifier(t, "", engine.Uint8, 1, 3, 1, 1)
	if input, err := task.Input(t.Context(), row(color.RGBA{1, 128, 254, 255})); string(input.Data) != "\x01\x80\xfe" {
		t.Errorf("uint8: got %v, %v", input.Data, err)
	}
}

func TestCropFractionShrinksTheWindow(t *testing.T) {
	if got := (framing{224, 224, 0.875}).window(image.Rect(0, 0, 400, 256)); got != image.Rect(88, 16, 312, 240) {
		t.Errorf("got %v", got)
	}
}

func TestBadImages(t *testing.T) {
	claiming := func(width, height uint32) []byte {
		file := row(red)
		binary.BigEndian.PutUint32(file[16:], width)
		binary.BigEndian.PutUint32(file[20:], height)
		binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
		return file
	}
	task, _ := classifier(t, "", engine.Float32, 1, 3, 8, 8)
	for name, c := range map[string]struct {
		file []byte
		want error
	}{
		"empty":     {nil, ErrImage},
		"text":      {[]byte("cat.jpg"), ErrImage},
		"truncated": {row(red)[:45], ErrImage},
		"vast":      {claiming(8000, 8000), ErrImageSize},
		"long":      {claiming(1, 20_000), ErrImageSize},
	} {
		if _, err := task.Input(t.Context(), c.file); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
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
		task, _ := classifier(t, c.table, engine.Float32, 1, 3, 8, 8)
		got, err := task.Labels(vector(c.output...), 0)
		labels, scores := "", []float64(nil)
		for _, l := range got {
			labels, scores = labels+l.Label, append(scores, float64(l.Score))
		}
		if labels != c.labels || !near(scores, c.scores, 1e-4) || (err != nil) != (c.scores == nil) {
			t.Errorf("%q on %v: got %v, %v", c.table, c.output, got, err)
		}
	}
}

func TestModelsThatTakeNoImage(t *testing.T) {
	for want, shape := range map[string][]int{"not one image": {1, 784}, "no axis of 1 or 3": {1, 4, 8, 8}, "one number each": {1, 1, 8, 8}} {
		if _, err := classifier(t, "mean = [0, 0, 0]", engine.Float32, shape...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", shape, err, want)
		}
	}
}

func vector(values ...float32) engine.Tensor {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return engine.Tensor{Type: engine.Float32, Shape: []int{len(values)}, Data: data}
}
