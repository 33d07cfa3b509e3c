package optimize

import (
	"fmt"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release"
	"edged/release/check/accuracy"
	"edged/release/check/dataset"
	"edged/release/manifest"
)

func TestAnOriginalAtChanceNamesTheLikelyCause(t *testing.T) {
	pets, err := dataset.NewClasses([]string{"tabby, tabby cat", "Sea lion", "dog"}, nil)
	must(t, err)
	for want, pairs := range map[string][2][]int{
		"count from 1":              {{1, 2, 3}, {0, 1, 2}},
		"background class":          {{0, 1, 2}, {1, 2, 3}},
		"answers 0 (tabby":          {{0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
		"are mostly 2 (dog)":        {{0, 2}, {2, 0}},
		"its own file's class":      {{0, 0, 1, 1}, {0, 1, 0, 1}},
		"gets 0 of 30 right, which": {{0, 0, 0}, {1, 2, 7}},
	} {
		l := labelling{classes: pets, classCount: 10, truth: slices.Repeat(pairs[0], 10), chosen: slices.Repeat(pairs[1], 10)}
		_, err := l.believe(t.Logf)
		wantError(t, err, want)
	}
	few := labelling{classes: pets, classCount: 3, truth: []int{0, 1}, chosen: []int{0, 1}}
	if believed, err := few.believe(t.Logf); believed || err != nil {
		t.Errorf("two samples: %v, %v", believed, err)
	}
}

func TestLabelsAreBelievedOnlyIfTheyMakeSense(t *testing.T) {
	batches := putShapes(t, 20, func(i int) string { return fmt.Sprintf("%d/%d.png", i/10, i) })
	_, err := attempt(t, Options{Model: shapesRelease(), Samples: batches, Try: []string{tryHalves}})
	wantError(t, err, "the folders' names were taken for classes")

	list := []string{"\ufeff,file,label"}
	for i := range 20 {
		list = append(list, fmt.Sprintf("%d,%d.png,%s", i, i, []string{"circle", "square"}[i%2]))
	}
	put(t, batches, "Labels.CSV", []byte(strings.Join(list, "\r\n")))
	o := run(t, shapesRelease(), batches, tryHalves)
	if c := o.candidate("fp16"); o.Measure != top1.name || *c.Figure != 1 || len(c.Classes) != 2 || c.Classes[0].Kept != 10 {
		t.Errorf("by %s, got %+v", o.Measure, c)
	}
}

// indoor copies the first of the labelled photographs, with their labels if asked.
func indoor(t *testing.T, count int, labelled bool) string {
	images, err := filepath.Glob(filepath.Join(testenv.Shared(t, "indoor"), "*.jpg"))
	must(t, err)
	dir := t.TempDir()
	for _, file := range images[:count] {
		must(t, os.Symlink(file, filepath.Join(dir, filepath.Base(file))))
		if labels := strings.TrimSuffix(file, "jpg") + "txt"; labelled {
			must(t, os.Symlink(labels, filepath.Join(dir, filepath.Base(labels))))
		}
	}
	return dir
}

func yoloxRelease(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.Symlink(testenv.Shared(t, "models/yolox-nano.onnx"), filepath.Join(dir, "m.onnx")))
	must(t, os.Symlink(testenv.Shared(t, "models/coco-labels.txt"), filepath.Join(dir, "labels.txt")))
	put(t, dir, manifest.FileName, []byte("name = 'm'\nversion = '1'\ntask = 'detect'\n[[variant]]\nfile = 'm.onnx'\npad = 100\n[detect]\nlabels = 'labels.txt'\n"))
	return dir
}

func TestADetectorGetsShapesThatFitItsSamplesAndIsMeasuredAsCheckDoes(t *testing.T) {
	model, samples := yoloxRelease(t), indoor(t, 6, true)
	o := runWith(t, Options{Model: model, Samples: samples, Try: []string{tryResolution}, MinQuality: new(1.0), Map: []string{"coffeetable=diningtable"}})
	o.wantSaid(`Took "coffeetable" as "diningtable"`, `count in no figure: "`)
	if c := o.candidate("416x320"); o.Measure != "mAP" || *c.Estimate < 0.9 || c.Preprocessing != "pad = 100\n" {
		t.Errorf("by %s, got %+v", o.Measure, c)
	}
	found, err := release.Find(o.out)
	must(t, err)
	labels := accuracy.Labels{Samples: samples, Map: []string{"coffeetable=diningtable"}}
	checked, err := accuracy.Run(t.Context(), found, accuracy.Options{Labels: labels, Variant: "m", Engine: engine.Options{Backend: "cpu"}, Progress: func(string, int, int) {}})
	must(t, err)
	if got, want := *o.Candidates[0].Figure, checked.Variants[0].Value; got != want || want < 0.1 {
		t.Errorf("optimize has an mAP of %g, and check one of %g", got, want)
	}
}

// An ONNX model has no candidate in q8_0, which keeps this quick.
func TestLabelsThatAreNotUsedAreNamed(t *testing.T) {
	samples := indoor(t, 3, false)
	put(t, samples, "2007_000027.txt", []byte("a caption"))
	o := run(t, yoloxRelease(t), samples, "q8_0")
	o.wantSaid("Labels are not used, since", "2007_000027.txt: line 1")
	put(t, samples, "2007_000027.txt", []byte("giraffe 1 1 90 90"))
	o = run(t, yoloxRelease(t), samples, "q8_0")
	o.wantSaid("the original finds next to nothing")
	if o.Measure != boxAgreement.name {
		t.Errorf("it measured by %s", o.Measure)
	}
}

func TestShapesFitTheSamples(t *testing.T) {
	landscape, portrait := image.Pt(1920, 1080), image.Pt(1080, 1920)
	for want, samples := range map[string][]image.Point{
		"[1 3 384 640] [1 3 352 576]": {landscape},
		"[1 3 640 384] [1 3 576 352]": {portrait},
		"[1 3 640 544] [1 3 544 544]": {landscape, portrait},
	} {
		if got := fmt.Sprint(fittedShapes([]int{1, 3, 640, 640}, samples)); !strings.HasPrefix(got, "["+want) {
			t.Errorf("for %v, got %s", samples, got)
		}
	}
}

func TestWhatCannotBeRewrittenIsRefusedWithARemedy(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "m.tflite", []byte("\x1c\x00\x00\x00TFL3"))
	_, err := attempt(t, Options{Model: filepath.Join(dir, "m.tflite"), Samples: dir})
	wantError(t, err, "name an ONNX export of the same model")
	put(t, dir, "m.onnx", nil)
	put(t, dir, manifest.FileName, []byte("name = 'm'\nversion = '1'\ntask = 'ocr'\nvariant = [{name = 'a', files = {finder = 'm.onnx', reader = 'm.onnx'}}]"))
	_, err = attempt(t, Options{Model: dir, Samples: dir})
	wantError(t, err, "OCR runs a finder and a reader together")
}
