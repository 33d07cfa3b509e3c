package mask

import (
	"bytes"
	"encoding/json"
	"image"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAgreesWithPycocotools(t *testing.T) {
	recorded, err := os.ReadFile("testdata/pycocotools.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range bytes.Split(bytes.TrimSpace(recorded), []byte("\n")) {
		var want struct {
			Height, Width, Area int
			Polygons            [2][][]float64
			Counts              [2]string
			Box                 [4]int
			IoU                 float64
			Union               string
		}
		if err := json.Unmarshal(line, &want); err != nil {
			t.Fatal(err)
		}
		var masks [2]Mask
		for j := range masks {
			masks[j], err = FromPolygons(want.Height, want.Width, want.Polygons[j])
			if err != nil || masks[j].Counts() != want.Counts[j] {
				t.Fatalf("case %d: filled to %q, %v, want %q", i, masks[j].Counts(), err, want.Counts[j])
			}
			parsed, err := Parse(want.Height, want.Width, want.Counts[j])
			if err != nil || !slices.Equal(parsed.Runs, masks[j].Runs) {
				t.Errorf("case %d: parsed %v, %v, want %v", i, parsed.Runs, err, masks[j].Runs)
			}
		}
		first, second := masks[0], masks[1]
		box := image.Rect(want.Box[0], want.Box[1], want.Box[0]+want.Box[2], want.Box[1]+want.Box[3])
		if first.Area() != want.Area || !first.Bounds().Eq(box) {
			t.Errorf("case %d: %d pixels in %v, want %d in %v", i, first.Area(), first.Bounds(), want.Area, box)
		}
		if math.Abs(first.IoU(second)-want.IoU) > 1e-12 || first.Union(second).Counts() != want.Union {
			t.Errorf("case %d: IoU %g and union %q, want %g and %q", i, first.IoU(second), first.Union(second).Counts(), want.IoU, want.Union)
		}
	}
}

func TestBadMasksAreRefused(t *testing.T) {
	for counts, want := range map[string]string{
		"":          "add up to 0",
		"34":        "add up to 7",
		"3 3":       "hold ' '",
		"3o":        "does not end",
		"ooooooooo": "does not end",
		"O":         "a run of -1",
	} {
		_, err := Parse(2, 3, counts)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", counts, err, want)
		}
	}
	for want, polygon := range map[string][]float64{
		"3 numbers":     {1, 2, 3},
		"corner at NaN": {math.NaN(), 0, 1, 1, 2, 0},
		"pixels around": slices.Repeat([]float64{0, -maxCoordinate, 0, maxCoordinate}, 3),
	} {
		_, err := FromPolygons(2, 3, [][]float64{polygon})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := FromRuns(1<<20, 1<<20, nil); err == nil || !strings.Contains(err.Error(), "at most") {
		t.Errorf("a huge size gave %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(uint8(2), uint8(3), "123")
	f.Add(uint8(10), uint8(10), "0T3")
	f.Add(uint8(2), uint8(3), "1023")
	f.Fuzz(func(t *testing.T, height, width uint8, counts string) {
		m, err := Parse(int(height), int(width), counts)
		if err != nil {
			return
		}
		again, err := Parse(m.Height, m.Width, m.Counts())
		if err != nil || !slices.Equal(again.Runs, m.Runs) {
			t.Fatalf("%v came back as %v, %v", m.Runs, again.Runs, err)
		}
		builder := NewBuilder(m.Height, m.Width)
		for span := range m.Spans() {
			builder.Add(span)
		}
		rebuilt := builder.Mask()
		if rebuilt.Area() != m.Area() || rebuilt.Shared(m) != m.Area() || !slices.Equal(m.Union(m).Runs, rebuilt.Runs) {
			t.Fatalf("%v was rebuilt as %v", m.Runs, rebuilt.Runs)
		}
	})
}
