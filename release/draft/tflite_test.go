package draft

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task"
)

// draftTFLite drafts a recorded file. It goes by the name that answerSigned opens, since edged goes by its content.
func draftTFLite(t *testing.T, name string) (dir string, d Draft) {
	t.Helper()
	testenv.Shared(t, "tflite")
	dir = t.TempDir()
	model := filepath.Join(dir, "net.onnx")
	if err := os.Symlink(testenv.Tool(t, "tflite/files/"+name+"/model.tflite"), model); err != nil {
		t.Fatal(err)
	}
	d, err := For(t.Context(), []string{model}, onCPU)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return dir, d
}

func TestAQuantisedClassifierGetsItsLabelsAndLevelsFromItsFile(t *testing.T) {
	dir, d := draftTFLite(t, "mobilenet_v1_0.25_128_quant")
	wantLines(t, d, `mean = \[127.5\]`, `std = \[127.5\]`)
	best := answerSigned(t, dir, d.Text, about(sharedFile(t, "images/chelsea.png"))).Labels[0]
	if best.Label != "Egyptian cat" || best.Score < 0.3 || best.Score > 0.6 {
		t.Errorf("got %v", best)
	}
}

func TestAnInt8InputSpansBlackToWhite(t *testing.T) {
	dir, d := draftTFLite(t, "vww_96_int8")
	spelt := strings.Replace(d.Text, "[classify]", "[classify]\npixel_max = 1\nmean = [0]\nstd = [1]", 1)
	for photograph, person := range map[string]int{"images/astronaut.png": 1, "images/chelsea.png": 0} {
		request := about(sharedFile(t, photograph))
		best := answerSigned(t, dir, d.Text, request).Labels[0]
		if best.Index != person || best.Score < 0.8 || best != answerSigned(t, dir, spelt, request).Labels[0] {
			t.Errorf("%s: got %v, and another answer with the levels spelt out", photograph, best)
		}
	}
}

func TestADetectorForVideoTakesEachImageAsItsFirstFrame(t *testing.T) {
	dir, d := draftTFLite(t, "traffic_model")
	if d.Detect == nil || d.Detect.Head != manifest.HeadTensorFlow {
		t.Fatal(d.Text)
	}
	request := about(sharedFile(t, "images/astronaut.png"))
	request.MinScore = new(0.0)
	found := answerSigned(t, dir, d.Text, request).Detections
	if len(found) == 0 || found[0].Box != found[0].Box.Within(task.Box{Right: 512, Bottom: 512}) || found[0].Score >= 0.5 {
		t.Errorf("in a portrait with no traffic, got %v", found)
	}
}

func TestTFLiteModelsOfOtherKindsAreNoClassifiers(t *testing.T) {
	for name, want := range map[string]string{
		"kws_ref_model": "spectrogram", "face_detection_short_range": "each anchor", "palm_detection_full": "each anchor",
		"face_landmark": "landmarks", "hand_landmark_lite": "landmarks", "hand_recrop": "coordinates",
	} {
		if _, d := draftTFLite(t, name); d.Task != manifest.TaskTensor || !strings.Contains(d.Text, want) {
			t.Errorf("%s: want %q in\n%s", name, want, d.Text)
		}
	}
}
