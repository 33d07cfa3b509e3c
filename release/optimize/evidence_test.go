package optimize

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/draw"

	"edged/engine"
	"edged/internal/npy"
	"edged/internal/testenv"
	"edged/release/check"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
	"edged/task/text/wordpiece"
)

func shapesRelease() string { return filepath.Dir(testenv.SmallModel()) }

func putPNG(t *testing.T, dir, file string, picture image.Image) {
	var data bytes.Buffer
	must(t, png.Encode(&data, picture))
	put(t, dir, file, data.Bytes())
}

// putShapes draws circles and squares by turns, which are the demo's classes 0 and 1.
func putShapes(t *testing.T, count int, name func(i int) string) string {
	const side = 64
	random, dir := rand.New(rand.NewPCG(2, 2)), t.TempDir()
	for i := range count {
		picture := image.NewRGBA(image.Rect(0, 0, side, side))
		ink := color.RGBA{uint8(150 + random.IntN(100)), uint8(150 + random.IntN(100)), uint8(150 + random.IntN(100)), 255}
		centreX, centreY, radius := 26+random.Float64()*12, 26+random.Float64()*12, 14+random.Float64()*6
		for pixel := range side * side {
			dx, dy := math.Abs(float64(pixel%side)-centreX), math.Abs(float64(pixel/side)-centreY)
			picture.SetRGBA(pixel%side, pixel/side, color.RGBA{30, 30, 30, 255})
			if []float64{math.Hypot(dx, dy), max(dx, dy)}[i%2] < radius {
				picture.SetRGBA(pixel%side, pixel/side, ink)
			}
		}
		putPNG(t, dir, name(i), picture)
	}
	return dir
}

func numbered(i int) string { return fmt.Sprint(i, ".png") }

func TestTwoSamplesVouchForNothingAndTheNumberAskedForDoes(t *testing.T) {
	o := run(t, shapesRelease(), putShapes(t, 2, numbered), tryBytes)
	c := o.candidate("int8")
	o.wantDropped("int8", "would take about 11 samples")
	if *c.Figure != 1 || *c.Quality > 0.051 || len(o.Ladder()) != 1 {
		t.Errorf("got %+v", c)
	}
	o = run(t, shapesRelease(), putShapes(t, c.SamplesNeeded, numbered), tryBytes)
	c = o.candidate("int8")
	if c.doubt != "" || *c.Quality < 0.6 || *c.Quality > 0.61 {
		t.Errorf("got quality %g: %+v", *c.Quality, c)
	}
	if slices.ContainsFunc(o.HeldBackFiles, func(file string) bool { return slices.Contains(o.CalibrationFiles, file) }) {
		t.Errorf("%v calibrate, and %v vouch", o.CalibrationFiles, o.HeldBackFiles)
	}
}

func sharedImage(t *testing.T, name string) image.Image {
	data, err := os.ReadFile(testenv.Shared(t, "images/"+name))
	must(t, err)
	picture, _, err := image.Decode(bytes.NewReader(data))
	must(t, err)
	return picture
}

func scaled(picture image.Image, part image.Rectangle, width, height int) *image.RGBA {
	small := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.BiLinear.Scale(small, small.Rect, picture, part, draw.Src, nil)
	return small
}

func quietJob(t *testing.T, samples string) (*job, []string) {
	files, err := listSamples(samples)
	must(t, err)
	return &job{Options: Options{Samples: samples, Say: t.Logf, Progress: func(string, int, int) {}}}, files
}

func TestCopiesCountOnceHoweverTheyWereSaved(t *testing.T) {
	samples, face := photos(t, "astronaut.png", "chelsea.png"), sharedImage(t, "astronaut.png")
	var lossy bytes.Buffer
	must(t, jpeg.Encode(&lossy, face, nil))
	put(t, samples, "lossy.jpg", lossy.Bytes())
	putPNG(t, samples, "half.png", scaled(face, face.Bounds(), 256, 256))
	withObject := scaled(face, face.Bounds(), 512, 512)
	draw.Draw(withObject, image.Rect(300, 20, 312, 32), image.Black, image.Point{}, draw.Src)
	putPNG(t, samples, "object.png", withObject)
	j, files := quietJob(t, samples)
	got := namesOf(j.readSamples(t.Context(), files, reader{read: func(file string) ([]sample, error) { return readImage(t.Context(), file, 224) }}))
	if len(got) != 3 || !slices.Contains(got, "chelsea.png") || !slices.Contains(got, "object.png") {
		t.Errorf("got %v", got)
	}
}

func TestEveryFileHasItsShareOfTheSamples(t *testing.T) {
	samples := t.TempDir()
	for _, name := range []string{"cats", "dogs"} {
		var text strings.Builder
		for i := range 2 * maxSamples {
			fmt.Fprintf(&text, "%d %s\n%d  %s\n", i, name, i, strings.ToUpper(name))
		}
		put(t, samples, name, []byte(text.String()))
	}
	j, files := quietJob(t, samples)
	texts := map[string]bool{}
	ofFile := map[string]int{}
	for _, s := range j.readSamples(t.Context(), files, reader{read: readLines}) {
		texts[foldText(s.request.Texts[0])] = true
		ofFile[s.file]++
	}
	if len(texts) != maxSamples || ofFile["cats"] != ofFile["dogs"] {
		t.Errorf("got %d distinct texts, from %v", len(texts), ofFile)
	}
}

// putFaceTensor writes an image as UltraFace takes it.
func putFaceTensor(t *testing.T, file string, picture *image.RGBA, offset float32) {
	a := npy.Array{Type: "float32", Shape: []int{1, 3, 240, 320}}
	for channel := range 3 {
		for pixel := range slices.Chunk(picture.Pix, 4) {
			a.Data = binary.LittleEndian.AppendUint32(a.Data, math.Float32bits((float32(pixel[channel])-127)/128+offset))
		}
	}
	must(t, npy.WriteFile(file, a))
}

func TestADetectorIsMeasuredByItsBoxesWhateverFormTheSamplesHave(t *testing.T) {
	model := testenv.Shared(t, "models/ultraface-slim-320.onnx")
	images, tensors, empty := t.TempDir(), t.TempDir(), t.TempDir()
	face, rocket := sharedImage(t, "astronaut.png"), sharedImage(t, "rocket.jpg")
	for i := range 14 {
		picture := scaled(face, image.Rect(8*i, 0, 400+8*i, 300), 320, 240)
		putPNG(t, images, numbered(i), picture)
		putFaceTensor(t, filepath.Join(tensors, fmt.Sprint(i, ".npy")), picture, 0)
		putFaceTensor(t, filepath.Join(tensors, fmt.Sprint(i, "-copy.npy")), picture, 1e-3)
	}
	for _, samples := range []string{images, tensors} {
		o := run(t, model, samples, tryBytes, tryResolution)
		o.wantKept("int8", boxAgreement, 0.6)
		o.wantSaid("measuring on 7 others", "not possible: its graph is built for one size")
		if classes := o.candidate("int8").Classes; len(classes) != 1 || classes[0].Kept < 7 {
			t.Errorf("got the classes %v", classes)
		}
	}
	for i := range 3 {
		putFaceTensor(t, filepath.Join(empty, fmt.Sprint(i, ".npy")), scaled(rocket, image.Rect(40*i, 0, 400+40*i, 300), 320, 240), 0)
	}
	_, err := attempt(t, Options{Model: model, Samples: empty, Try: []string{tryHalves}})
	wantError(t, err, "in none of the 3 held-back samples")
}

func TestTokensGiveTheVectorOfTheirText(t *testing.T) {
	dir := testenv.Tool(t, "models/minilm")
	m, err := manifest.Parse([]byte("name = 'm'\nversion = '1'\ntask = 'embed'\nvariant = [{file = 'model.onnx'}]\n[embed]\ntokenizer = 'tokenizer.json'\n"))
	must(t, err)
	b := &bench{job: &job{Options: Options{Backend: "cpu"}, source: &source{Manifest: m}, dir: dir}}
	b.fit, err = catalog.Load(m, dir)
	must(t, err)
	l, err := b.load(t.Context(), &Candidate{File: "model.onnx"})
	must(t, err)
	defer l.Close()
	const text, padded = "The fan of the porch camera has stopped.", 40
	tokenizer, err := wordpiece.ReadFile(filepath.Join(dir, "tokenizer.json"))
	must(t, err)
	ids, _ := tokenizer.Encode(text, padded)
	var s sample
	for _, port := range l.Inputs() {
		data := make([]byte, 8*padded)
		for i, id := range ids {
			binary.LittleEndian.PutUint32(data[8*i:], map[string]uint32{"input_ids": uint32(id), "attention_mask": 1}[port.Name])
		}
		s.tensors = append(s.tensors, engine.Tensor{Type: engine.Int64, Shape: []int{1, padded}, Data: data})
	}
	standInText(&s, l.Inputs(), 2)
	got, err := l.answer(t.Context(), s)
	must(t, err)
	want, err := l.answer(t.Context(), sample{request: task.Request{Texts: []string{text}}})
	must(t, err)
	if !slices.Equal(got.Embeddings[0], want.Embeddings[0]) {
		t.Errorf("got %v, want %v", got.Embeddings[0][:4], want.Embeddings[0][:4])
	}
}

func TestALossThatTheAverageHidesDropsACandidate(t *testing.T) {
	for _, c := range []struct {
		misses int
		missed check.Finding
		want   string
	}{
		{4, check.Finding{Class: "cup"}, "it loses cup (keeps 0 of 4)"},
		{1, check.Finding{Class: "chair", Sure: true}, "it keeps 0 of the 1 answers that the original is sure of"},
		{4, check.Finding{Class: "chair"}, ""},
	} {
		var tally check.Tally
		for range 100 {
			tally.Add(check.Outcome{Credit: 1, Evidence: true, Findings: []check.Finding{{Class: "chair", Kept: true}}})
		}
		for range c.misses {
			tally.Add(check.Outcome{Evidence: true, Findings: []check.Finding{c.missed}})
		}
		candidate := &Candidate{LatencyMS: 1}
		j := &job{Report: Report{HeldBack: 104, Candidates: []*Candidate{{LatencyMS: 2, Quality: new(1.0)}, candidate}}}
		j.setMeasure(boxAgreement)
		j.judge(candidate, &tally)
		j.chooseLadder()
		if candidate.Dropped != c.want || *candidate.Quality < 0.9 {
			t.Errorf("want %q, got %+v", c.want, candidate)
		}
	}
}
