package optimize

import (
	"encoding/binary"
	"fmt"
	"image"
	"image/jpeg"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/internal/npy"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/release/preflight"
)

// putYOLOXTensor writes a photograph as YOLOX takes it: blue first, from 0 to 255.
func putYOLOXTensor(t *testing.T, file, photograph string) {
	const side = 416
	from, err := os.Open(photograph)
	must(t, err)
	defer from.Close()
	picture, err := jpeg.Decode(from)
	must(t, err)
	pixels := scaled(picture, picture.Bounds(), side, side).Pix
	a := npy.Array{Type: "float32", Shape: []int{1, 3, side, side}}
	for _, channel := range []int{2, 1, 0} {
		for pixel := range slices.Chunk(pixels, 4) {
			a.Data = binary.LittleEndian.AppendUint32(a.Data, math.Float32bits(float32(pixel[channel])))
		}
	}
	must(t, npy.WriteFile(file, a))
}

func TestAPrunedYOLOXThatLosesBoxesIsDroppedOnTensorSamples(t *testing.T) {
	photographs, err := filepath.Glob(filepath.Join(testenv.Shared(t, "indoor"), "*.jpg"))
	must(t, err)
	samples := t.TempDir()
	for i, photograph := range photographs[:12] {
		putYOLOXTensor(t, filepath.Join(samples, fmt.Sprint(i, ".npy")), photograph)
	}
	o := run(t, testenv.Shared(t, "models/yolox-nano.onnx"), samples, tryPruning)
	pruned := o.candidate("pruned15")
	if o.Measure != boxAgreement.name || *pruned.Estimate > 0.75 || len(o.Ladder()) != 1 {
		t.Errorf("by %s, got %+v", o.Measure, pruned)
	}
}

func TestAPrunedLadderKeepsItsFacesAndCanBePushed(t *testing.T) {
	samples := t.TempDir()
	face := sharedImage(t, "astronaut.png")
	for i := range 24 {
		putPNG(t, samples, numbered(i), scaled(face, image.Rect(4*i, i, 330+6*i, 240+8*i), 320, 240))
	}
	o := run(t, testenv.Shared(t, "models/ultraface-rfb-320.onnx"), samples, tryPruning, tryBytes)
	o.wantDropped("pruned45", "its quality is below")
	if len(o.Ladder()) < 2 {
		t.Fatalf("got the ladder %+v", o.Ladder())
	}
	o.wantPushable()
}

func TestAPrunedEmbeddingModelMustStayInItsVectorSpace(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"model.onnx", "tokenizer.json"} {
		must(t, os.Symlink(testenv.Tool(t, "models/minilm/"+name), filepath.Join(dir, name)))
	}
	put(t, dir, manifest.FileName, []byte("name = 'm'\nversion = '1'\ntask = 'embed'\nvariant.file = 'model.onnx'\nembed.max_tokens = 16"))
	samples := t.TempDir()
	put(t, samples, "notes.txt", []byte("The porch camera is offline.\nA fox crossed the garden.\nPay the invoice by Friday.\nRain is due tonight.\n"))
	o := runWith(t, Options{Model: dir, Samples: samples, Try: []string{tryPruning}, MinQuality: new(0.0)})
	if !slices.ContainsFunc(o.Candidates, func(c *Candidate) bool { return strings.Contains(c.Dropped, "leaves the original's vector space") }) {
		t.Errorf("none was dropped for its space: %s", o.said)
	}
	o.wantPushable()

	put(t, dir, "1_Pooling/config.json", []byte(`{"pooling_mode": "cls"}`))
	_, err := attempt(t, Options{Model: dir, Samples: samples, Try: []string{tryHalves}})
	wantError(t, err, `needs pooling = "cls"`)
}

func (o outcome) wantPushable() {
	o.t.Helper()
	modelTOML, err := os.ReadFile(filepath.Join(o.out, manifest.FileName))
	must(o.t, err)
	_, err = preflight.Check(o.t.Context(), o.out, modelTOML, preflight.Options{})
	must(o.t, err)
}
