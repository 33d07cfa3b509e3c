package draft

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/draw"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
	"edged/task/media/picture"
)

var onCPU = engine.Options{Backend: "cpu"}

// sharedModel returns a folder that holds the model as net.onnx, and these files.
func sharedModel(t *testing.T, name string, files map[string]string) string {
	t.Helper()
	dir := folderWith(t, files)
	if err := os.Symlink(testenv.Shared(t, "models/"+name), filepath.Join(dir, "net.onnx")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func sharedFile(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(testenv.Shared(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// answerSigned asks net.onnx as a device does whose release was signed with this model.toml.
func answerSigned(t *testing.T, dir, text string, request task.Request) task.Answer {
	t.Helper()
	m, err := manifest.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	fit, err := catalog.Load(m, dir)
	if err != nil {
		t.Fatal(err)
	}
	opened, err := engine.Open(filepath.Join(dir, "net.onnx"), onCPU)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	model := task.Direct(opened, manifest.Size{})
	model.Strict = false
	fitted, err := fit.Variant(t.Context(), m, 0, model)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := task.Do(t.Context(), fitted, request, model.Run)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func about(data []byte) task.Request { return task.Request{Image: picture.Image{Data: data}} }

func wantBest(t *testing.T, answer task.Answer, label string, box task.Box, pixels float64) {
	t.Helper()
	if len(answer.Detections) == 0 {
		t.Fatal("it finds nothing")
	}
	best := answer.Detections[0]
	gaps := []float32{best.Box.Left - box.Left, best.Box.Top - box.Top, best.Box.Right - box.Right, best.Box.Bottom - box.Bottom}
	if best.Label.Label != label || slices.ContainsFunc(gaps, func(gap float32) bool { return math.Abs(float64(gap)) > pixels }) {
		t.Errorf("got %v, want %s at %v", best, label, box)
	}
}

// The box is that of ONNX Runtime, with OpenCV's resize and a NumPy decoding.
func TestADraftOfYOLOXFindsTheRightBoxes(t *testing.T) {
	labels := string(sharedFile(t, "models/coco-labels.txt"))
	dir := sharedModel(t, "yolox-nano.onnx", map[string]string{"labels.txt": labels})
	models := []string{filepath.Join(dir, "net.onnx")}
	d, err := For(t.Context(), models, onCPU)
	if err != nil || d.Detect == nil || d.Detect.Head != manifest.HeadYOLOX {
		t.Fatalf("got %s, %v", d.Text, err)
	}
	answer := answerSigned(t, dir, d.Text, about(sharedFile(t, "indoor/2007_000027.jpg")))
	wantBest(t, answer, "tvmonitor", task.Box{Left: 0, Top: 13.5, Right: 170.1, Bottom: 225.8}, 0.9)

	if err := os.WriteFile(filepath.Join(dir, "labels.txt"), []byte(labels+"\nspare"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := For(t.Context(), models, onCPU); err == nil || !strings.Contains(err.Error(), "score 80 classes, but detect.labels has 81") {
		t.Errorf("with a label too many: got %v", err)
	}
}

// crowd is 14 by 9 copies of the astronaut's face.
func crowd(t *testing.T) task.Request {
	t.Helper()
	photo, err := png.Decode(bytes.NewReader(sharedFile(t, "images/astronaut.png")))
	if err != nil {
		t.Fatal(err)
	}
	const width, height = 69, 80
	faces := image.NewRGBA(image.Rect(0, 0, 14*width, 9*height))
	for i := range 126 {
		place := image.Rect(0, 0, width, height).Add(image.Pt(i%14*width, i/14*height))
		draw.BiLinear.Scale(faces, place, photo, image.Rect(160, 40, 290, 195), draw.Src, nil)
	}
	var file bytes.Buffer
	if err := png.Encode(&file, faces); err != nil {
		t.Fatal(err)
	}
	return about(file.Bytes())
}

func TestADraftOfUltraFaceSaysWhenItCutsACrowd(t *testing.T) {
	dir := sharedModel(t, "ultraface-rfb-320.onnx", nil)
	d, err := For(t.Context(), []string{filepath.Join(dir, "net.onnx")}, onCPU)
	if err != nil {
		t.Fatal(err)
	}
	if d.Detect.Given("boxes_output") || d.Detect.Given("scores_output") {
		t.Errorf("a device of the first release would refuse the keys of\n%s", d.Text)
	}
	request := crowd(t)
	for topK, want := range map[int]string{0: "100 true", 126: "126 false"} {
		request.TopK = topK
		answer := answerSigned(t, dir, d.Text, request)
		if got := fmt.Sprint(len(answer.Detections), answer.Truncated.Detections); got != want {
			t.Errorf("top_k = %d: got %s, want %s", topK, got, want)
		}
	}
}

// The box is where the first release found it.
func TestADraftOfTheFirstReleaseStillAnswers(t *testing.T) {
	const text = `name = "faces"
version = "1.0.0"
task = "detect"
[[variant]]
name = "net"
file = "net.onnx"
[detect]
resize = "stretch"
filter = "bilinear"
antialias = false
channels = "rgb"
pixel_max = 255
mean = [127]
std = [128]
head = "auto"
min_score = 0.5
`
	answer := answerSigned(t, sharedModel(t, "ultraface-rfb-320.onnx", nil), text, about(sharedFile(t, "images/astronaut.png")))
	wantBest(t, answer, "1", task.Box{Left: 178.98, Top: 62.62, Right: 269.28, Bottom: 173.52}, 0.1)
}

func floatTensor(shape []int, values ...float32) engine.Tensor {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // floats always encode
	return engine.Tensor{Type: engine.Float32, Shape: shape, Data: data}
}

// draftOf drafts a made-up model that takes 8 pixels square.
func draftOf(t *testing.T, n notes, model task.Model, outline engine.Outline) (Draft, error) {
	t.Helper()
	model.Inputs = []engine.Port{{Name: "x", Type: engine.Float32, Shape: []int{1, 3, 8, 8}}}
	model.Outline = func() (engine.Outline, error) { return outline, nil }
	model.Strict = true
	d := drafter{dir: t.TempDir(), notes: n, samples: model.Samples, models: []task.Model{model}, variants: []manifest.Variant{{Name: "net", Entries: manifest.OneFile("net.onnx")}}}
	return d.forImages(t.Context(), model.Inputs[0])
}

func wantLines(t *testing.T, d Draft, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(d.Text) {
			t.Errorf("no line is %s in\n%s", pattern, d.Text)
		}
	}
}

func TestSamplesSettleWhatTheBuiltInPhotographCannot(t *testing.T) {
	// It suppresses in its graph, and finds only black things.
	model := task.Model{Outputs: []engine.Port{{Name: "y", Type: engine.Float32, Shape: []int{1, -1, 6}}}}
	model.Run = func(_ context.Context, call task.Call) ([]engine.Tensor, error) {
		if slices.Max(call.Inputs[0].Data) > 0 {
			return []engine.Tensor{floatTensor([]int{1, 0, 6})}, nil
		}
		return []engine.Tensor{floatTensor([]int{1, 1, 6}, 0.25, 0.25, 0.5, 0.75, 0.9, 1)}, nil
	}
	d, err := draftOf(t, notes{}, model, engine.Outline{})
	if unsettled := new(task.UnsettledError); !errors.As(err, &unsettled) || !strings.Contains(err.Error(), "--samples") {
		t.Errorf("without samples: got %v", err)
	}
	wantLines(t, d, `# UNSETTLED: .* Set box_units to "pixels" or "fraction"`)

	model.Samples = []picture.Image{{Data: []byte{0, 0, 0}, Format: "rgb", Width: 1, Height: 1}}
	d, err = draftOf(t, notes{}, model, engine.Outline{})
	if err != nil {
		t.Error(err)
	}
	wantLines(t, d, `head = "end-to-end"`, `box_units = "fraction" +# on 2 photographs`, `iou = 1 `)
}

func TestSamplesShowTheLevelsOfADetectorThatTheUsualOnesBlind(t *testing.T) {
	model := task.Model{Outputs: []engine.Port{{Name: "y", Type: engine.Float32, Shape: []int{1, -1, 6}}}}
	model.Run = func(_ context.Context, call task.Call) ([]engine.Tensor, error) {
		if math.Float32frombits(binary.LittleEndian.Uint32(call.Inputs[0].Data)) < 250 {
			return []engine.Tensor{floatTensor([]int{1, 0, 6})}, nil
		}
		return []engine.Tensor{floatTensor([]int{1, 1, 6}, 2, 2, 6, 7, 0.9, 1)}, nil
	}
	white := picture.Image{Data: []byte{255, 255, 255}, Format: "rgb", Width: 1, Height: 1}
	black := picture.Image{Data: []byte{0, 0, 0}, Format: "rgb", Width: 1, Height: 1}
	model.Samples = []picture.Image{white, white, black}
	d, err := draftOf(t, notes{}, model, engine.Outline{})
	if err != nil || !strings.Contains(d.Assumed, "things in 2 of 3") {
		t.Errorf("got %q, %v", d.Assumed, err)
	}
	wantLines(t, d, `pixel_max = 255 `, `box_units = "pixels"`)

	model.Samples = []picture.Image{white, black, black}
	d, _ = draftOf(t, notes{}, model, engine.Outline{})
	if !strings.Contains(d.Assumed, "sure of nothing") {
		t.Errorf("with too little to go on: got %q", d.Assumed)
	}
	wantLines(t, d, `pixel_max = 1 `)
}

func TestADraftClassifiesTheLogitsAndNotTheFeaturesBeforeThem(t *testing.T) {
	model := task.Model{Outputs: []engine.Port{{Name: "190", Type: engine.Float32, Shape: []int{1, 3}}, {Name: "191", Type: engine.Float32, Shape: []int{1, 2}}}}
	model.Run = func(context.Context, task.Call) ([]engine.Tensor, error) {
		return []engine.Tensor{floatTensor([]int{1, 3}, 5, 0, 1), floatTensor([]int{1, 2}, -1, 2)}, nil
	}
	outline := engine.Outline{Outputs: []string{"190", "191"}, Producers: [][]string{{"Relu"}, {"Gemm"}}}
	d, err := draftOf(t, notes{}, model, outline)
	if err != nil || !strings.Contains(d.Assumed, "pixel_max, mean and std are those usual for ImageNet") {
		t.Errorf("got %q, %v", d.Assumed, err)
	}
	wantLines(t, d, `output = "191"`, `scores = "softmax"`, `mean = \[0.485`)

	d, err = draftOf(t, notes{levels: levels{white: 255, evidence: "it divides"}}, model, outline)
	if err != nil || strings.Contains(d.Assumed, "mean") {
		t.Errorf("for a graph that scales its pixels: got %q, %v", d.Assumed, err)
	}
	wantLines(t, d, `pixel_max = 255 .*it divides`, `mean = \[0\]`, `std = \[1\]`)
}

func TestSamplesAreSpreadOverTheFolders(t *testing.T) {
	dir := folderWith(t, map[string]string{"._0.png": "an Apple's attributes", "notes.txt": ""})
	for i := range 2 * maxSamples {
		var file bytes.Buffer
		folder := filepath.Join(dir, fmt.Sprint("class", i/maxSamples))
		err := errors.Join(png.Encode(&file, image.NewGray(image.Rect(0, 0, i+1, 1))), os.MkdirAll(folder, 0o755),
			os.WriteFile(filepath.Join(folder, fmt.Sprintf("%02d.PNG", i)), file.Bytes(), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	samples, err := ReadSamples(t.Context(), dir)
	if err != nil || len(samples) != maxSamples {
		t.Fatalf("got %d, %v", len(samples), err)
	}
	for i, sample := range samples {
		config, err := png.DecodeConfig(bytes.NewReader(sample.Data))
		if err != nil || config.Width != 2*i+1 {
			t.Errorf("sample %d is file %d, %v", i, config.Width-1, err)
		}
	}
}
