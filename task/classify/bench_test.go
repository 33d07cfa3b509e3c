package classify

import (
	"flag"
	"os"
	"testing"

	"edged/engine"
	"edged/task"
	"edged/task/internal/tasktest"
)

var (
	benchImage    = flag.String("image", "../media/picture/testdata/420.jpg", "the file that BenchmarkImageToTensor reads")
	benchSettings = flag.String("settings", "", "its [classify] table")
	benchSide     = flag.Int("side", 224, "its model's height and width")
	benchTensor   = flag.String("tensor", "", "a file to leave its float32 tensor in")
)

// BenchmarkImageToTensor is what bench/images.py sets beside Pillow.
func BenchmarkImageToTensor(b *testing.B) {
	data, err := os.ReadFile(*benchImage)
	if err != nil {
		b.Fatal(err)
	}
	model := tasktest.TakesImage(engine.Float32, []int{1, 3, *benchSide, *benchSide}, tasktest.Vector(1))
	fitted, err := model.Fit(b, subject, *benchSettings)
	for err == nil && b.Loop() {
		_, err = task.Do(b.Context(), fitted, tasktest.File(data), model.Run)
	}
	if err == nil && *benchTensor != "" {
		err = os.WriteFile(*benchTensor, model.Inputs[0].Data, 0o600)
	}
	if err != nil {
		b.Fatal(err)
	}
}
