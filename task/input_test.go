package task

import (
	"context"
	"fmt"
	"image"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/media/picture"
)

func imageRelease(t *testing.T, kind, table string) *manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse(fmt.Appendf(nil, "name='m'\nversion='1'\ntask='%s'\nvariant=[{file='a.onnx'}, {file='b.onnx'}]\n[%[1]s]\n%s", kind, table))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func whitePicture(width, height int) picture.Image {
	return picture.Image{Data: slices.Repeat([]byte{255}, 3*width*height), Format: "rgb", Width: width, Height: height}
}

func TestKeysThatCannotBeMeantAreRefusedOnlyWithAPersonPresent(t *testing.T) {
	colour := engine.Port{Type: engine.Float32, Shape: []int{1, 3, 8, 8}}
	for _, c := range []struct {
		table   string
		input   engine.Port
		variant int
		want    string
	}{
		{"pixel_max = 255\nmean = [0.485, 0.456, 0.406]\nstd = [0.229, 0.224, 0.225]", colour, 0, "classify.mean = [0.485 0.456 0.406] is for pixels from 0 to 1"},
		{"pixel_max = 255\nmean = 127\nstd = 0.5", colour, 0, "classify.std = [0.5] is for pixels from 0 to 1"},
		{"std = 255", colour, 0, "classify.std = [255] is for pixels from 0 to 255"},
		{"mean = -127", colour, 0, "classify.mean = [-127] is for pixels from 0 to 255"},
		{"size = 16", colour, 0, "classify.size cannot apply"},
		{"size = 16", engine.Port{Type: engine.Float32, Shape: []int{1, 3, -1, 8}}, 0, "classify.size cannot apply"},
		{"pixel_max = 1", engine.Port{Type: engine.Uint8, Shape: colour.Shape}, 0, "classify.pixel_max cannot apply"},
		{"channels = 'bgr'", engine.Port{Type: engine.Float32, Shape: []int{1, 1, 8, 8}}, 0, "classify.channels cannot apply"},
		{"size = 16", colour, 1, ""},
		{"size = 8\npixel_max = 255\nmean = [104, 117, 123]\nstd = 1", colour, 0, ""},
		{"pixel_max = 255\nmean = 0\nstd = 255", colour, 0, ""},
	} {
		m := imageRelease(t, "classify", c.table+"\nscores = 'raw'")
		fit, err := Load(m, "")
		if err != nil {
			t.Fatal(err)
		}
		model := Model{Inputs: []engine.Port{c.input}, Outputs: []engine.Port{{Type: engine.Float32, Shape: []int{1, 2}}}}
		model.Run = func(context.Context, []engine.Tensor) ([]engine.Tensor, error) {
			return []engine.Tensor{{Type: engine.Float32, Shape: []int{1, 2}, Data: make([]byte, 8)}}, nil
		}
		if _, err := fit.Variant(t.Context(), m, c.variant, model); err != nil {
			t.Errorf("%q does not load as signed: %v", c.table, err)
		}
		model.Strict = true
		_, err = fit.Variant(t.Context(), m, c.variant, model)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.table, err, c.want)
		}
	}
}

// inputsFor returns what a model is given for a white picture, and where its boxes are measured.
func inputsFor(t *testing.T, in *imageInput, width, height int) ([]engine.Tensor, picture.Framed) {
	t.Helper()
	echo := func(_ context.Context, inputs []engine.Tensor) ([]engine.Tensor, error) { return inputs, nil }
	inputs, framed, err := in.trialOn(t.Context(), whitePicture(width, height), echo)
	if err != nil {
		t.Fatal(err)
	}
	return inputs, framed
}

func TestAnExplicitWhiteOfOneGetsNoImageNetFigures(t *testing.T) {
	for table, want := range map[string]string{"pixel_max = 1": "[1 1 1]", "": "[2.25 2.43 2.64]"} {
		settings := imageRelease(t, "classify", table).Image()
		in, err := newImageInput(settings, manifest.Size{}, []engine.Port{{Type: engine.Float32, Shape: []int{1, 3, 1, 1}}})
		if err != nil {
			t.Fatal(err)
		}
		in.useImageNet(settings)
		inputs, _ := inputsFor(t, in, 1, 1)
		if got := fmt.Sprintf("%.3g", floats(inputs[0])); got != want {
			t.Errorf("%q: white is %s, want %s", table, got, want)
		}
	}
}

func TestPaddingAndItsMask(t *testing.T) {
	fixed := engine.Port{Type: engine.Float32, Shape: []int{1, 1, 4, 2}}
	open := engine.Port{Type: engine.Float32, Shape: []int{1, 1, -1, -1}}
	mask := func(height, width int) engine.Port {
		return engine.Port{Type: engine.Int64, Shape: []int{1, height, width}}
	}
	const fit = "resize = 'fit'\nshortest_side = 2\nlongest_side = 4\nmean = 55"
	for name, c := range map[string]struct {
		table      string
		ports      []engine.Port
		want       string
		place, box image.Rectangle // of the picture, and of what fractions are of
	}{
		"around":       {"pad = 9", []engine.Port{fixed}, "[9 9 255 255 255 255 9 9]", image.Rect(0, 1, 2, 3), image.Rect(0, 0, 2, 4)},
		"right-bottom": {"pad = 9\npad_at = 'right-bottom'", []engine.Port{fixed}, "[255 255 255 255 9 9 9 9]", image.Rect(0, 0, 2, 2), image.Rect(0, 0, 2, 4)},
		"mean":         {"pad = 'mean'\nmean = 55", []engine.Port{fixed}, "[0 0 200 200 200 200 0 0]", image.Rect(0, 1, 2, 3), image.Rect(0, 0, 2, 4)},
		"open":         {fit, []engine.Port{open, mask(-1, -1)}, "[200 200 200 200][1 1 1 1]", image.Rect(0, 0, 2, 2), image.Rect(0, 0, 2, 2)},
		"masked":       {fit, []engine.Port{fixed, mask(4, 2)}, "[200 200 200 200 0 0 0 0][1 1 1 1 0 0 0 0]", image.Rect(0, 0, 2, 2), image.Rect(0, 0, 2, 2)},
		"coarse mask":  {fit, []engine.Port{fixed, mask(2, 1)}, "[200 200 200 200 0 0 0 0][1 0]", image.Rect(0, 0, 2, 2), image.Rect(0, 0, 2, 2)},
		"small frame":  {fit + "\nsize = [2, 1]", []engine.Port{open}, "[200 0]", image.Rect(0, 0, 1, 1), image.Rect(0, 0, 1, 2)},
	} {
		in, err := newImageInput(imageRelease(t, "detect", "pixel_max = 255\n"+c.table).Image(), manifest.Size{}, c.ports)
		if err != nil {
			t.Fatal(err)
		}
		inputs, framed := inputsFor(t, in, 6, 6)
		got := ""
		for _, input := range inputs {
			var values []float64
			for i := range len(input.Data) / input.Type.Size() {
				values = append(values, element(input, i))
			}
			got += fmt.Sprint(values)
		}
		if got != c.want || framed.Place != c.place || framed.Rect != c.box {
			t.Errorf("%s: got %s at %v in %v", name, got, framed.Place, framed.Rect)
		}
	}
}

func TestAConventionFillsOnlyWhatIsNotGiven(t *testing.T) {
	usual := manifest.Convention{PadAt: manifest.PadRightBottom, Channels: manifest.ChannelsBGR, PixelMax: 255}
	for table, want := range map[string]string{
		"": "right-bottom bgr 255",
		"pad_at = 'around'\nChannels = 'rgb'\npixel-max = 1": "around rgb 1",
		"mean = 0.5": "right-bottom bgr 1",
	} {
		settled := imageRelease(t, "detect", table).Image().WithConvention(usual)
		if got := fmt.Sprintln(settled.PadAt, settled.Channels, settled.PixelMax); got != want+"\n" {
			t.Errorf("%q: got %s, want %s", table, got, want)
		}
	}
}
