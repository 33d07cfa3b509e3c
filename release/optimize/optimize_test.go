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

// run goes by size, which unlike latency is the same every time.
func run(t *testing.T, model, samples string, try ...string) outcome {
	t.Helper()
	o := outcome{t: t, out: filepath.Join(t.TempDir(), "new", "ladder")}
	var err error
	o.Report, err = Run(t.Context(), Options{Model: model, Samples: samples, Out: o.out, Cost: "size", Backend: "cpu", Try: try,
		Say: func(format string, args ...any) { o.said += fmt.Sprintf(format+"\n", args...) }, Progress: func(string, int, int) {}})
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

func TestStrayFilesAndAGraphThatAllowsLittle(t *testing.T) {
	samples := photos(t, "chelsea.png", "a/astronaut.png", "rocket.jpg", "copy/rocket.jpg", "exif-orientation-6.jpg")
	put(t, samples, "notes.txt", []byte("taken on Tuesday"))
	put(t, samples, "empty.jpg", nil)
	put(t, samples, ".DS_Store", []byte("junk"))
	o := run(t, testenv.Shared(t, "models/mnist.onnx"), samples)
	o.wantSaid("Skipped notes.txt: not a whole JPEG", "Skipped empty.jpg", "Calibrating on 2 samples, and measuring on 2 others",
		"pruned15: not possible: no layer has")
	if o.wantKept("int8", agreement, 1); strings.Contains(o.said, "DS_Store") {
		t.Error("a hidden file was read")
	}
}

func TestWithoutSamplesWhatNeedsNoneStillComesOut(t *testing.T) {
	o := run(t, filepath.Dir(testenv.SmallModel()), t.TempDir())
	o.wantSaid("holds too few images", "int8: not possible: it needs samples")
	if c := o.candidate("fp16"); c.Dropped != "" || c.Quality != nil || o.candidate("small").Dropped != "" {
		t.Errorf("got %+v", c)
	}
}

func TestADetectorIsMeasuredByItsBoxes(t *testing.T) {
	samples := t.TempDir()
	face, err := os.ReadFile(testenv.Shared(t, "images/astronaut.png"))
	must(t, err)
	for i := range 2 {
		put(t, samples, fmt.Sprint(i, ".png"), append(face, byte(i)))
	}
	o := run(t, testenv.Shared(t, "models/ultraface-slim-320.onnx"), samples, tryBytes, tryResolution)
	o.wantKept("int8", boxAgreement, 1)
	o.wantSaid("not possible: its graph is built for one size")
}

func TestALanguageModelIsMeasuredByDivergence(t *testing.T) {
	samples := t.TempDir()
	put(t, samples, "story.txt", []byte("\ufeffOnce upon a time, there was a little dog.\r\nHe liked to play in the park with his red ball."))
	put(t, samples, "picture.png", []byte("\x89PNG\x00"))
	o := run(t, testenv.Shared(t, "models/stories260K.gguf"), samples)
	o.wantSaid("Skipped picture.png: not UTF-8 text")
	o.wantKept("q8_0", divergence, 0.99)
	if original, eight, four := *o.Candidates[0].Figure, *o.candidate("q8_0").Figure, *o.candidate("q4_0").Figure; original != 0 || eight <= 0 || four < 5*eight {
		t.Errorf("the divergences are %g, %g and %g", original, eight, four)
	}
}

func TestStacksOfTensorsAndTheirLabels(t *testing.T) {
	random, samples := rand.New(rand.NewPCG(1, 1)), t.TempDir()
	stack := npy.Array{Type: "float64", Shape: []int{6, 3, 32, 32}}
	for range 6 * 3 * 32 * 32 {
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
	o.wantSaid("Calibrating on 3 samples", "Skipped wrong.npy: it is uint8[2], but the input")
	o.wantKept("fp16", similarity, 0.9999)
}

func TestLabelsComeFromFoldersOrAList(t *testing.T) {
	j := &job{source: &source{Manifest: &manifest.Manifest{Classify: &manifest.Image{Labels: []string{"tabby, tabby cat", "Sea lion", "dog"}}}}}
	classes := func(list string, files ...string) (got []int) {
		j.Samples, j.Say = t.TempDir(), t.Logf
		if list != "" {
			put(t, j.Samples, "Labels.CSV", []byte(list))
		}
		var samples []sample
		for _, file := range files {
			samples = append(samples, sample{file: file})
		}
		labelled, err := j.label(samples)
		must(t, err)
		for i := 0; labelled && i < len(samples); i++ {
			got = append(got, samples[i].class)
		}
		return got
	}
	for _, list := range []string{
		"", "file,class\nTabby/a.jpg,\"tabby, tabby cat\"\nx/sea_lion/b.jpg, SEA LION \n2/c.jpg,2",
		"\ufefftabby\\a.jpg;tabby\r\n\r\nx/sea_lion/b.jpg;1;\r\n./2/c.jpg;dog\r\n",
	} {
		if got := classes(list, "Tabby/a.jpg", "x/sea_lion/b.jpg", "2/c.jpg"); !slices.Equal(got, []int{0, 1, 2}) {
			t.Errorf("%q gives %v", list, got)
		}
	}
	if got := classes("", "dog/a.jpg", "2024/b.jpg"); got != nil {
		t.Errorf("with a folder that is no class: %v", got)
	}
}

func TestTheLadderIsTheFrontier(t *testing.T) {
	r := &Report{Cost: "latency", MinQuality: 0.6, Measure: "a <measure>"}
	for _, c := range []struct {
		name             string
		quality, latency float64
	}{{"original", 1, 40}, {"poor", 0.5, 3}, {"slow", 0.9, 30}, {"best", 0.95, 15}, {"same", 1, 39}, {"light", 0.7, 8}, {"tied", 0.7, 6}} {
		r.Candidates = append(r.Candidates, &Candidate{Name: c.name, Quality: &c.quality, LatencyMS: c.latency})
	}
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

func TestLabelsMayComeBeforeTheirFiles(t *testing.T) {
	if listed, err := parseLabels("class,file\r\nSt. Bernard, Dogs\\A.JPG\r\n"); err != nil || listed["dogs/a.jpg"] != "St. Bernard" {
		t.Errorf("got %q, %v", listed, err)
	}
}

func FuzzLabels(f *testing.F) {
	f.Add("file;class\na.jpg;\"tabby, cat\"")
	f.Fuzz(func(t *testing.T, text string) {
		if listed, err := parseLabels(text); err == nil && len(listed) == 0 {
			t.Error("no labels and no error")
		}
	})
}
