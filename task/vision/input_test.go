package vision

import (
	"fmt"
	"image"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
)

func whitePicture(width, height int) picture.Image {
	return picture.Image{Data: slices.Repeat([]byte{255}, 3*width*height), Format: "rgb", Width: width, Height: height}
}

// inputsFor returns what a model is given for a white picture, and where its boxes are measured.
func inputsFor(t *testing.T, in *Input, width, height int) ([]engine.Tensor, picture.Framed) {
	t.Helper()
	inputs, framed, err := in.frame(t.Context(), whitePicture(width, height))
	if err != nil {
		t.Fatal(err)
	}
	return inputs, framed
}

func TestAVariantsOwnSize(t *testing.T) {
	settings, size := &manifest.Image{Size: manifest.Size{Height: 9, Width: 9}, PixelMax: 1, Framing: manifest.Framing{Resize: manifest.ResizeStretch, Filter: manifest.FilterBilinear}}, manifest.Size{Height: 4, Width: 6}
	in, err := NewInput(settings, size, []engine.Port{{Type: engine.Int64, Shape: []int{-1, -1, -1}}, {Type: engine.Float32, Shape: []int{-1, -1, -1, -1}}})
	if err != nil {
		t.Fatal(err)
	}
	inputs, _ := inputsFor(t, in, 6, 4)
	if fmt.Sprint(tensor.ShapesOf(inputs)) != "[[1 4 6] [1 3 4 6]]" || tensor.Element(inputs[0], 23) != 1 {
		t.Errorf("got %v", inputs)
	}
	if _, err := NewInput(settings, size, []engine.Port{{Type: engine.Float32, Shape: []int{1, 3, 8, 8}}}); err == nil || !strings.Contains(err.Error(), "fixed") {
		t.Errorf("got %v", err)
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
		in, err := NewInput(tasktest.Release(t, "detect", "pixel_max = 255\n"+c.table).Image(), manifest.Size{}, c.ports)
		if err != nil {
			t.Fatal(err)
		}
		inputs, framed := inputsFor(t, in, 6, 6)
		got := ""
		for _, input := range inputs {
			var values []float64
			for i := range len(input.Data) / input.Type.Size() {
				values = append(values, tensor.Element(input, i))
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
		settled := tasktest.Release(t, "detect", table).Image().WithConvention(usual)
		if got := fmt.Sprintln(settled.PadAt, settled.Channels, settled.PixelMax); got != want+"\n" {
			t.Errorf("%q: got %s, want %s", table, got, want)
		}
	}
}
