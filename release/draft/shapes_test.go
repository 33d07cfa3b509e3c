package draft

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
)

const (
	deepLab = "tflite/deeplabv3_mnv2_dm05_pascal_quant.tflite"
	moveNet = "tflite/movenet_single_pose_lightning_ptq.tflite"
)

// draftShared drafts a ladder of shared models from their files alone.
func draftShared(t *testing.T, names ...string) Draft {
	t.Helper()
	dir := t.TempDir()
	var paths []string
	for _, name := range names {
		path := filepath.Join(dir, filepath.Base(name))
		if err := os.Symlink(testenv.Shared(t, name), path); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	d, err := For(t.Context(), paths, onCPU)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func answerOf(t *testing.T, d Draft, variant int, photo string) task.Answer {
	t.Helper()
	fit, err := catalog.Load(d.Manifest, d.Dir)
	if err != nil {
		t.Fatalf("%v, with the draft\n%s", err, d.Text)
	}
	opened, err := task.Open(d.Dir, d.Variants[variant], onCPU)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	fitted, err := fit.Variant(t.Context(), d.Manifest, variant, opened.Model)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := task.Do(t.Context(), fitted, about(sharedFile(t, photo)), opened.Run)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

// The figures in these two tests are LiteRT 2.4's, on the photograph as Pillow resizes it.
func TestDeepLabIsDraftedAndFindsThePerson(t *testing.T) {
	d := draftShared(t, deepLab)
	areas := map[int]float64{}
	for _, found := range answerOf(t, d, 0, "images/astronaut.png").Detections {
		m, err := found.Mask.Decode()
		if err != nil {
			t.Fatal(err)
		}
		areas[found.Index] = float64(m.Area())
	}
	const background, person = 0, 15
	if d.Task != manifest.TaskSegment || math.Abs(areas[background]/133387-1) > 0.03 || math.Abs(areas[person]/113611-1) > 0.03 {
		t.Errorf("the classes cover %v, with the draft\n%s", areas, d.Text)
	}
}

func TestMoveNetIsDraftedAndFindsTheFace(t *testing.T) {
	d := draftShared(t, moveNet)
	found := answerOf(t, d, 0, "images/astronaut.png").Detections
	if d.Task != manifest.TaskPose || len(found) != 1 || len(found[0].Keypoints) != 17 {
		t.Fatalf("found %v, with the draft\n%s", found, d.Text)
	}
	// Its coordinates come in steps of two pixels, and rounding in the integer kernels moves them by a few steps.
	for i, want := range []task.Keypoint{{Name: "nose", X: 224.4, Y: 123.8}, {Name: "left_eye", X: 245.4, Y: 102.8}, {Name: "right_eye", X: 205.6, Y: 98.6}} {
		if got := found[0].Keypoints[i]; got.Name != want.Name || got.Distance(want) > 8 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if found := answerOf(t, d, 0, "images/chelsea.png").Detections; len(found) > 0 {
		t.Errorf("in a cat, it found %v", found)
	}
}

func TestVariantsOfOtherFamiliesGetTheirOwnPreprocessing(t *testing.T) {
	usual := func(head string, input engine.Port) table {
		d := drafter{models: []task.Model{{Inputs: []engine.Port{input}}}}
		written := table{task: manifest.TaskDetect}
		d.writeTraining(&written, input, d.usual(manifest.TaskDetect, head))
		return written
	}
	floats := engine.Port{Type: engine.Float32, Shape: []int{1, 3, 64, 64}}
	yoloX, yoloV8, ssd := usual(manifest.HeadYOLOX, floats), usual(manifest.HeadYOLOv8, floats), usual(manifest.HeadTensorFlow, floats)
	plain := usual(manifest.HeadTensorFlow, engine.Port{Type: engine.Uint8, Shape: floats.Shape})
	for name, c := range map[string]struct {
		own, shared table
		want        []string
	}{
		"alike":            {yoloX, yoloX, nil},
		"YOLOX below v8":   {yoloX, yoloV8, []string{`pad_at = "right-bottom"`, `channels = "bgr"`, "pixel_max = 255"}},
		"v8 below YOLOX":   {yoloV8, yoloX, []string{`channels = "rgb"`, "pixel_max = 1", `pad_at = "around"`}},
		"an SSD below v8":  {ssd, yoloV8, []string{`resize = "stretch"`, "mean = [0.5]", "std = [0.5]"}},
		"bytes below them": {plain, ssd, []string{"pixel_max = 255", "mean = [0]", "std = [1]"}},
	} {
		if got := differences(c.own, c.shared); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestALighterVariantAnswersAsItWouldAlone(t *testing.T) {
	const grey, photo = "models/mnist.onnx", "images/chelsea.png"
	for _, ladder := range [][]string{
		{grey, "tflite/mobilenet_v1_0.25_128_quant.tflite"},
		{grey, "tflite/vww_96_int8.tflite"},
		{"tflite/vww_96_int8.tflite", grey},
	} {
		d := draftShared(t, ladder...)
		got, want := answerOf(t, d, 1, photo).Labels[0], answerOf(t, draftShared(t, ladder[1]), 0, photo).Labels[0]
		if got.Index != want.Index || got.Score != want.Score {
			t.Errorf("got %v, want %v, with the draft\n%s", got, want, d.Text)
		}
	}
}
