package draft

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
	"edged/task/media/picture"
)

func folderWith(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

var openImage = engine.Port{Name: "pixel_values", Type: engine.Float32, Shape: []int{-1, -1, -1, -1}}

// draftTraining writes the image settings that the files in dir give a classifier with these inputs.
func draftTraining(dir string, inputs ...engine.Port) (Draft, error) {
	n, err := readNotes(dir, filepath.Join(dir, "net.onnx"))
	if err != nil {
		return Draft{}, err
	}
	if n.imageErr != nil {
		return Draft{}, n.imageErr
	}
	d := drafter{dir: dir, notes: n, variants: []manifest.Variant{{Name: "net", Entries: manifest.OneFile("net.onnx")}}, models: []task.Model{{Inputs: inputs}}}
	settings := table{task: manifest.TaskClassify}
	d.writeTraining(&settings, inputs[0], training{source: "this test", resize: manifest.ResizeCrop})
	settings.set("scores", manifest.ScoresRaw, "")
	return d.write(settings)
}

// modelInputs returns what a model with these ports is given for each picture.
func modelInputs(t *testing.T, d Draft, ports []engine.Port, pictures []picture.Image) [][]engine.Tensor {
	t.Helper()
	var given []engine.Tensor
	run := func(_ context.Context, call task.Call) ([]engine.Tensor, error) {
		given = call.Inputs
		return []engine.Tensor{{Type: engine.Float32, Shape: []int{1, 2}, Data: make([]byte, 8)}}, nil
	}
	fit, err := catalog.Load(d.Manifest, d.Dir)
	if err != nil {
		t.Fatal(err)
	}
	logits := []engine.Port{{Name: "logits", Type: engine.Float32, Shape: []int{1, 2}}}
	classifier, err := fit(t.Context(), task.Model{Inputs: ports, Outputs: logits, Run: run, Strict: true})
	if err != nil {
		t.Fatalf("%v, with\n%s", err, d.Text)
	}
	var all [][]engine.Tensor
	for _, p := range pictures {
		if _, err := task.Do(t.Context(), classifier, task.Request{Image: p}, run); err != nil {
			t.Fatal(err)
		}
		all = append(all, given)
	}
	return all
}

// referencePicture is the picture of scripts/reference_processors.py.
func referencePicture(width, height int) picture.Image {
	var pixels []byte
	for y := range height {
		for x := range width {
			for c := range 3 {
				pixels = append(pixels, byte(x*x*(c+1)/7+y*y/3+x*y/5+90*c))
			}
		}
	}
	return picture.Image{Data: pixels, Format: "rgb", Width: width, Height: height}
}

// tensorSummary is what that script keeps of a tensor.
type tensorSummary struct {
	Shape       []int
	Range, Mean float64
	Samples     []float64
	Unmasked    int
}

// check allows each value to be off by so many levels of 255, and their mean by half of that.
func (want tensorSummary) check(t *testing.T, inputs []engine.Tensor, levels float64) {
	t.Helper()
	if !slices.Equal(inputs[0].Shape, want.Shape) {
		t.Fatalf("the shape is %v, want %v", inputs[0].Shape, want.Shape)
	}
	count := len(inputs[0].Data) / 4
	at := func(i int) float64 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(inputs[0].Data[4*i:])))
	}
	tolerance := levels * want.Range / 255
	for i, sample := range want.Samples {
		if got := at(i * 1_000_003 % count); math.Abs(got-sample) > tolerance {
			t.Errorf("%v: sample %d is %g, want %g", want.Shape, i, got, sample)
		}
	}
	sum := 0.0
	for i := range count {
		sum += at(i)
	}
	if mean := sum / float64(count); math.Abs(mean-want.Mean) > tolerance/2 {
		t.Errorf("%v: the mean is %g, want %g", want.Shape, mean, want.Mean)
	}
	if want.Unmasked > 0 && bytes.Count(inputs[1].Data, []byte{1}) != want.Unmasked {
		t.Errorf("%v: the mask has %d ones, want %d", want.Shape, bytes.Count(inputs[1].Data, []byte{1}), want.Unmasked)
	}
}

func TestDraftsGiveTheTensorsOfTransformersAndTimm(t *testing.T) {
	recorded, err := os.ReadFile("testdata/processors.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	pictures := []picture.Image{referencePicture(320, 213), referencePicture(97, 251)}
	for line := range bytes.Lines(recorded) {
		var c struct {
			Name  string
			Files map[string]json.RawMessage
			Want  []tensorSummary
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Name, func(t *testing.T) {
			files := map[string]string{}
			for name, content := range c.Files {
				files[name] = string(content)
			}
			ports := []engine.Port{openImage}
			if c.Want[0].Unmasked > 0 {
				ports = append(ports, engine.Port{Name: "pixel_mask", Type: engine.Int64, Shape: []int{-1, -1, -1}})
			}
			d, err := draftTraining(folderWith(t, files), ports...)
			if err != nil {
				t.Fatal(err)
			}
			// Two processors resize in floating point, and timm rounds its border to a whole level.
			levels := 0.05
			if strings.HasPrefix(c.Name, "DINOv3") || strings.HasPrefix(c.Name, "RfDetr") || strings.Contains(files[configFile], "border") {
				levels = 1
			}
			for i, inputs := range modelInputs(t, d, ports, pictures) {
				c.Want[i].check(t, inputs, levels)
			}
		})
	}
}

func TestWhatCannotBeFollowedIsRefusedByName(t *testing.T) {
	vit := func(keys string) map[string]string {
		return map[string]string{imageFile: `{"image_processor_type": "ViTImageProcessor", ` + keys + `}`}
	}
	timm := func(keys string) map[string]string {
		return map[string]string{configFile: `{"pretrained_cfg": {` + keys + `}}`}
	}
	for _, c := range []struct {
		files map[string]string
		want  string
	}{
		{map[string]string{imageFile: "{\n\"size\": 224,\n}"}, "preprocessor_config.json cannot be read: line 3"},
		{map[string]string{configFile: `{"id2label": {"0": "a"}, "pretr`}, "config.json cannot be read"},
		{map[string]string{imageFile: ""}, "cannot be read"},
		{map[string]string{imageFile: "[]"}, "holds a JSON array"},
		{map[string]string{processorFile: `{"image_processor": 3}`}, "image_processor is 3"},
		{map[string]string{imageFile: `{"image_processor_type": "DonutImageProcessor"}`}, `"DonutImageProcessor", which edged does not know: move the file away`},
		{map[string]string{imageFile: `{"size": 224}`, configFile: `{"model_type": "perceiver"}`}, `model_type "perceiver"`},
		{map[string]string{imageFile: `{"size": 224}`}, "image_mean is missing, and the file names no processor"},
		{map[string]string{imageFile: `{"size": 224, "do_normalize": false, "crop_pct": 0.9}`}, "crop_pct has a meaning for only some"},
		{vit(`"do_thumbnail": true`), "do_thumbnail is not a key that edged knows"},
		{vit(`"auto_map": {"AutoImageProcessor": "own.Code"}`), "auto_map is not a key"},
		{vit(`"do_resize": false`), "do_resize is false"},
		{vit(`"do_rescale": "no"`), `do_rescale is "no"`},
		{vit(`"resample": 9`), "resample is 9"},
		{vit(`"rescale_factor": NaN`), `rescale_factor is "NaN"`},
		{vit(`"image_std": [0.2, 0, 0.2]`), "image_std must be above zero"},
		{vit(`"image_mean": [0.5, 0.5]`), "image_mean has 2 numbers"},
		{vit(`"image_mean": [null, 0.5, 0.5]`), "image_mean is [null,0.5,0.5], which holds a null"},
		{vit(`"image_mean": 127.5`), "image_mean and image_std do not suit pixels from 0 to 1"},
		{vit(`"size": {"longest_edge": 1024}`), `size is {"longest_edge":1024}`},
		{vit(`"size": 100000`), "size is 100000"},
		{vit(`"size": {"max_height": 9, "max_width": 9}`), "only with do_pad"},
		{vit(`"do_center_crop": true`), "crop_size is not one height and width"},
		{vit(`"size": {"shortest_edge": 256}, "do_center_crop": true, "crop_size": [224, 100]`), "no one fraction"},
		{vit(`"do_pad": true, "pad_size": 256`), "pad_size is 256"},
		{timm(`"crop_mode": "rrc"`), `crop_mode is "rrc"`},
		{timm(`"interpolation": "random"`), `interpolation is "random"`},
		{timm(`"input_size": [224, 224]`), "input_size is [224,224]"},
		{timm(`"crop_pct": 87.5`), "crop_pct is 87.5"},
		{timm(`"crop_border_pixels": 4`), "crop_border_pixels is not a key"},
		{map[string]string{configFile: `{"id2label": {"cat": 0}}`}, `id2label is {"cat":0}`},
		{map[string]string{configFile: `{"id2label": {"99999999999": "far"}}`}, "numbers its labels"},
	} {
		if _, err := draftTraining(folderWith(t, c.files), openImage); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v, want %q", c.files, err, c.want)
		}
	}
}

func TestTheGraphHasTheLastWordOnSizeAndChannels(t *testing.T) {
	dir := folderWith(t, map[string]string{imageFile: "\ufeff" + `{"feature_extractor_type": "ViTFeatureExtractor", "size": 32, "do_thumbnail": false}`})
	for _, c := range []struct {
		element     engine.DataType
		shape, want []int
	}{
		{engine.Float32, []int{1, 3, 48, 48}, []int{1, 3, 48, 48}},
		{engine.Float32, []int{1, 3, 48, -1}, []int{1, 3, 48, 32}},
		{engine.Float32, []int{1, -1, 48, 3}, []int{1, 32, 48, 3}},
		{engine.Float32, []int{1, 1, -1, -1}, []int{1, 1, 32, 32}},
		{engine.Uint8, []int{1, 8, 8, 3}, []int{1, 8, 8, 3}},
	} {
		ports := []engine.Port{{Type: c.element, Shape: c.shape}}
		d, err := draftTraining(dir, ports...)
		if err != nil {
			t.Fatal(err)
		}
		if got := modelInputs(t, d, ports, []picture.Image{referencePicture(9, 7)})[0][0].Shape; !slices.Equal(got, c.want) {
			t.Errorf("%v is given %v, want %v", c.shape, got, c.want)
		}
	}
}

func TestLabelsAreHandedOverWhole(t *testing.T) {
	for config, want := range map[string][]string{
		`{"id2label": {"0": "a", "3": "d", "1": 2024}, "problem_type": "regression", "limit": Infinity}`: {"a", "2024", "2", "d"},
		`{"label_names": ["NaN", "b"], "problem_type": "regression", "least": -Infinity}`:                {"NaN", "b"},
		`{"architecture": "resnet18", "labels": ["a"], "problem_type": "regression"}`:                    {"a"},
	} {
		n, err := readNotes(folderWith(t, map[string]string{configFile: config}), "")
		got, _ := n.labels.([]string)
		if err != nil || n.imageErr != nil || !slices.Equal(got, want) || n.problemType != "regression" {
			t.Errorf("%s: got %+v, %v", config, n, err)
		}
	}
}

// FuzzImageSettings checks that whatever is not refused by name makes a valid model.toml.
func FuzzImageSettings(f *testing.F) {
	f.Add(`{"model_type": "detr"}`, `{"size": 60, "max_size": 50, "pad_size": [9, 9]}`)
	f.Add(`{"model_type": "resnet"}`, `{"size": 3, "crop_pct": 2, "rescale_factor": 1e-9, "image_std": 1e30}`)
	f.Add(`{"pretrained_cfg": {"input_size": [3, 9, 1], "crop_pct": 1.5, "crop_mode": "border"}}`, `{}`)
	f.Fuzz(func(t *testing.T, config, processor string) {
		dir := folderWith(t, map[string]string{configFile: config, imageFile: processor})
		if _, err := draftTraining(dir, openImage); err != nil && !strings.HasPrefix(err.Error(), dir) {
			t.Error(err)
		}
	})
}
