package tflite_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/format/tflite"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
	"edged/internal/testenv"
)

func contentOf(t testing.TB, path ...string) []byte {
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func recorded(t testing.TB, name string) []byte {
	return contentOf(t, enginetest.TFLiteCases(t, name)[0], "model.tflite")
}

// tryToRun takes any bytes as far as they go. Only a panic, or a fault that the engine blames on itself, fails the test.
func tryToRun(t testing.TB, data []byte) {
	const mostElements = 1 << 16
	_, _ = tflite.MetadataOf(data)
	source, err := tflite.Read(data, false)
	if err != nil || passes.Check(source) != nil {
		return
	}
	var inputs []tensor.Tensor
	for _, v := range source.Inputs {
		if !v.Shape.Fixed() || v.Shape.Count() > mostElements {
			return
		}
		inputs = append(inputs, tensor.New(v.Type, v.Shape))
	}
	g, rest, err := passes.Resolve(source, ops.Operands(source.Inputs))
	isSlow := func(n *graph.Node) bool { return n.Outputs[0].Shape.Count() > mostElements }
	if err != nil || rest != nil || slices.ContainsFunc(g.Nodes, isSlow) {
		return
	}
	var runner plan.Runner
	defer runner.Close()
	err = runner.Add(g, nil)
	if err == nil {
		_, err = runner.Run(inputs)
	}
	if _, isInputs := errors.AsType[graph.BadContent](err); err != nil && !isInputs {
		t.Fatal(err)
	}
}

func FuzzRead(f *testing.F) {
	for _, pattern := range []string{"operators/*-1", "files/alexa", "files/kws*"} {
		for _, dir := range enginetest.TFLiteCases(f, pattern) {
			f.Add(contentOf(f, dir, "model.tflite"))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) { tryToRun(t, data) })
}

func FuzzSettings(f *testing.F) {
	f.Add([]byte("a\x00\x01\x03\x01\x01\x01\x07\x04\x02\x24\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		found, _ := tflite.SettingsOf(data)
		for key := range found {
			if !bytes.Contains(data, []byte(key)) {
				t.Errorf("made up the key %q", key)
			}
		}
	})
}

func TestGarbledFilesCauseNoPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, dir := range slices.Concat(enginetest.TFLiteCases(t, "operators/*"), enginetest.TFLiteCases(t, "files/alexa")) {
		whole := contentOf(t, dir, "model.tflite")
		for range 40 {
			data := slices.Clone(whole)
			for range 1 + random.IntN(3) {
				data[random.IntN(len(data))] = []byte{0, 1, 2, 3, 0x7F, 0xFF, byte(random.Uint32())}[random.IntN(7)]
			}
			tryToRun(t, data)
		}
	}
}

func TestACutFileIsRefusedWhereverItIsCut(t *testing.T) {
	for _, name := range []string{"files/kws_ref_model", "files/alexa", "files/traffic_model"} {
		whole := recorded(t, name)
		for part := range 200 {
			_, err := tflite.Read(whole[:len(whole)*part/200], false)
			if err == nil || !strings.Contains(err.Error(), "cut short or garbled") {
				t.Fatalf("%s, cut to %d of 200 parts: %v", name, part, err)
			}
		}
	}
}

// The archive at the end of a file holds its labels, without which it would still run.
func TestAFileThatLostItsLabelsIsRefused(t *testing.T) {
	whole := recorded(t, "files/mobilenet_v1*")
	_, err := tflite.MetadataOf(whole[:len(whole)-100])
	if err == nil || !strings.Contains(err.Error(), "imagenet_labels.txt") {
		t.Error(err)
	}
}

func TestWhatCannotRunIsRefusedByName(t *testing.T) {
	whole := recorded(t, "operators/TFLite_Detection_PostProcess-1")
	withOperator := func(name string) []byte {
		const known = "\x1c\x00\x00\x00TFLite_Detection_PostProcess"
		other := string([]byte{byte(len(name)), 0, 0, 0}) + name
		return bytes.Replace(whole, []byte(known[:len(other)]), []byte(other), 1)
	}
	for name, want := range map[string]string{"edgetpu-custom-op": "without _edgetpu", "FlexErf": `TFLite operator "FlexErf"`} {
		_, err := tflite.Read(withOperator(name), false)
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestMetadata(t *testing.T) {
	found, err := tflite.MetadataOf(recorded(t, "files/mobilenet_v1*"))
	if err != nil || found["pixel_mean"] != "[127.5]" || found["pixel_std"] != "[127.5]" ||
		!strings.HasPrefix(found["names"], "{0: 'background', 1: 'tench, Tinca tinca', ") || !strings.Contains(found["names"], `'jack-o\'-lantern'`) {
		t.Errorf("got %.200v, %v", found, err)
	}
}

func TestEveryOperatorIsListedAndTested(t *testing.T) {
	manual := strings.Fields(string(contentOf(t, testenv.Root(), "docs/reference/models.md")))
	// Real files are what tests these.
	elsewhere := []string{"ASSIGN_VARIABLE", "CALL_ONCE", "DENSIFY", "READ_VARIABLE", "VAR_HANDLE",
		"Landmarks2TransformMatrix", "TransformLandmarks", "TransformTensorBilinear"}
	for _, name := range tflite.Operators() {
		if !slices.Contains(manual, name) {
			t.Errorf("the manual does not list %s", name)
		}
		if !slices.Contains(elsewhere, name) {
			enginetest.TFLiteCases(t, "operators/"+name+"-1")
		}
	}
}

// LiteRT cannot run this model, which crops the lips and eyes out of a face and finds their landmarks again.
func TestRefinedLandmarksLieOnTheCoarseOnes(t *testing.T) {
	const mesh, lips, leftEye = 0, 1, 2
	dir := enginetest.TFLiteCases(t, "face_landmark_with_attention")[0]
	g, err := tflite.ReadFile(filepath.Join(dir, "model.tflite"))
	if err != nil {
		t.Fatal(err)
	}
	runner := plan.Runner{Source: g}
	defer runner.Close()
	outputs, err := runner.Run(enginetest.TFLiteRuns(t, dir, "input")[0])
	if err != nil {
		t.Fatal(err)
	}
	// Each output's first points, by their numbers in the mesh.
	for output, numbers := range map[int][]int{lips: {61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291}, leftEye: {33, 7, 163, 144, 145, 153, 154, 155, 133}} {
		for i, number := range numbers {
			coarse, fine := outputs[mesh].Floats()[3*number:], outputs[output].Floats()[2*i:]
			if gap := math.Hypot(float64(coarse[0]-fine[0]), float64(coarse[1]-fine[1])); !(gap < 3) {
				t.Errorf("landmark %d is at %v, and then at %v", number, coarse[:2], fine[:2])
			}
		}
	}
}
