package ladder

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
	"edged/task/media/picture"
)

func open(t *testing.T, file string) task.Model {
	model, err := engine.Open(file, engine.Options{Backend: "cpu"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return task.Direct(model, manifest.Size{})
}

// reordered is the model with the last axis of its first output in another order. place gives each column's source.
func reordered(model task.Model, place func(column, columns int) int) task.Model {
	run := model.Run
	model.Run = func(ctx context.Context, call task.Call) ([]engine.Tensor, error) {
		outputs, err := run(ctx, call)
		if err != nil {
			return nil, err
		}
		outputs = slices.Clone(outputs)
		columns := outputs[0].Shape[len(outputs[0].Shape)-1]
		var data []byte
		for row := range slices.Chunk(outputs[0].Data, 4*columns) {
			for column := range columns {
				data = append(data, row[4*place(column, columns):][:4]...)
			}
		}
		outputs[0].Data = data
		return outputs, nil
	}
	return model
}

func shifted(model task.Model, places int) task.Model {
	return reordered(model, func(column, columns int) int { return (column + places) % columns })
}

func swapped(model task.Model, a, b int) task.Model {
	return reordered(model, func(column, _ int) int {
		if column == a || column == b {
			return a + b - column
		}
		return column
	})
}

// named gives a model's file the names of its classes, as Ultralytics writes them.
func named(model task.Model, names string) task.Model {
	outline := model.Outline
	model.Outline = func() (engine.Outline, error) {
		read, err := outline()
		read.Metadata = map[string]string{"names": names}
		return read, err
	}
	return model
}

// release is all of a ladder but its models.
type release struct {
	dir, settings string
	samples       []picture.Image
}

// expect compares two variants. want is a part of the refusal, or empty if they must pass.
func (r release) expect(t *testing.T, name, want string, best, other task.Model) {
	t.Helper()
	m, err := manifest.Parse([]byte("name = 'm'\nversion = '1'\nvariant = [{file = 'a.onnx'}, {file = 'b.onnx'}]\n" + r.settings))
	if err != nil {
		t.Fatal(err)
	}
	comparison := Compare(m, r.samples)
	for variant, model := range []task.Model{best, other} {
		err = comparison.Add(t.Context(), variant, model, r.fit(t, m, variant, model))
		if err != nil {
			break
		}
	}
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func (r release) fit(t *testing.T, m *manifest.Manifest, variant int, model task.Model) task.Task {
	if m.Task == manifest.TaskTensor {
		return nil
	}
	fit, err := catalog.Load(m, r.dir)
	if err != nil {
		t.Fatal(err)
	}
	fitted, err := fit.Variant(t.Context(), m, variant, model)
	if err != nil {
		t.Fatal(err)
	}
	return fitted
}

const shapesSettings = "task = 'classify'\n[classify]\nmean = 0.5\nstd = 0.5\n"

func shapesModels(t *testing.T) (large, small task.Model) {
	return open(t, filepath.Join(filepath.Dir(testenv.SmallModel()), "large.onnx")), open(t, testenv.SmallModel())
}

func TestClassifiersMustKeepTheOrderOfClasses(t *testing.T) {
	large, small := shapesModels(t)
	r := release{settings: shapesSettings}
	r.expect(t, "the demo's ladder", "", large, small)
	r.expect(t, "the same, upside down", "", small, large)
	r.expect(t, "a copy with two classes exchanged", "class 0 in the place of class 1", large, swapped(large, 0, 1))
	for places := 1; places < 6; places++ {
		r.expect(t, fmt.Sprint("another network with every class moved by ", places), "does not mean", large, shifted(small, places))
	}
	r.expect(t, "names in another order", `has "dog" as class 0`, named(large, "{0: 'cat', 1: 'dog'}"), named(small, "{0: 'dog', 1: 'cat'}"))
	r.expect(t, "names spelt otherwise", "", named(large, "{0: 'cat', 1: 'dog'}"), named(small, "{0: 'Cat', 1: 'hound'}"))
	release{}.expect(t, "as tensors", "", large, small)
	release{}.expect(t, "as tensors, with two classes exchanged", "class 2 in the place of class 5", small, swapped(small, 2, 5))
}

// circlesAndSquares draws the demo's classes 0 and 1 by turns.
func circlesAndSquares(count int) []picture.Image {
	const side = 64
	var samples []picture.Image
	for i := range count {
		var pixels []byte
		for at := range side * side {
			level := byte(30)
			x := math.Abs(float64(at%side - 28 - i))
			y := math.Abs(float64(at/side - 32))
			if []float64{math.Hypot(x, y), max(x, y)}[i%2] < float64(14+i) {
				level = 220
			}
			pixels = append(pixels, level, level, level)
		}
		samples = append(samples, picture.Image{Data: pixels, Format: "rgb", Width: side, Height: side})
	}
	return samples
}

func TestSamplesShowTwoClassesExchangedInAnotherNetwork(t *testing.T) {
	large, small := shapesModels(t)
	r := release{settings: shapesSettings, samples: circlesAndSquares(4)}
	r.expect(t, "the demo's ladder", "", large, small)
	r.expect(t, "exchanged", "in the samples it has class 0 in the place of class 1", large, swapped(small, 0, 1))
}

func TestDetectorsMustKeepTheOrderOfClasses(t *testing.T) {
	rfb := open(t, testenv.Shared(t, "models/ultraface-rfb-320.onnx"))
	slim := open(t, testenv.Shared(t, "models/ultraface-slim-320.onnx"))
	faces := release{settings: "task = 'detect'\n[detect]\nmean = 0.5\nstd = 0.5\n"}
	faces.expect(t, "UltraFace", "", rfb, slim)
	faces.expect(t, "with its background last", "does not mean what variant a does", rfb, swapped(slim, 0, 1))
	release{}.expect(t, "UltraFace as tensors", "", rfb, slim)

	yolox := open(t, testenv.Shared(t, "models/yolox-nano.onnx"))
	const cup, chair = 5 + 41, 5 + 56 // neither is in the built-in photograph
	objects := release{settings: "task = 'detect'\n[detect]\nhead = 'yolox'\n"}
	objects.expect(t, "cups for chairs", "class 46 in the place of class 61", yolox, swapped(yolox, cup, chair))
}

func TestAQuantisedNetworkMeansWhatItsOriginalDoes(t *testing.T) {
	original := open(t, testenv.Tool(t, "models/resnet18/model.onnx"))
	quantised := open(t, testenv.Tool(t, "models/resnet18_qdq/model.onnx"))
	release{settings: "task = 'classify'"}.expect(t, "ResNet-18", "", original, quantised)
}

func TestVariantsMustShareAVectorSpace(t *testing.T) {
	dir := testenv.Tool(t, "models/minilm")
	model := open(t, filepath.Join(dir, "model.onnx"))
	r := release{dir: dir, settings: "task = 'embed'\nembed.max_tokens = 16"}
	r.expect(t, "the same", "", model, model)
	r.expect(t, "other features", "variant b has another vector space than variant a", model, shifted(model, 1))
	release{}.expect(t, "other features, as tensors", "does not mean what variant a does", model, shifted(model, 1))
}
