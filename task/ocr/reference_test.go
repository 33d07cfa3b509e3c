package ocr

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/npy"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
)

const ppOCR = `name = "signs"
version = "1"
task = "ocr"
[[variant]]
name = "small"
files = { finder = "PP-OCRv6_det_small.onnx", reader = "PP-OCRv6_rec_small.onnx", turner = "ch_ppocr_mobile_v2.0_cls_mobile.onnx" }
`

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// openRecorded loads the models that scripts/reference_ocr.py left, and returns its folder. EDGED_TEST_OCR names another.
func openRecorded(t *testing.T, backend string) (*manifest.Manifest, *task.Opened, string) {
	dir := os.Getenv("EDGED_TEST_OCR")
	if dir == "" {
		dir = testenv.Tool(t, "ocr")
	}
	m := must(manifest.Parse([]byte(ppOCR)))(t)
	opened := must(task.Open(filepath.Join(dir, "models"), m.Variants[0], engine.Options{Backend: backend, Precision: "fp32"}))(t)
	t.Cleanup(opened.Close)
	return m, opened, dir
}

func TestPPOCRsTensorsAgreeWithONNXRuntime(t *testing.T) {
	m, opened, dir := openRecorded(t, cmp.Or(os.Getenv("EDGED_TEST_BACKEND"), "cpu"))
	read := func(name string) engine.Tensor {
		a := must(npy.ReadFile(filepath.Join(dir, name)))(t)
		return engine.Tensor{Type: engine.DataType(a.Type), Shape: a.Shape, Data: a.Data}
	}
	for _, entry := range m.Variants[0].EntryNames() {
		got := must(opened.Run(t.Context(), task.Call{Entry: entry, Inputs: []engine.Tensor{read(entry + "-input.npy")}}))(t)[0]
		want := read(entry + "-output.npy")
		if !slices.Equal(got.Shape, want.Shape) {
			t.Fatalf("the %s gives %v, want %v", entry, got.Shape, want.Shape)
		}
		worst := 0.0
		for i, v := range tensor.Floats(want) {
			worst = max(worst, math.Abs(tensor.Element(got, i)-v))
		}
		t.Logf("the %s is within %.2g", entry, worst)
		if !(worst <= 1e-4) {
			t.Errorf("the %s is off by %g", entry, worst)
		}
	}
}

func TestTheTextEqualsRapidOCRs(t *testing.T) {
	m, opened, dir := openRecorded(t, "cpu")
	recogniser := must(must(Load(m, dir))(t).Variant(t.Context(), m, 0, opened.Model))(t)
	var recorded map[string][]task.Line
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "lines.json")))(t), &recorded); err != nil {
		t.Fatal(err)
	}
	var theirs, ours, equal int
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		request := tasktest.File(must(os.ReadFile(filepath.Join(dir, name)))(t))
		lines := must(task.Do(t.Context(), recogniser, request, opened.Run))(t).Lines
		theirs += len(recorded[name])
		ours += len(lines)
		for _, want := range recorded[name] {
			at := slices.IndexFunc(lines, func(l task.Line) bool { return Bounds(l.Polygon).IoU(Bounds(want.Polygon)) > 0.8 })
			if at < 0 {
				t.Logf("%s: only RapidOCR reads %q (%.2f)", name, want.Text, want.Score)
				continue
			}
			if lines[at].Text == strings.TrimSpace(want.Text) {
				equal++
			} else {
				t.Logf("%s: %q (%.2f), where RapidOCR reads %q (%.2f)", name, lines[at].Text, lines[at].Score, want.Text, want.Score)
			}
			lines = slices.Delete(lines, at, at+1)
		}
		for _, extra := range lines {
			t.Logf("%s: only edged reads %q (%.2f)", name, extra.Text, extra.Score)
		}
	}
	t.Logf("in %d images, %d lines are equal, of RapidOCR's %d and edged's %d", len(recorded), equal, theirs, ours)
	if theirs == 0 || float64(equal) < 0.95*float64(max(theirs, ours)) {
		t.Error("under 95% of the lines are equal")
	}
}
