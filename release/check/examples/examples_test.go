package examples

import (
	"bytes"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/release/selftest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestExamplesAreFewSmallAndClear(t *testing.T) {
	models := filepath.Dir(testenv.Shared(t, "models/ultraface-rfb-320.onnx"))
	m, err := manifest.Parse([]byte("name = 'm'\nversion = '1'\ntask = 'detect'\n" +
		"variant = [{name = 'a', file = 'ultraface-rfb-320.onnx'}, {name = 'b', file = 'ultraface-slim-320.onnx'}]\n" +
		"[detect]\nresize = 'stretch'\npixel_max = 255\nmean = [127]\nstd = [128]\nmin_score = 0.7\n"))
	must(t, err)
	samples := t.TempDir()
	must(t, os.Symlink(testenv.Shared(t, "images/rocket.jpg"), filepath.Join(samples, "0.jpg")))
	must(t, os.WriteFile(filepath.Join(samples, "cut.jpg"), []byte("\xff\xd8"), 0o644))
	_, _, err = Make(t.Context(), m, models, samples)
	if err == nil || !strings.Contains(err.Error(), "in 0.jpg, for one, variant a finds nothing clearly") {
		t.Errorf("without a face, got %v", err)
	}
	for _, name := range []string{"1", "2", "3", "4", "5"} {
		must(t, os.Symlink(testenv.Shared(t, "images/astronaut.png"), filepath.Join(samples, name+".png")))
	}
	encoded, files, err := Make(t.Context(), m, models, samples)
	must(t, err)
	examples, err := selftest.ParseExamples(encoded)
	must(t, err)
	if len(files) != mostExamples || slices.Contains(files, "0.jpg") || len(examples.Answers["b"]) != mostExamples || examples.Answers["b"][0].Findings[0].Score < 0.99 {
		t.Errorf("got %v, with the answers %+v", files, examples.Answers)
	}
}

func TestAnExampleIsBoundedAndHoldsOnlyPixels(t *testing.T) {
	noise := image.NewGray(image.Rect(0, 0, 1100, 900))
	_, err := rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	must(t, err)
	var file bytes.Buffer
	must(t, jpeg.Encode(&file, noise, nil))
	const place = "where it was taken"
	path := filepath.Join(t.TempDir(), "a.jpg")
	must(t, os.WriteFile(path, slices.Concat([]byte("\xff\xd8\xff\xfe\x00\x14"+place), file.Bytes()[2:]), 0o644))
	var c candidate
	must(t, c.read(t.Context(), path))
	if len(c.image) > maxImageBytes || len(c.image) < maxImageBytes/4 || bytes.Contains(c.image, []byte(place)) {
		t.Errorf("it has %d bytes", len(c.image))
	}
}
