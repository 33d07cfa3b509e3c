package task

import (
	"flag"
	"os"
	"testing"

	"edged/engine"
)

var (
	benchImage    = flag.String("image", "picture/testdata/420.jpg", "the file that BenchmarkImageToTensor reads")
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
	model := takesImage(engine.Float32, []int{1, 3, *benchSide, *benchSide}, vector(1))
	task, err := model.fit(b, "classify", *benchSettings)
	for err == nil && b.Loop() {
		_, err = task.Do(b.Context(), file(data), model.run)
	}
	if err == nil && *benchTensor != "" {
		err = os.WriteFile(*benchTensor, model.inputs[0].Data, 0o600)
	}
	if err != nil {
		b.Fatal(err)
	}
}
