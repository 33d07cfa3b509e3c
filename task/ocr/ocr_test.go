package ocr

import (
	"context"
	"errors"
	"image"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
)

// madeUp has a finder that marks these rectangles, and a reader of "abc" that gives these classes on every line.
type madeUp struct {
	marks    []image.Rectangle
	classes  []int
	metadata string
	finder   func(score float32) float32
	reader   []int // the shape of its input, if it is not the usual
}

func (m madeUp) run(_ context.Context, call task.Call) ([]engine.Tensor, error) {
	shape := call.Inputs[0].Shape
	if call.Entry == manifest.EntryReader {
		values := make([]float32, 5*len(m.classes))
		for step, class := range m.classes {
			values[5*step+class] = 0.75
			values[5*step+(class+1)%5] = 0.25
		}
		return []engine.Tensor{tasktest.Shaped(values, 1, len(m.classes), 5)}, nil
	}
	values := make([]float32, shape[2]*shape[3])
	for i := range values {
		if slices.ContainsFunc(m.marks, image.Pt(i%shape[3], i/shape[3]).In) {
			values[i] = 1
		}
		if m.finder != nil {
			values[i] = m.finder(values[i])
		}
	}
	return []engine.Tensor{tasktest.Shaped(values, 1, 1, shape[2], shape[3])}, nil
}

// answer reads a blank frame of 256×128, which the finder sees at that size.
func (m madeUp) answer(t *testing.T, table, dictionary string, request task.Request) (task.Answer, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "keys.txt"), []byte(dictionary), 0o644); err != nil {
		t.Fatal(err)
	}
	release, err := manifest.Parse([]byte(`name = "a"
version = "1"
task = "ocr"
variant = { name = "a", files = { finder = "f", reader = "r" } }
[ocr]
shortest_side = 128
` + table))
	if err != nil {
		return task.Answer{}, err
	}
	fit, err := Load(release, dir)
	if err != nil {
		return task.Answer{}, err
	}
	entry := func(shape []int) task.Entry {
		return task.Entry{
			Signature: task.Signature{Inputs: []engine.Port{{Type: engine.Float32, Shape: shape}}, Outputs: make([]engine.Port, 1)},
			Outline: func() (engine.Outline, error) {
				return engine.Outline{Metadata: map[string]string{MetadataKey: m.metadata}}, nil
			},
		}
	}
	if m.reader == nil {
		m.reader = []int{-1, 3, 48, -1}
	}
	entries := map[string]task.Entry{manifest.EntryFinder: entry([]int{-1, 3, -1, -1}), manifest.EntryReader: entry(m.reader)}
	recogniser, err := fit.Variant(t.Context(), release, 0, task.Model{Entries: entries, Run: m.run})
	if err != nil {
		return task.Answer{}, err
	}
	request.Image = picture.Image{Data: make([]byte, 3*256*128), Format: "rgb", Width: 256, Height: 128}
	return task.Do(t.Context(), recogniser, request, m.run)
}

var twoLines = madeUp{
	marks:    []image.Rectangle{image.Rect(40, 80, 200, 90), image.Rect(20, 20, 120, 30), image.Rect(5, 5, 7, 7)},
	classes:  []int{4, 1, 1, 0, 1, 4, 3, 3},
	metadata: "a\nb\nc",
}

func TestLinesAreFoundReadAndLimited(t *testing.T) {
	got := must(twoLines.answer(t, "", "", task.Request{}))(t)
	// A patch of 100 by 10 grows by 1.6 times its area over its perimeter.
	want := task.Line{Text: "aa c", Score: 0.75, Polygon: task.Polygon{{13, 13}, {127, 13}, {127, 37}, {13, 37}}}
	if first := got.Lines[0]; *got.Text != "aa c\naa c" || first.Score != want.Score || !slices.Equal(first.Polygon, want.Polygon) || !got.Truncated.IsZero() {
		t.Errorf("got %q and %v, want two like %v", *got.Text, got.Lines, want)
	}
	for table, request := range map[string]task.Request{"max_lines = 1": {}, "": {TopK: 1}} {
		if got := must(twoLines.answer(t, table, "", request))(t); len(got.Lines) != 1 || !got.Truncated.Detections {
			t.Errorf("with a limit of one line: %+v", got)
		}
	}
	if got := must(twoLines.answer(t, "", "", task.Request{MinScore: new(0.8)}))(t); got.Lines == nil || len(got.Lines) > 0 || *got.Text != "" {
		t.Errorf("above every score: %+v", got)
	}
	got = must(twoLines.answer(t, `characters = "keys.txt"`, "\ufeffя\r\n\u3000\r\n字\r\n", task.Request{}))(t)
	if got.Lines[0].Text != "яя 字" {
		t.Errorf("with a dictionary: %q", got.Lines[0].Text)
	}
}

func TestMisfitsAreRefusedByName(t *testing.T) {
	const listed = `characters = "keys.txt"`
	for want, c := range map[string]struct {
		change            func(*madeUp)
		table, dictionary string
	}{
		"which its file does not list": {change: func(m *madeUp) { m.metadata = "" }},
		"ocr.characters lists 2":       {table: listed, dictionary: "a\nb\n"},
		"holds no characters":          {table: listed},
		"is not UTF-8":                 {table: listed, dictionary: "a\n\xb2\xe2\nc"},
		"with its sigmoid":             {change: func(m *madeUp) { m.finder = func(v float32) float32 { return 8*v - 4 } }},
		"NaN":                          {change: func(m *madeUp) { m.finder = func(float32) float32 { return float32(math.NaN()) } }},
		"with its width open":          {change: func(m *madeUp) { m.reader = []int{1, 3, 48, 320} }},
		"take one float32 image":       {change: func(m *madeUp) { m.reader = []int{1, 48, -1, 3} }},
		"raise longest_side":           {table: "longest_side = 64"},
	} {
		m := twoLines
		if c.change != nil {
			c.change(&m)
		}
		if _, err := m.answer(t, c.table, c.dictionary, task.Request{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, request := range []task.Request{{Texts: []string{"a"}}, {Classes: []string{"a"}}} {
		if _, err := twoLines.answer(t, "", "", request); !errors.Is(err, engine.ErrInput) {
			t.Errorf("%+v: %v", request, err)
		}
	}
}

func TestAVariantHasItsOwnSides(t *testing.T) {
	m := must(manifest.Parse([]byte(ppOCR + `[[variant]]
name = "quick"
files = { finder = "f", reader = "r", turner = "t" }
longest_side = 320
[ocr]
max_lines = 7`)))(t)
	best, quick := *m.Variants[0].OCR, *m.Variants[1].OCR
	if best != *m.OCR || quick.ShortestSide != 320 || quick.LongestSide != 320 || quick.MaxLines != 7 {
		t.Errorf("got %+v and %+v", best, quick)
	}
	if usual := m.Variants[0].Entries[0].Usual; usual != (manifest.Size{Height: 1088, Width: 1920}) {
		t.Errorf("memory is planned for %v", usual)
	}
}

func TestAnyShapeOfImageGivesTheFinderABoundedInput(t *testing.T) {
	settings := &manifest.OCR{ShortestSide: 736, LongestSide: 2000}
	for _, size := range []image.Point{{1, 1}, {16384, 1}, {1, 16384}, {31, 2000}, {2000, 31}, {20, 1900}, {2100, 2100}} {
		frame := picture.Image{Data: make([]byte, 3*size.X*size.Y), Format: "rgb", Width: size.X, Height: size.Y}
		p := must(readPage(t.Context(), frame, settings))(t)
		seen := p.finderSize(settings)
		if seen.X%32 != 0 || seen.Y%32 != 0 || seen.X*seen.Y > 2100*2100 || seen.X*seen.Y == 0 {
			t.Errorf("an image of %v is seen at %v", size, seen)
		}
		whole := p.place(quad{{0, 0}, {1e5, 0}, {1e5, 1e5}, {0, 1e5}}, seen)
		if b := Bounds(p.polygon(whole)); b.Left != 0 || b.Top != 0 || b.Right > float32(size.X) || b.Bottom > float32(size.Y) {
			t.Errorf("the whole of an image of %v is %v", size, b)
		}
	}
	for width := 1; width <= mostLineWidth; width++ {
		if padded := paddedWidth(width); padded < width || padded > min(mostLineWidth, max(leastLineWidth, width*5/4)) {
			t.Fatalf("a line of %d is padded to %d", width, padded)
		}
	}
}

func TestARectangleEnclosesItsPatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		values := make([]float32, 24*24)
		for i := range values {
			values[i] = random.Float32()
		}
		for _, outline := range patches(tensor.Cut(tasktest.Shaped(values, 24, 24), 24), 0.9) {
			q := enclose(slices.Clone(outline))
			for corner := range q {
				outside := func(p point) bool {
					return q[(corner+1)%4].minus(q[corner]).clockwise().dot(p.minus(q[corner])) < -1e-9
				}
				if slices.ContainsFunc(outline, outside) {
					t.Fatalf("%v leaves out some of %v", q, outline)
				}
			}
		}
	}
}

func TestAPageReadsTheSameAtAnyAngle(t *testing.T) {
	for degrees := 0.0; degrees < 360; degrees += 15 {
		sin, cos := math.Sincos(degrees * math.Pi / 180)
		at := func(text string, x, y, width, height float64) line {
			q := quad{{x, y}, {x + width, y}, {x + width, y + height}, {x, y + height}}
			return line{box: q.moved(func(p point) point { return point{p.x*cos - p.y*sin, p.x*sin + p.y*cos} }), reading: reading{text: text}}
		}
		lines := []line{at("d", 0, 62, 900, 20), at("b", 800, -4, 100, 20), at("c", 400, 30, 200, 20), at("a", 0, 0, 300, 24)}
		var got string
		for _, l := range inReadingOrder(lines) {
			got += l.text
		}
		if got != "abcd" {
			t.Errorf("at %v° the order is %s", degrees, got)
		}
	}
}

func TestColumnsOfProseAreReadInTurnAndTablesByRows(t *testing.T) {
	for rightWidth, want := range map[float64]string{390: "TabcdwxyzF", 60: "TawbxcydzF"} {
		var lines []line
		add := func(text string, x, y, width float64) {
			lines = append(lines, line{box: quad{{x, y}, {x + width, y}, {x + width, y + 20}, {x, y + 20}}, reading: reading{text: text}})
		}
		add("F", 0, 300, 800)
		add("T", 200, 0, 400)
		for i, share := range []float64{1, 0.95, 0.9, 0.3} {
			add("abcd"[i:i+1], 0, float64(50+30*i), share*390)
			add("wxyz"[i:i+1], 420, float64(64+30*i), share*rightWidth)
		}
		var got string
		for _, l := range inReadingOrder(lines) {
			got += l.text
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRightToLeftScriptsComeInTheOrderOfWriting(t *testing.T) {
	for seen, want := range map[string]string{"12.5 ריחמ": "מחיר 12.5", "the word םולש here": "the word שלום here", "a, b": "a, b"} {
		if got := strings.Join(inLogicalOrder(strings.Split(seen, "")), ""); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzCharacters(f *testing.F) {
	f.Add("a\r\n \n字\n")
	f.Fuzz(func(t *testing.T, text string) {
		characters, err := parseCharacters(text)
		if err == nil && len(alphabetOf(characters, len(characters)+2)) != len(characters)+2 {
			t.Errorf("%q makes no alphabet", text)
		}
	})
}
