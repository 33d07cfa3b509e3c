package task

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task/media/picture"
)

// output is one of a scripted model's, with the operator that its graph ends in.
type output struct {
	name, producer string
	tensor         engine.Tensor
}

// scripted is a model whose input is 64 pixels square.
type scripted struct {
	outputs      []output
	inTrials     []engine.Tensor // if they differ from those of a request
	metadata     map[string]string
	channelsLast bool
}

func only(producer string, tensor engine.Tensor) scripted {
	return scripted{outputs: []output{{"y", producer, tensor}}}
}

func several(outputs ...output) scripted { return scripted{outputs: outputs} }

func (s scripted) with(metadata ...string) scripted {
	s.metadata = map[string]string{}
	for i := 0; i < len(metadata); i += 2 {
		s.metadata[metadata[i]] = metadata[i+1]
	}
	return s
}

func loadTask(t *testing.T, kind, table string) Fit {
	t.Helper()
	m, err := manifest.Parse(fmt.Appendf(nil, "name='m'\nversion='1'\ntask='%s'\nvariant.file='m.onnx'\n[%[1]s]\n%s", kind, table))
	if err != nil {
		t.Fatal(err)
	}
	fit, err := Load(m, "")
	if err != nil {
		t.Fatal(err)
	}
	return fit
}

// outcome words the answer to a 128×64 frame. A letterbox halves that, and lays it 16 rows down.
func (s scripted) outcome(t *testing.T, kind, table string, strict bool) string {
	t.Helper()
	model := Model{Inputs: []engine.Port{{Name: "x", Type: engine.Float32, Shape: []int{1, 3, 64, 64}}}, Strict: strict}
	if s.channelsLast {
		model.Inputs[0].Shape = []int{1, 64, 64, 3}
	}
	outline := engine.Outline{Metadata: s.metadata}
	var tensors []engine.Tensor
	for _, o := range s.outputs {
		model.Outputs = append(model.Outputs, engine.Port{Name: o.name})
		outline.Outputs = append(outline.Outputs, o.name)
		outline.Producers = append(outline.Producers, []string{cmp.Or(o.producer, "Mul")})
		tensors = append(tensors, o.tensor)
	}
	returning := func(tensors []engine.Tensor) Run {
		return func(context.Context, []engine.Tensor) ([]engine.Tensor, error) { return tensors, nil }
	}
	model.Outline = func() (engine.Outline, error) { return outline, nil }
	model.Run = returning(tensors)
	if s.inTrials != nil {
		model.Run = returning(s.inTrials)
	}
	fitted, err := loadTask(t, kind, table)(t.Context(), model)
	if err != nil {
		return "not loaded: " + err.Error()
	}
	frame := picture.Image{Data: make([]byte, 3*128*64), Format: "rgb", Width: 128, Height: 64}
	answer, err := fitted.Do(t.Context(), Request{Image: frame}, returning(tensors))
	if err != nil {
		return "not answered: " + err.Error()
	}
	return describe(answer)
}

func describe(answer Answer) string {
	var text strings.Builder
	for _, l := range answer.Labels {
		fmt.Fprintf(&text, "%s %.3g;", l.Label, l.Score)
	}
	for _, d := range answer.Detections {
		fmt.Fprintf(&text, "%s %.3g %.0f;", d.Label.Label, d.Score, d.Box)
	}
	if answer.Truncated.Detections {
		text.WriteString("more")
	}
	return text.String()
}

type meaningCase struct {
	model       scripted
	table, want string // an answer, or "stage: words of the error"
}

func checkMeanings(t *testing.T, kind string, strict bool, cases map[string]meaningCase) {
	t.Helper()
	for name, c := range cases {
		got := c.model.outcome(t, kind, c.table, strict)
		stage, words, isError := strings.Cut(c.want, ": ")
		if isError && (!strings.HasPrefix(got, stage) || !strings.Contains(got, words)) || !isError && got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

const pets = "labels = ['cat', 'dog']\n"

func TestWhatAClassifiersScoresMean(t *testing.T) {
	logits := output{"b", "Gemm", vector(0, 1)}
	drifts := only("", vector(0.25, 0.75))
	drifts.inTrials = []engine.Tensor{vector(-3, 4)}
	checkMeanings(t, "classify", true, map[string]meaningCase{
		"a quantised softmax":      {only("Softmax", vector(0.949, 0.02)), pets, "cat 0.949;dog 0.02;"},
		"sigmoids":                 {only("Sigmoid", vector(0.9, 0.8)), pets, "cat 0.9;dog 0.8;"},
		"logits that sum to 1":     {only("Gemm", vector(0, 1)), pets, "dog 0.731;cat 0.269;"},
		"log probabilities":        {only("LogSoftmax", vector(-0.2231, -1.6094)), pets, "cat 0.8;dog 0.2;"},
		"settled only once":        {drifts, pets, "dog 0.622;cat 0.378;"},
		"a softmax spelt out":      {only("Div", vector(0.25, 0.75)), pets, "dog 0.75;cat 0.25;"},
		"one logit":                {only("Gemm", vector(0.5)), "", "0 0.622;"},
		"one probability":          {only("Sigmoid", vector(0.5)), "", "0 0.5;"},
		"a measure":                {only("Gemm", vector(34)), "", "not loaded: set classify.scores"},
		"a measure, said so":       {only("Gemm", vector(34)), "scores = 'raw'", "0 34;"},
		"no telling":               {only("", vector(0.9, 0.8)), "", "not loaded: set classify.scores"},
		"a second softmax, asked":  {only("Softmax", vector(0.9, 0.1)), "scores = 'softmax'", `not loaded: set classify.scores = "raw"`},
		"features first, by graph": {several(output{"a", "Relu", vector(5, 1, 3)}, logits), "", "1 0.731;0 0.269;"},
		"features first, by name":  {several(output{"embedding", "Gemm", vector(5, 1)}, logits), pets, "dog 0.731;cat 0.269;"},
		"features first, by count": {several(output{"a", "Gemm", vector(5, 1, 3)}, logits), pets, "dog 0.731;cat 0.269;"},
		"a feature map first":      {several(output{"a", "Relu", shaped(nil, 1, 2, 2, 2)}, logits), pets, "dog 0.731;cat 0.269;"},
		"two heads":                {several(output{"a", "Gemm", vector(5, 1)}, logits), pets, `not loaded: set classify.output to "a" or "b"`},
		"two heads, one named":     {several(output{"a", "Gemm", vector(5, 1)}, logits), pets + "output = 'b'", "dog 0.731;cat 0.269;"},
		"no such output":           {several(logits), "output = 'c'", `not loaded: no output "c"`},
	})
}

// filled has count rows, of which the first are given and the rest are made by filler.
func filled(count int, filler func(row int) []float32, rows ...[]float32) engine.Tensor {
	var values []float32
	for row := range count {
		if row < len(rows) {
			values = append(values, rows[row]...)
		} else {
			values = append(values, filler(row)...)
		}
	}
	return shaped(values, 1, count, len(values)/count)
}

// noise makes rows of a box whose numbers are spread from low to high, and then the rest.
func noise(low, high float32, rest ...float32) func(int) []float32 {
	random := rand.New(rand.NewPCG(1, 2))
	next := func() float32 { return low + (high-low)*random.Float32() }
	return func(int) []float32 { return append([]float32{next(), next(), next(), next()}, rest...) }
}

// onCells makes rows whose boxes lie on the 84 cells of a 64-pixel input, in these units.
func onCells(unit float32, rest ...float32) func(int) []float32 {
	return func(row int) []float32 {
		side, first := 8, 0
		for row >= first+side*side {
			first += side * side
			side /= 2
		}
		size := unit / float32(side)
		x, y := float32((row-first)%side)+0.5, float32((row-first)/side)+0.5
		return append([]float32{x * size, y * size, size, size}, rest...)
	}
}

func yoloX() scripted {
	idle := noise(-1, 2, 0, 0.3, 0.2)
	return only("", filled(84, func(row int) []float32 {
		if row == 64+4+2 { // the second row and third column of the cells that are 16 pixels wide
			return []float32{0.5, -0.25, 0, float32(math.Log(0.5)), 0.75, 0.1, 0.8}
		}
		return idle(row)
	}))
}

func numbered(classes ...int) engine.Tensor {
	return integers(engine.Int64, []int{1, len(classes)}, func(i int) int { return classes[i] })
}

func TestWhatADetectorsOutputsMean(t *testing.T) {
	const dog, three = "dog 0.6 {20 8 60 48};", "labels = ['cat', 'dog', 'extra']\n"
	v5Row := []float32{20, 30, 20, 20, 0.75, 0.1, 0.8}
	v5 := only("", filled(1200, noise(0, 64, 0, 0, 0), v5Row))
	endToEnd := only("", shaped([]float32{10, 20, 30, 40, 0.6, 1}, 1, 300, 6))
	rtDETR := only("", shaped([]float32{0.25, 0.25, 0.375, 0.375, 0.6, 1}, 1, 300, 6))
	fractions := []float32{10.0 / 64, 20.0 / 64, 30.0 / 64, 40.0 / 64}
	suppressed := only("", shaped(append(fractions, 0.6, 1), 1, 1, 6))
	quiet := suppressed
	quiet.inTrials = []engine.Tensor{shaped(nil, 1, 0, 6)}
	boxes := output{"a", "", shaped([]float32{10, 20, 30, 40, 1, 1, 9, 9}, 1, 2, 4)}
	classScores := output{"c", "", shaped([]float32{0.1, 0.8, 0.1, 0.3}, 1, 2, 2)}
	tensorFlow := func(names ...string) scripted {
		return scripted{channelsLast: true, outputs: []output{
			{names[0], "", shaped([]float32{0.125, 0.5, 0.25, 0.75, 0, 0, 1, 1}, 1, 2, 4)},
			{names[1], "", shaped([]float32{1, 1}, 1, 2)},
			{names[2], "", shaped([]float32{0.6, 0.9}, 1, 2)},
			{names[3], "", vector(1)},
		}}
	}
	savedModel := tensorFlow("detection_boxes", "detection_classes", "detection_scores", "num_detections")

	checkMeanings(t, "detect", true, map[string]meaningCase{
		"YOLOX":                    {yoloX(), pets, "dog 0.6 {64 16 96 32};"},
		"YOLOX, decoded":           {only("", filled(84, onCells(64, 0, 0.3, 0.2), v5Row)), pets, "dog 0.6 {20 40 60 64};"},
		"YOLOX as YOLOv5":          {yoloX(), "head = 'yolov5'", `not loaded: set detect.head = "yolox"`},
		"YOLOX as YOLOv8":          {yoloX(), three + "head = 'yolov8'", `not loaded: set detect.head = "yolox"`},
		"YOLOX, a label too many":  {yoloX(), three, "not loaded: score 2 classes"},
		"YOLOv6":                   {only("", filled(84, onCells(64, 1, 0, 0), []float32{20, 30, 20, 20, 1, 0, 0.6})), pets, dog},
		"YOLOv8 in fractions":      {only("", filled(84, onCells(1, 0, 0), []float32{0.125, 0.375, 0.25, 0.25, 0, 0.6})), pets, "dog 0.6 {0 0 32 32};"},
		"offsets from anchors":     {only("", filled(252, noise(0, 1, 0, 0.3, 0.2))), pets, "not loaded: boxes decoded"},
		"offsets, and a head":      {only("", filled(252, noise(-2, 2, 0, 0.3, 0.2))), "head = 'yolov5'\nbox_units = 'pixels'", "not loaded: boxes decoded"},
		"an SSD's offsets":         {several(output{"s", "Softmax", shaped(nil, 1, 99, 2)}, output{"b", "Conv", filled(99, noise(-3, 3))}), "", "not loaded: boxes decoded"},
		"key points, by metadata":  {only("", shaped(nil, 1, 8, 84)).with("stride", "32", "task", "pose"), "head = 'yolov8'", "not loaded: key points"},
		"key points, by values":    {only("", across([]float32{20, 30, 20, 20, 0.8, 22, 31, 1}, 8, 84)), "", "not loaded: key points"},
		"v5":                       {v5, pets, dog},
		"v5, a label too many":     {v5, three, "not loaded: score 2 classes, but detect.labels has 3"},
		"v5 or v8":                 {only("", filled(1200, noise(0, 64, 0, 0, 0))), three, "not loaded: set detect.head"},
		"end to end, few labels":   {endToEnd, "labels = ['cat']", "not loaded: names class 1"},
		"end to end, many labels":  {endToEnd.with("names", "{0: 'a', 1: 'b'}"), three, "not loaded: lists 2 classes"},
		"a class past the labels":  {quiet, "labels = ['cat']\nbox_units = 'fraction'", "not answered: found class 1"},
		"classes beside the table": {several(output{"dets", "", shaped([]float32{10, 20, 30, 40, 0.6}, 1, 2, 5)}, output{"labels", "", numbered(1, 0)}), pets, dog},
		"suppressed fractions":     {suppressed, pets, dog},
		"fractions called pixels":  {suppressed, "box_units = 'pixels'", `not loaded: detect.box_units = "fraction"`},
		"no box in any trial":      {quiet, pets, "not loaded: set detect.box_units"},
		"no box, but said so":      {quiet, pets + "box_units = 'fraction'", dog},
		"RT-DETR":                  {rtDETR.with("head", "RTDETRDecoder"), pets, "dog 0.6 {8 4 56 28};"},
		"an earlier RT-DETR": {only("", shaped([]float32{0.25, 0.25, 0.375, 0.375, 0.1, 0.6}, 1, 300, 6)).
			with("stride", "32", "task", "detect", "description", "Ultralytics rt-detr-l model"), pets, "dog 0.6 {8 4 56 28};"},
		"three outputs":              {several(boxes, output{"b", "", shaped([]float32{0.75, 0.1}, 1, 2, 1)}, classScores), pets, dog},
		"three, objectness last":     {several(classScores, boxes, output{"b", "", shaped([]float32{0.75, 0.1}, 1, 2)}), pets, dog},
		"three, objectness as logit": {several(boxes, output{"b", "Conv", shaped([]float32{1.0986, -9}, 1, 2, 1)}, classScores), pets, dog},
		"the best score repeated":    {several(boxes, output{"b", "", shaped([]float32{0.8, 0.3}, 1, 2)}, classScores), pets + "min_score = 0.5", "dog 0.8 {20 8 60 48};"},
		"landmarks before scores":    {several(boxes, output{"b", "", shaped([]float32{7, -3}, 1, 2, 10)}, classScores), pets + "min_score = 0.5", "dog 0.8 {20 8 60 48};"},
		"two sets of scores":         {several(boxes, output{"b", "", shaped(nil, 1, 2, 2)}, classScores), pets, "not loaded: set detect.scores_output"},
		"TensorFlow":                 {savedModel, "", "1 0.6 {64 8 96 16};"},
		"TensorFlow Lite":            {tensorFlow("a", "b", "c", "d"), pets, "dog 0.6 {64 8 96 16};"},
		"a label map":                {savedModel, pets, "not loaded: set detect.background"},
		"a label map, from 1":        {savedModel, pets + "background = 'first'", "cat 0.6 {64 8 96 16};"},
		"a label map, with a gap":    {savedModel, "labels = ['???', 'cat']", "cat 0.6 {64 8 96 16};"},
	})
}

func TestASignedReleaseStillLoads(t *testing.T) {
	quiet := only("", shaped([]float32{0.2, 0.3, 0.5, 0.6, 0.6, 1}, 1, 1, 6))
	quiet.inTrials = []engine.Tensor{shaped(nil, 1, 0, 6)}
	quietInPixels := only("", shaped([]float32{10, 20, 30, 40, 0.6, 1}, 1, 1, 6))
	quietInPixels.inTrials = quiet.inTrials
	checkMeanings(t, "detect", false, map[string]meaningCase{
		"YOLOX as YOLOv5":         {yoloX(), "head = 'yolov5'", `not answered: set detect.head = "yolox"`},
		"YOLOX, a label too many": {yoloX(), "labels = ['a', 'b', 'c']", "not answered: score 2 classes"},
		"unseen pixels":           {quietInPixels, pets, "dog 0.6 {20 8 60 48};"},
		"unseen fractions":        {quiet, pets, `not answered: set detect.box_units = "fraction"`},
		"a spare label":           {quietInPixels.with("names", "{0: 'a', 1: 'b'}"), "labels = ['cat', 'dog', 'x']", "dog 0.6 {20 8 60 48};"},
	})
	checkMeanings(t, "classify", false, map[string]meaningCase{
		"no telling":       {only("", vector(0.9, 0.8)), "", "not answered: set classify.scores"},
		"a second softmax": {only("Softmax", vector(1, 0)), pets + "scores = 'softmax'", "cat 0.731;dog 0.269;"},
		"two heads":        {several(output{"a", "Gemm", vector(1, 0)}, output{"b", "Gemm", vector(0, 1)}), pets, "cat 0.731;dog 0.269;"},
	})
}

func TestACutListSaysSo(t *testing.T) {
	rows := []float32{10, 20, 30, 40, 0.9, 0, 11, 20, 30, 40, 0.8, 0, 40, 20, 60, 40, 0.7, 0}
	model := only("", shaped(rows, 1, 3, 6))
	const first, second = "0 0.9 {20 8 60 48};", "0 0.7 {80 8 120 48};"
	checkMeanings(t, "detect", true, map[string]meaningCase{
		"cut":                       {model, "iou = 0.5\ntop_k = 1", first + "more"},
		"only a repeat is left out": {model, "iou = 0.5\ntop_k = 2", first + second},
	})
	for want, truncated := range map[string]Truncation{`{"truncated":true}`: {Detections: true}, `{"truncated":[2]}`: {Texts: []int{2}}, `{}`: {}} {
		got, err := json.Marshal(Answer{Truncated: truncated})
		if err != nil || !bytes.Equal(got, []byte(want)) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

// The boxes are those of ONNX Runtime, with OpenCV's resize and a NumPy decoding.
func TestYOLOXNeedsNoSettings(t *testing.T) {
	photo, err := os.ReadFile(testenv.Shared(t, "indoor/2007_000027.jpg"))
	if err != nil {
		t.Fatal(err)
	}
	model, err := engine.Open(testenv.Shared(t, "models/yolox-nano.onnx"), engine.Options{Backend: "cpu"})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	direct := Direct(model, manifest.Size{})
	fitted, err := loadTask(t, "detect", "min_score = 0.5")(t.Context(), direct)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := fitted.Do(t.Context(), file(photo), direct.Run)
	if err != nil || len(answer.Detections) == 0 {
		t.Fatalf("got %v, %v", answer, err)
	}
	best := answer.Detections[0]
	got := []float64{float64(best.Index), 100 * float64(best.Score), float64(best.Box.Left), float64(best.Box.Top), float64(best.Box.Right), float64(best.Box.Bottom)}
	if want := []float64{62.0, 77.6, 0.0, 13.5, 170.1, 225.8}; !near(got, want, 0.9) {
		t.Errorf("got %v, want %v", got, want)
	}
	for table, want := range map[string]string{"head = 'yolov5'": `set detect.head = "yolox"`, "head = 'yolox'\npixel_max = 1": "remove pixel_max"} {
		if _, err := loadTask(t, "detect", table)(t.Context(), direct); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", table, err, want)
		}
	}
}

func FuzzMetadataLabels(f *testing.F) {
	f.Add(`{0: 'a', 1: "b\"", 99999999999999999999: 'c'}`)
	f.Fuzz(func(t *testing.T, text string) {
		for index, label := range MetadataLabels(text) {
			if index < 0 || len(label) > len(text) {
				t.Errorf("made up %d: %q", index, label)
			}
		}
	})
}
