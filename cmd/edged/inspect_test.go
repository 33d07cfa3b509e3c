package main

import (
	"errors"
	"os"
	"testing"

	"edged/internal/testenv"
)

// releaseOf makes a folder with one model and these settings.
func releaseOf(t *testing.T, dir, model, settings string) {
	t.Helper()
	text := "name = 'm'\nversion = '1'\nvariant.file = 'm.onnx'\n" + settings
	err := errors.Join(os.Mkdir(dir, 0o755), os.Symlink(model, dir+"/m.onnx"), os.WriteFile(dir+"/model.toml", []byte(text), 0o600))
	if err != nil {
		t.Fatal(err)
	}
}

func TestInspectShowsWhatAClassifiersAutosBecame(t *testing.T) {
	model := testenv.SmallModel()
	t.Chdir(t.TempDir())
	releaseOf(t, "open", model, "task = 'classify'")
	releaseOf(t, "set", model, "task = 'classify'\n[classify]\npixel_max = 1\nscores = 'sigmoid'")
	releaseOf(t, "sized", model, "task = 'classify'\nclassify.size = 64")
	replay(t, []transcript{
		{"inspect open --backend cpu", 0, `mean +\[0.485 0.456 0.406\] +ImageNet's(?s:.*)scores +softmax +the graph ends in Gemm`},
		{"inspect open --backend cpu --json", 0, `"key": ?"scores",\s*"value": ?"softmax"`},
		{"inspect open/m.onnx --backend cpu", 0, `^input(?s:.*)part of m 1(?s:.*)scores +softmax`},
		{"inspect set/model.toml --backend cpu", 0, `Nothing is left to auto`},
		{"inspect sized --backend cpu", 1, `It is refused(?s:.*)classify.size cannot apply`},
		{"inspect sized/m.onnx --backend cpu", 0, `^input(?s:.*)classify.size cannot apply`},
	})
}

func TestInspectShowsWhatADetectorsAutosBecame(t *testing.T) {
	model := testenv.Shared(t, "models/yolox-nano.onnx")
	t.Chdir(t.TempDir())
	releaseOf(t, "open", model, "task = 'detect'")
	want := ""
	for _, row := range []string{"head +yolox", "pad_at +right-bottom", "channels +bgr", "pixel_max +255", "boxes +centre", "box_units +pixels", "background +none", "scores +raw", "iou +0.45"} {
		want += "  " + row + " .*\n"
	}
	replay(t, []transcript{{"inspect open --backend cpu", 0, want}})
}
