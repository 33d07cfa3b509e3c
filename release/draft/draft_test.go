package draft

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/engine"
	"edged/internal/testenv"
)

func metadata(pairs ...string) (model []byte) {
	const metadataField = 14 // of ONNX's ModelProto
	for i := 0; i < len(pairs); i += 2 {
		entry := protowire.AppendString(append(protowire.AppendString([]byte{0x0a}, pairs[i]), 0x12), pairs[i+1])
		model = protowire.AppendBytes(protowire.AppendTag(model, metadataField, protowire.BytesType), entry)
	}
	return model
}

func TestDraftsFollowWhatExportersLeave(t *testing.T) {
	small, err := os.ReadFile(testenv.SmallModel())
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		file, content string
		metadata      []byte
		want          string
	}{
		"nothing": {"notes.txt", "", nil, `crop 1 bilinear true [0.485 0.456 0.406] []`},
		"timm": {configFile, `{"pretrained_cfg": {"input_size": [3, 32, 32], "interpolation": "bicubic", "crop_pct": 0.95, "mean": [0.1, 0.2, 0.3], "std": [1, 1, 1]}}`,
			nil, `crop 0.95 bicubic true [0.1 0.2 0.3] []`},
		"ViT":    {imageFile, `{"image_mean": [0.5, 0.5, 0.5], "image_std": [1, 1, 1], "size": 32}`, nil, `stretch 1 bilinear true [0.5 0.5 0.5] []`},
		"DINOv2": {imageFile, `{"do_center_crop": true, "do_normalize": false, "crop_size": {"height": 32, "width": 32}, "size": {"shortest_edge": 40}, "resample": 3}`, nil, `crop 0.8 bicubic true [0] []`},
		"labels": {configFile, `{"id2label": {"1": "b\"\n[x]", "0": "a", "2": "猫", "3": "\u007f", "4": "e", "5": "f"}}`, nil, `["a" "b\"\n[x]" "猫" "\x7f" "e" "f"]`},
		"Ultralytics": {"labels.txt", "stale", metadata("stride", "1", "task", "classify", "names", `{0: 'a', 1: "o'c", 2: 'c, 3: d', 3: 'e\\', 4: 'f', 5: 'g'}`),
			`crop 1 bilinear true [0] ["a" "o'c" "c, 3: d" "e\\" "f" "g"]`},
	} {
		dir := t.TempDir()
		model := filepath.Join(dir, "net.onnx")
		for path, content := range map[string]string{model: string(small) + string(c.metadata), filepath.Join(dir, c.file): c.content} {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		d, err := For(t.Context(), []string{model}, engine.Options{Backend: "cpu"})
		if err != nil || d.Classify == nil {
			t.Fatalf("%s: got %s, %v", name, d.Text, err)
		}
		how := d.Classify
		if got := fmt.Sprintf("%v %v %v %v %v %q", how.Resize, how.CropFraction, how.Filter, how.Antialias, how.Mean, how.Labels); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
