package optimize

import (
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/internal/npy"
	"edged/internal/testenv"
	"edged/release/manifest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, dir, file string, data []byte) {
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, file), data, 0o644))
}

func photos(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		data, err := os.ReadFile(testenv.Shared(t, "images/"+filepath.Base(name)))
		must(t, err)
		put(t, dir, name, data)
	}
	return dir
}

type outcome struct {
	*Report
	t         *testing.T
	out, said string
}

// attempt goes by size, which unlike latency is the same every time.
func attempt(t *testing.T, options Options) (outcome, error) {
	o := outcome{t: t, out: filepath.Join(t.TempDir(), "new", "ladder")}
	options.Out = o.out
	options.Cost = "size"
	options.Backend = "cpu"
	options.Say = func(format string, args ...any) { o.said += fmt.Sprintf(format+"\n", args...) }
	options.Progress = func(string, int, int) {}
	var err error
	o.Report, err = Run(t.Context(), options)
	return o, err
}

func run(t *testing.T, model, samples string, try ...string) outcome {
	t.Helper()
	return runWith(t, Options{Model: model, Samples: samples, Try: try})
}

func runWith(t *testing.T, options Options) outcome {
	t.Helper()
	o, err := attempt(t, options)
	must(t, err)
	t.Log(o.said)
	m, err := manifest.Load(o.out)
	must(t, err)
	if !slices.EqualFunc(m.Variants, o.Ladder(), func(v manifest.Variant, c *Candidate) bool {
		return v.Name == c.Name && math.Abs(v.Quality-qualityOf(c)) < 1e-4
	}) {
		t.Errorf("model.toml has %+v", m.Variants)
	}
	needed, err := allFiles(m, o.out)
	must(t, err)
	if entries, _ := os.ReadDir(o.out); len(entries) != len(needed)+3 {
		t.Errorf("the folder holds %v, and the release needs %v", entries, needed)
	}
	return o
}

func (o outcome) candidate(name string) *Candidate {
	o.t.Helper()
	at := slices.IndexFunc(o.Candidates, func(c *Candidate) bool { return c.Name == name })
	if at < 0 {
		o.t.Fatalf("%s was not tried", name)
	}
	return o.Candidates[at]
}

func (o outcome) wantSaid(texts ...string) {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.said, text) {
			o.t.Errorf("it did not say %q", text)
		}
	}
}

func (o outcome) wantKept(name string, measure measure, leastQuality float64) {
	o.t.Helper()
	if c := o.candidate(name); c.Dropped != "" || qualityOf(c) < leastQuality || o.Measure != measure.name || c.LatencyMS <= 0 || c.MemoryBytes <= 0 {
		o.t.Errorf("by %s, %s has quality %g: %+v", o.Measure, name, qualityOf(c), c)
	}
}

func (o outcome) wantDropped(name, why string) {
	o.t.Helper()
	if c := o.candidate(name); !strings.Contains(c.Dropped, why) {
		o.t.Errorf("want %s dropped with %q, got %+v", name, why, c)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("want an error with %q, got %v", text, err)
	}
}

func TestStrayFilesAndAGraphThatAllowsLittle(t *testing.T) {
	samples := photos(t, "chelsea.png", "a/astronaut.png", "rocket.jpg", "copy/rocket.jpg", "exif-orientation-6.jpg")
	put(t, samples, "notes.txt", []byte("taken on Tuesday"))
	put(t, samples, "empty.jpg", nil)
	put(t, samples, ".DS_Store", []byte("junk"))
	o := run(t, testenv.Shared(t, "models/mnist.onnx"), samples)
	o.wantSaid("Skipped notes.txt: not a whole JPEG", "Skipped empty.jpg", "Calibrating on 2 samples, and measuring on 2 others",
		"pruned15: not possible: no layer has")
	o.wantDropped("int8", "that would take about")
	if strings.Contains(o.said, "DS_Store") {
		t.Error("a hidden file was read")
	}
}

func TestWhatWasNotMeasuredIsKeptOnlyOnRequest(t *testing.T) {
	options := Options{Model: shapesRelease(), Samples: t.TempDir(), Try: []string{tryHalves, tryBytes}}
	o := runWith(t, options)
	o.wantSaid("holds too few images", "int8: not possible: it needs samples")
	o.wantDropped("fp16", "not measured")
	options.MinQuality = new(0.0)
	o = runWith(t, options)
	if c := o.candidate("fp16"); c.Dropped != "" || c.Quality != nil || o.candidate("small").Dropped != "" {
		t.Errorf("got %+v", c)
	}
}

func TestALanguageModelIsMeasuredByDivergence(t *testing.T) {
	model, samples := testenv.Shared(t, "models/stories260K.gguf"), t.TempDir()
	put(t, samples, "story.txt", []byte("\ufeff"+strings.Repeat("Once upon a time, there was a little dog.\r\n", 200)))
	put(t, samples, "picture.png", []byte("\x89PNG\x00"))
	o := run(t, model, samples, "q8_0")
	o.wantSaid("Skipped picture.png: not UTF-8 text", "holds too few texts")
	put(t, samples, "short.txt", []byte("He liked to play in the park with his red ball."))
	run(t, model, samples, "q8_0").wantDropped("q8_0", "about 9 passages")

	random := rand.New(rand.NewPCG(1, 1))
	words := strings.Fields("Lily Tom saw found liked a the big red little dog ball park tree and then was happy.")
	var story string
	for range 700 {
		story += words[random.IntN(len(words))] + " "
	}
	put(t, samples, "other.txt", []byte(story))
	o = run(t, model, samples)
	o.wantKept("q8_0", divergence, 0.75)
	if original, eight, four := *o.Candidates[0].Figure, *o.candidate("q8_0").Figure, *o.candidate("q4_0").Figure; original != 0 || eight <= 0 || four < 5*eight {
		t.Errorf("the divergences are %g, %g and %g", original, eight, four)
	}
}

func TestAModelWithNoTaskTakesStacksOfTensors(t *testing.T) {
	random, samples := rand.New(rand.NewPCG(1, 1)), t.TempDir()
	stack := npy.Array{Type: "float64", Shape: []int{40, 3, 32, 32}}
	for range 40 * 3 * 32 * 32 {
		stack.Data = binary.LittleEndian.AppendUint64(stack.Data, math.Float64bits(random.NormFloat64()))
	}
	must(t, npy.WriteFile(filepath.Join(samples, "stack.npy"), stack))
	must(t, npy.WriteFile(filepath.Join(samples, "wrong.npy"), npy.Array{Type: "uint8", Shape: []int{2}, Data: []byte{1, 2}}))
	release := t.TempDir()
	model, err := os.ReadFile(testenv.SmallModel())
	must(t, err)
	put(t, release, "m.onnx", model)
	put(t, release, manifest.FileName, []byte("name = 'm'\nversion = '1'\nvariant = [{file = 'm.onnx'}]\n"))
	o := run(t, release, samples, tryHalves)
	o.wantSaid("Measuring on 40 samples", "Skipped wrong.npy: it is uint8[2], but the input")
	o.wantKept("fp16", valueAgreement, 0.9)
}

func TestTheLadderIsTheFrontier(t *testing.T) {
	r := &Report{Cost: "latency", MinQuality: 0.6, Measure: "a <measure>"}
	for _, c := range []struct {
		name             string
		quality, latency float64
	}{{"original", 1, 40}, {"poor", 0.5, 3}, {"slow", 0.9, 30}, {"best", 0.95, 15}, {"same", 1, 39}, {"light", 0.7, 8}, {"tied", 0.7, 6}} {
		r.Candidates = append(r.Candidates, &Candidate{Name: c.name, Quality: &c.quality, LatencyMS: c.latency})
	}
	r.Candidates[1].flaw = "its quality is below --min-quality 0.6"
	r.Candidates[0].MemoryBytes, r.Candidates[4].MemoryBytes = 100, 60
	r.Candidates = append(r.Candidates, &Candidate{Name: "small", Quality: new(0.97), LatencyMS: 42, MemoryBytes: 40})
	r.chooseLadder()
	var got []string
	for _, c := range r.Candidates {
		got = append(got, c.Name+": "+c.Dropped)
	}
	if want := []string{"original: ", "small: ", "best: ", "tied: ", "same: original is at least as good, and its latency is 40 ms", "slow: best is at least as good, and its latency is 15 ms",
		"light: tied is at least as good, and its latency is 6 ms", "poor: its quality is below --min-quality 0.6"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	circles, decoder := 0, xml.NewDecoder(strings.NewReader(string(r.chart())))
	for token, err := decoder.Token(); !errors.Is(err, io.EOF); token, err = decoder.Token() {
		must(t, err)
		if element, ok := token.(xml.StartElement); ok && element.Name.Local == "circle" {
			circles++
		}
	}
	if circles != len(r.Candidates) {
		t.Errorf("the chart has %d points", circles)
	}
}

func TestCommentsAndSettingsSurvive(t *testing.T) {
	before, after := "name = 'm' # ours\nversion = '1'\ntask = 'classify'\n\n", "[classify]\n# as trained\ntop_k = 3\n"
	got, err := withVariants(before+"[[variant]]\nfile = 'a.onnx'\n[[ variant ]]\nfile = 'b.onnx'\n"+after, "[[variant]]\nfile = 'c.onnx'\n")
	if want := before + "[[variant]]\nfile = 'c.onnx'\n" + after; err != nil || got != want {
		t.Errorf("got %v and\n%s", err, got)
	}
}
