package accuracy

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release"
	"edged/release/check/dataset"
	"edged/release/check/score"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
	"edged/task/media/picture"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, dir, file string, data []byte) {
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, file), data, 0o644))
}

func link(t *testing.T, dir, file, shared string) {
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
	must(t, os.Symlink(testenv.Shared(t, shared), filepath.Join(dir, file)))
}

// releaseOf takes a shared model, and its task's table.
func releaseOf(t *testing.T, model, task, table string) string {
	dir := t.TempDir()
	link(t, dir, "model", model)
	put(t, dir, manifest.FileName, fmt.Appendf(nil, "name = 'm'\nversion = '1'\ntask = %q\nvariant = [{file = 'model'}]\n[%s]\n%s", task, task, table))
	return dir
}

// yolox names three classes as COCO itself does, where the labelled photographs follow Pascal VOC.
func yolox(t *testing.T, table string) string {
	dir := releaseOf(t, "models/yolox-nano.onnx", "detect", "labels = 'labels.txt'\n"+table)
	names, err := os.ReadFile(testenv.Shared(t, "models/coco-labels.txt"))
	must(t, err)
	put(t, dir, "labels.txt", []byte(strings.NewReplacer("sofa", "couch", "tvmonitor", "tv", "diningtable", "dining table").Replace(string(names))))
	return dir
}

func attempt(t *testing.T, dir string, labels Labels) (*Report, error) {
	found, err := release.Find(dir)
	must(t, err)
	return Run(t.Context(), found, Options{Labels: labels, Engine: engine.Options{Backend: "cpu"}, Progress: func(string, int, int) {}})
}

func run(t *testing.T, dir string, labels Labels) *Report {
	t.Helper()
	r, err := attempt(t, dir, labels)
	must(t, err)
	return r
}

func wantNotes(t *testing.T, r *Report, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if notes := strings.Join(r.Notes, "\n"); !strings.Contains(notes, text) {
			t.Errorf("want %q in:\n%s", text, notes)
		}
	}
}

func TestYOLOXScoresAsInONNXRuntimeAndPycocotools(t *testing.T) {
	// bench/detector.py prints these.
	const ranked, served = 0.2142, 0.1671
	r := run(t, yolox(t, ""), Labels{Samples: testenv.Shared(t, "indoor"), Map: []string{"tvmonitor=tv", "sofa=couch"}})
	got := r.Variants[0].Boxes
	if math.Abs(got.MAP-ranked) > 0.005 || math.Abs(got.ServedMAP-served) > 0.005 || len(got.ByClass) != 15 || r.Variants[0].Samples != 85 {
		t.Errorf("got %+v", got)
	}
	wantNotes(t, r, `"diningtable" as "dining table"`, `"sofa" as "couch"`, `count in no figure: "cabinetry" (52)`, `neither right nor wrong: "refrigerator"`)
}

func TestUsersTextStaysTextOnThePage(t *testing.T) {
	const name = `<img src=x onerror=alert(1)>"'`
	samples := t.TempDir()
	for _, file := range []string{name + "1", name + "2"} {
		link(t, samples, file+".png", "images/chelsea.png")
		put(t, samples, file+".txt", []byte("<script> 0 0 450 300\ncar 1 1 50 50\nperson 1 1 50 50"))
	}
	put(t, samples, "cut.jpg", []byte("\xff\xd8"))
	r := run(t, yolox(t, "classes = ['cat', 'car']"), Labels{Samples: samples})
	wantNotes(t, r, "Skipped cut.jpg: not a whole JPEG", `Left out the labels ["person"], since detect.classes`)
	if !slices.Equal(r.Suggestions, []score.Suggestion{{Label: "<script>", Class: "cat", Agreeing: 2, Count: 2}}) {
		t.Errorf("got the suggestions %v", r.Suggestions)
	}
	var page bytes.Buffer
	must(t, r.WritePage(t.Context(), &page))
	text := page.String()
	if strings.Contains(text, "<img") || strings.Contains(text, "<script") || !strings.Contains(text, "&lt;img src=x") {
		t.Error("a name became markup")
	}
	if strings.Count(text, `href="data:image/jpeg;base64,`) != 2 || !strings.Contains(text[:1024], PageMark) || !strings.Contains(text, "Missed</b> car<") {
		t.Errorf("the page lacks something: %.3000s", text)
	}
}

func TestLabelsThatTheModelCannotAnswerGiveNoFigure(t *testing.T) {
	samples := t.TempDir()
	link(t, samples, "unicorn/a.png", "images/chelsea.png")
	_, err := attempt(t, filepath.Dir(testenv.SmallModel()), Labels{Samples: samples})
	if err == nil || !strings.Contains(err.Error(), "there is no top-1 accuracy") || !strings.Contains(err.Error(), `"unicorn" (1)`) {
		t.Errorf("got %v", err)
	}
}

// answerOf is what the first variant makes of the astronaut.
func answerOf(t *testing.T, dir string) task.Answer {
	m, err := release.Load(dir, nil)
	must(t, err)
	opened, err := task.Open(dir, m.Variants[0], engine.Options{Backend: "cpu"})
	must(t, err)
	defer opened.Close()
	fit, err := catalog.Load(m, dir)
	must(t, err)
	model := Model{Run: opened.Run}
	model.Task, err = fit.Variant(t.Context(), m, 0, opened.Model)
	must(t, err)
	data, err := os.ReadFile(testenv.Shared(t, "images/astronaut.png"))
	must(t, err)
	answer, err := model.answer(t.Context(), task.Request{Image: picture.Image{Data: data}})
	must(t, err)
	return answer
}

func TestAPoseIsMeasuredByItsKeyPoints(t *testing.T) {
	dir, samples := releaseOf(t, "tflite/movenet_single_pose_lightning_ptq.tflite", "pose", ""), t.TempDir()
	line := "0 0.4 0.5 0.7 0.9"
	for _, k := range answerOf(t, dir).Detections[0].Keypoints {
		line += fmt.Sprintf(" %g %g 2", k.X/512, k.Y/512)
	}
	link(t, samples, "a.png", "images/astronaut.png")
	put(t, samples, "a.txt", []byte(line))
	if r := run(t, dir, Labels{Samples: samples}); r.Measure != score.Keypoints || r.Variants[0].Value < 0.999 {
		t.Errorf("by its own answer, its %s is %g", r.Measure, r.Variants[0].Value)
	}
	put(t, samples, "a.txt", []byte("0 0.4 0.5 0.7 0.9"))
	wantNotes(t, run(t, dir, Labels{Samples: samples}), "The labels have no key points")
}

func TestASemanticModelIsMeasuredByItsPixels(t *testing.T) {
	const person = 15
	names := "labels = ['background', " + strings.Repeat("'other', ", person-1) + "'person', 'a', 'b', 'c', 'd', 'e']\nbackground = 'first'\n"
	dir, samples := releaseOf(t, "tflite/deeplabv3_mnv2_dm05_pascal_quant.tflite", "segment", names), t.TempDir()
	found := answerOf(t, dir).Detections
	pixels, err := found[slices.IndexFunc(found, func(d task.Detection) bool { return d.Index == person })].Mask.Decode()
	must(t, err)
	half := image.NewGray(image.Rect(0, 0, 512, 512))
	labelled := 0
	for span := range pixels.Spans() {
		for y := span.Top; y < span.Bottom && span.X%2 == 0; y++ {
			half.Pix[512*y+span.X] = person
			labelled++
		}
	}
	var file bytes.Buffer
	must(t, png.Encode(&file, half))
	link(t, samples, "images/a.png", "images/astronaut.png")
	put(t, samples, "masks/a.png", file.Bytes())
	r := run(t, dir, Labels{Samples: samples})
	want := score.ClassOverlap{Name: "person", Pixels: labelled, IoU: float64(labelled) / float64(pixels.Area()), Recall: 1}
	if got := r.Variants[0].ByClass; len(got) != 2 || got[0].Name != "background" || got[0].IoU < 0.3 || got[1] != want || r.Names[1].Match != dataset.Number {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
