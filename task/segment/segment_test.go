package segment

import (
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
)

var subject = tasktest.Subject{Name: manifest.TaskSegment, Load: Load}

func blank(width, height int) task.Request {
	return task.Request{Image: picture.Image{Data: make([]byte, 3*width*height), Format: "rgb", Width: width, Height: height}}
}

// classAt resizes the scores of every class as PyTorch does, and takes the highest.
func classAt(p tensor.Planes, x, y int, size image.Point) int {
	locate := func(pixel, pixels, cells int) (int, int, float64) {
		position := max((float64(pixel)+0.5)*float64(cells)/float64(pixels)-0.5, 0)
		return int(position), min(int(position)+1, cells-1), position - math.Floor(position)
	}
	left, right, across := locate(x, size.X, p.Width)
	top, bottom, down := locate(y, size.Y, p.Height)
	scores := make([]float64, p.Channels)
	for class := range scores {
		along := func(row int) float64 {
			return (1-across)*p.Cells.At(row*p.Width+left, class) + across*p.Cells.At(row*p.Width+right, class)
		}
		scores[class] = (1-down)*along(top) + down*along(bottom)
	}
	return slices.Index(scores, slices.Max(scores))
}

func TestEachPixelHasTheClassOfItsInterpolatedLogits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	logits := make([]float32, 5*8*16)
	for i := range logits {
		logits[i] = float32(2 * random.NormFloat64())
	}
	first := tasktest.Shaped(logits, 1, 5, 8, 16)
	planes := tensor.PlanesOf(first, false)
	last := tasktest.Shaped(planes.Cells.Floats(), 1, 8, 16, 5)
	for _, size := range []image.Point{{101, 67}, {11, 5}} {
		for _, output := range []engine.Tensor{first, last} {
			answer, err := tasktest.TakesImage(engine.Float32, []int{1, 3, 32, 64}, output).Answer(t, subject, "", blank(size.X, size.Y))
			if err != nil || len(answer.Detections) != 5 {
				t.Fatalf("%v: got %v, %v", output.Shape, answer, err)
			}
			covered := 0
			for _, d := range answer.Detections {
				m, err := d.Mask.Decode()
				if err != nil || d.Box != task.BoxOf(m.Bounds()) || d.Score < 0.5 || d.Score > 0.9 {
					t.Fatalf("got %+v, %v", d, err)
				}
				covered += m.Area()
				for span := range m.Spans() {
					for y := span.Top; y < span.Bottom; y++ {
						if want := classAt(planes, span.X, y, size); want != d.Index {
							t.Fatalf("%v at %d, %d: class %d, want %d", output.Shape, span.X, y, d.Index, want)
						}
					}
				}
			}
			if covered != size.X*size.Y {
				t.Errorf("the masks cover %d pixels of %v", covered, size)
			}
		}
	}
}

// halves is a map of 4 by 4 cells, with one value on the left and another on the right.
func halves(left, right float32) []float32 {
	return slices.Repeat([]float32{left, left, right, right}, 4)
}

func TestMeanings(t *testing.T) {
	numbers := tasktest.Only("ArgMax", tensor.Integers(engine.Int64, []int{1, 4, 4}, func(i int) int { return i % 4 / 2 }))
	logits := tasktest.Named("out", "Conv", tasktest.Shaped(slices.Concat(halves(2, 0), halves(0, 2)), 1, 2, 4, 4))
	aux := tasktest.Named("aux", "Conv", tasktest.Shaped(nil, 1, 2, 4, 4))
	matte := tasktest.Only("Sigmoid", tasktest.Shaped(halves(0.1, 0.9), 1, 1, 4, 4))
	const left, right = " {0 0 64 64};", " {64 0 128 64};"
	// The box is 20 to 60 across, and only the left half of the prototype is above zero.
	row := tasktest.Named("output0", "", tasktest.Shaped([]float32{10, 20, 40, 40, 0.8, 1, 1}, 1, 300, 7))
	yolo := func(prototype []float32) tasktest.Scripted {
		return tasktest.Several(row, tasktest.Named("output1", "", tasktest.Shaped(prototype, 1, 1, 4, 4)))
	}
	tasktest.CheckMeanings(t, subject, true, map[string]tasktest.Case{
		"a map of classes":      tasktest.Wants(numbers, tasktest.Pets, "cat 1"+left+"dog 1"+right),
		"classes as floats":     tasktest.Wants(tasktest.Only("", tasktest.Shaped(halves(0, 7), 1, 4, 4, 1)), "", "0 1"+left+"7 1"+right),
		"no background":         tasktest.Wants(numbers, tasktest.Pets+"background = 'first'", "dog 1"+right),
		"only some classes":     tasktest.Wants(numbers, tasktest.Pets+"classes = ['cat']", "cat 1"+left),
		"only the best":         tasktest.Wants(numbers, "top_k = 1", "0 1"+left+"more"),
		"cropped":               tasktest.Wants(numbers, "resize = 'crop'", "0 1 {32 0 64 64};1 1 {64 0 96 64};"),
		"logits":                tasktest.Wants(tasktest.Several(aux, logits), tasktest.Pets, "cat 0.881"+left+"dog 0.881"+right),
		"an unlabelled ground":  tasktest.Wants(tasktest.Several(logits), "labels = ['dog']\nbackground = 'first'", "dog 0.881"+right),
		"a matte":               tasktest.Wants(matte, "labels = ['cat']", "cat 0.9"+right),
		"logits of one class":   tasktest.Wants(tasktest.Only("Conv", tasktest.Shaped(halves(0.3, -0.3), 1, 1, 4, 4)), "", "0 0.574"+left),
		"too many labels":       tasktest.Wants(matte, tasktest.Pets, "not loaded: scores 1 classes"),
		"too few labels":        tasktest.Wants(tasktest.Only("", tasktest.Shaped(halves(0, 7), 1, 4, 4)), tasktest.Pets, "not loaded: past the last"),
		"squashed twice":        tasktest.Wants(matte, "scores = 'sigmoid'", "not loaded: squash"),
		"tiles":                 tasktest.Wants(numbers, "tile_size = 64", "not loaded: tile_size has no effect"),
		"NaN":                   tasktest.Wants(tasktest.Only("Conv", tasktest.Shaped(halves(0, float32(math.NaN())), 1, 1, 4, 4)), "", "not answered: NaN"),
		"a classifier":          tasktest.Wants(tasktest.Only("", tasktest.Shaped(nil, 1, 1000, 1, 1)), "", "not loaded: do not fit"),
		"a detector":            tasktest.Wants(tasktest.Only("", tasktest.Shaped(nil, 1, 6, 84)), "", "not loaded: do not fit"),
		"a YOLO":                tasktest.Wants(yolo(halves(1, -1)), tasktest.Pets, "dog 0.8 {20 8 80 48};"),
		"a box with no mask":    tasktest.Wants(yolo(halves(-1, -1)), tasktest.Pets, ""),
		"a YOLO's wrong labels": tasktest.Wants(yolo(halves(1, -1)), "labels = ['cat']", "not loaded: segment.labels ends"),
	})
}

func FuzzOutputs(f *testing.F) {
	f.Add([]byte{3, 8, 8}, []byte{}, []byte{0, 0, 0, 63, 1, 2, 3, 191}, uint8(0))
	f.Add([]byte{2, 8, 8}, []byte{9, 8}, []byte{0, 0, 0, 63, 0, 0, 128, 63, 0, 0, 0, 0}, uint8(1))
	f.Fuzz(func(t *testing.T, first, second, values []byte, choice uint8) {
		model := tasktest.TakesImage(engine.Float32, []int{1, 3, 32, 32})
		for _, sizes := range [][]byte{first, second} {
			shape := []int{1}
			for _, size := range sizes[:min(len(sizes), 3)] {
				shape = append(shape, int(size%40))
			}
			output := tasktest.Shaped(nil, shape...)
			for i := 0; i < len(output.Data) && len(values) > 0; {
				i += copy(output.Data[i:], values)
			}
			model.Outputs = append(model.Outputs, output)
		}
		table := []string{"", "resize = 'crop'", "resize = 'letterbox'", "tile_size = 32"}[choice%4]
		answer, _ := model.Answer(t, subject, table, blank(1+int(choice), 9))
		for _, d := range answer.Detections {
			m, err := d.Mask.Decode()
			if err != nil || m.Area() == 0 || m.Width != answer.Width || !tensor.Finite(float64(d.Score)) {
				t.Errorf("got %+v, %v", d, err)
			}
		}
	})
}
