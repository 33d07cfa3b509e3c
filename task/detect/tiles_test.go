package detect

import (
	"context"
	"flag"
	"image"
	"image/draw"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
)

const (
	spotterSide = 64
	// leastSpot is the fewest pixels of its input, each way, in which the spotter sees a thing.
	leastSpot = 3
)

// spot is a detector of rectangles, each of its own red, whose greens are their classes. It sees no small ones.
func spot(_ context.Context, call task.Call) ([]engine.Tensor, error) {
	pixels := tensor.PlanesOf(call.Inputs[0], false).Cells
	var bounds [256]image.Rectangle
	var classes [256]float32
	for cell := range pixels.Rows {
		if red := int(pixels.At(cell, 0)); red > 0 && pixels.At(cell, 2) == 255 {
			x, y := cell%spotterSide, cell/spotterSide
			bounds[red] = bounds[red].Union(image.Rect(x, y, x+1, y+1))
			classes[red] = float32(pixels.At(cell, 1))
		}
	}
	var rows []float32
	for red, b := range bounds {
		if min(b.Dx(), b.Dy()) >= leastSpot {
			rows = append(rows, float32(b.Min.X), float32(b.Min.Y), float32(b.Max.X), float32(b.Max.Y), 0.5+float32(red)/1000, min(classes[red], 1))
		}
	}
	return []engine.Tensor{tasktest.Shaped(rows, 1, 300, 6)}, nil
}

func spotIn(t *testing.T, table string, size image.Point, things []image.Rectangle) task.Answer {
	t.Helper()
	scene := picture.Image{Data: make([]byte, 3*size.X*size.Y), Format: "rgb", Width: size.X, Height: size.Y}
	for i, thing := range things {
		for y := thing.Min.Y; y < thing.Max.Y; y++ {
			for x := thing.Min.X; x < thing.Max.X; x++ {
				copy(scene.Data[3*(y*size.X+x):], []byte{byte(i + 1), 0, 255})
			}
		}
	}
	model := task.Model{Inputs: []engine.Port{{Type: engine.Uint8, Shape: []int{1, 3, spotterSide, spotterSide}}}, Outputs: make([]engine.Port, 1), Run: spot}
	fitted, err := tasktest.LoadTask(t, subject, "head = 'end-to-end'\nboxes = 'corners'\nbox_units = 'pixels'\nfilter = 'nearest'\n"+table)(t.Context(), model)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := task.Do(t.Context(), fitted, task.Request{Image: scene}, spot)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestTilesFindEachThingOnce(t *testing.T) {
	size := image.Pt(300, 200)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		var things []image.Rectangle
		for range 30 {
			// Some are smaller than the tiles' overlap, some are longer than a tile but too thin to show in the whole, and some are large.
			sides := []image.Point{{6, 6}, {9, 7}, {7, 100}, {140, 7}, {30, 25}, {80, 70}}[random.IntN(6)]
			corner := image.Pt(random.IntN(size.X-sides.X+1), random.IntN(size.Y-sides.Y+1))
			thing := image.Rectangle{Min: corner, Max: corner.Add(sides)}
			if !slices.ContainsFunc(things, thing.Overlaps) {
				things = append(things, thing)
			}
		}
		found := spotIn(t, "tile_size = 64\nmax_tiles = 64", size, things).Detections
		if len(found) != len(things) {
			t.Errorf("seed %d: found %d of %d things: %v in %v", seed, len(found), len(things), found, things)
		}
		for _, thing := range things {
			// A box may come from the view of the whole, whose pixels are nearly five of the image's.
			if !slices.ContainsFunc(found, func(d task.Detection) bool { return d.Box.IoU(task.BoxOf(thing)) > 0.5 }) {
				t.Errorf("seed %d: %v is not among %v", seed, thing, found)
			}
		}
	}
}

// TestTilesFindInAMosaicWhatEachPhotographShows takes the model's own sure boxes in nine photographs for the truth.
func TestTilesFindInAMosaicWhatEachPhotographShows(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "indoor"), "*.jpg"))
	model, err := engine.Open(testenv.Shared(t, "models/yolox-nano.onnx"), engine.Options{Backend: "cpu"})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	direct := task.Direct(model, manifest.Size{})
	detector := func(table string) func(*image.RGBA) []task.Detection {
		fitted, err := tasktest.LoadTask(t, subject, table)(t.Context(), direct)
		if err != nil {
			t.Fatal(err)
		}
		return func(photo *image.RGBA) []task.Detection {
			frame := picture.Image{Format: "rgb", Width: photo.Rect.Dx(), Height: photo.Rect.Dy()}
			for pixel := range slices.Chunk(photo.Pix, 4) {
				frame.Data = append(frame.Data, pixel[:3]...)
			}
			answer, err := task.Do(t.Context(), fitted, task.Request{Image: frame}, direct.Run)
			if err != nil {
				t.Fatal(err)
			}
			return answer.Detections
		}
	}
	plain, tiled := detector(""), detector("tile_size = 640")
	var sure, withTiles, without, repeats int
	for sheet := range *mosaics {
		mosaic := image.NewRGBA(image.Rect(0, 0, 1920, 1440))
		var truth []task.Detection
		for i := range 9 {
			data, _ := os.ReadFile(files[(9*i+sheet)%len(files)]) // Upright refuses what is missing
			photo, err := picture.Upright(t.Context(), picture.Image{Data: data})
			if err != nil {
				t.Fatal(err)
			}
			corner := image.Pt(i%3*640, i/3*480)
			draw.Draw(mosaic, photo.Rect.Add(corner), photo, image.Point{}, draw.Src)
			for _, d := range plain(photo) {
				x, y := float32(corner.X), float32(corner.Y)
				d.Box = task.Box{Left: d.Box.Left + x, Top: d.Box.Top + y, Right: d.Box.Right + x, Bottom: d.Box.Bottom + y}
				truth = append(truth, d)
			}
		}
		fromTiles, fromWhole := tiled(mosaic), plain(mosaic)
		for _, thing := range truth {
			if thing.Score < 0.5 {
				continue
			}
			sure++
			without += min(matches(thing, fromWhole), 1)
			withTiles += min(matches(thing, fromTiles), 1)
			repeats += max(partsOf(thing, fromTiles)-partsOf(thing, truth), 0)
		}
	}
	t.Logf("of %d things, tiles find %d, with %d boxes too many, and the whole image alone finds %d", sure, withTiles, repeats, without)
	if 10*withTiles < 8*sure || withTiles <= without || 10*repeats > sure {
		t.Error("want four in five, more than without tiles, and a box too many for at most one in ten")
	}
}

var mosaics = flag.Int("mosaics", 1, "how many mosaics to try tiles on, up to 9")

func matches(thing task.Detection, found []task.Detection) int {
	return len(slices.DeleteFunc(slices.Clone(found), func(d task.Detection) bool { return d.Index != thing.Index || d.Box.IoU(thing.Box) < 0.5 }))
}

// partsOf counts the boxes of a thing's class that lie mostly within it.
func partsOf(thing task.Detection, found []task.Detection) int {
	return len(slices.DeleteFunc(slices.Clone(found), func(d task.Detection) bool {
		return d.Index != thing.Index || d.Box.Within(thing.Box).Area() < 0.7*d.Box.Area()
	}))
}

func TestTilesShowWhatTheWholeImageDoesNot(t *testing.T) {
	size := image.Pt(300, 200)
	small := []image.Rectangle{image.Rect(45, 43, 51, 49), image.Rect(200, 100, 206, 106)}
	if found := spotIn(t, "", size, small).Detections; len(found) != 0 {
		t.Errorf("without tiles, it found %v", found)
	}
	answer := spotIn(t, "tile_size = 64\nmax_tiles = 64\ntop_k = 1", size, small)
	if len(answer.Detections) != 1 || answer.Detections[0].Box != task.BoxOf(small[1]) || !answer.Truncated.Detections {
		t.Errorf("got %+v, want the better of the two, and word of more", answer)
	}
}

func TestTilesCoverTheImageAndAreBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		whole := image.Rect(0, 0, 1+random.IntN(picture.MaxSide), 1+random.IntN(2000))
		tiling := manifest.Tiling{Size: 32 + random.IntN(1000), Overlap: 0.05 + 0.45*random.Float64(), Most: 2 + random.IntN(manifest.MaxTiles-1)}
		views := viewsOf(whole, tiling)
		if views[0] != whole || len(views) > 1+tiling.Most || len(views) == 1 && max(whole.Dx(), whole.Dy()) > tiling.Size && tiling.Most > 3 {
			t.Fatalf("%v with %+v: %v", whole, tiling, views)
		}
		// Whatever is no larger than the overlap lies whole in some tile.
		side := int(float64(tiling.Size) * tiling.Overlap)
		for range 20 {
			corner := image.Pt(random.IntN(whole.Dx()), random.IntN(whole.Dy()))
			thing := image.Rect(0, 0, side, side).Add(corner).Intersect(whole)
			if len(views) > 1 && !slices.ContainsFunc(views[1:], thing.In) {
				t.Fatalf("%v with %+v: no tile holds %v", whole, tiling, thing)
			}
		}
	}
}

func TestPiecesKeepTheirShapes(t *testing.T) {
	left := task.Detection{Box: task.Box{Right: 6, Bottom: 6}, Keypoints: []task.Keypoint{{X: 1, Score: 0.9}, {X: 6, Score: 0.1}}}
	right := task.Detection{Box: task.Box{Left: 4, Top: 4, Right: 10, Bottom: 10}, Keypoints: []task.Keypoint{{X: 4, Score: 0.2}, {X: 9, Score: 0.8}}}
	left.Mask = &task.Mask{Size: [2]int{2, 3}, Counts: "033"}
	right.Mask = &task.Mask{Size: [2]int{2, 3}, Counts: "231"}
	left.Polygon = task.Polygon{{1, 0}, {6, 5}, {5, 6}, {0, 1}}
	right.Polygon = task.Polygon{{5, 4}, {10, 9}, {9, 10}, {4, 5}}
	extend(&left, right)
	whole := task.Polygon{{1, 0}, {10, 9}, {9, 10}, {0, 1}}
	if left.Box != (task.Box{Right: 10, Bottom: 10}) || left.Mask.Counts != "051" || left.Keypoints[0].X != 1 || left.Keypoints[1].X != 9 || left.Polygon.IoU(whole) < 0.999 {
		t.Errorf("got %+v with the mask %q", left, left.Mask.Counts)
	}
}

func TestClassesAreFilteredAndMayCompete(t *testing.T) {
	// A cat and a dog in one place, and another dog.
	rows := []float32{20, 30, 20, 20, 0.8, 0.1, 20, 30, 20, 20, 0.3, 0.6, 50, 30, 10, 10, 0, 0.5}
	for _, c := range []struct{ table, classes, want string }{
		{tasktest.Pets, "", "cat dog dog "},
		{tasktest.Pets + "class_agnostic = true", "", "cat dog "},
		{tasktest.Pets + "classes = ['Dog']\ntop_k = 2", "", "dog dog "},
		{tasktest.Pets + "classes = 0", "", "cat "},
		{tasktest.Pets + "class_agnostic = true", "dog", "dog dog "},
		{tasktest.Pets, "1, cat", "cat dog dog "},
		{"", "1", "1 1 "},
		{tasktest.Pets, "dogs", `did you mean "dog"?`},
		{tasktest.Pets, "2", "from 0 to 1"},
		{"", "dog", "has no labels"},
		{tasktest.Pets + "classes = ['dog']", "cat", `leaves out the class "cat"`},
		{tasktest.Pets + "classes = ['hamster']", "", `detect.classes: the model has no class "hamster"`},
	} {
		request := task.Request{Image: picture.Image{Data: make([]byte, 3*64*64), Format: "rgb", Width: 64, Height: 64}}
		if c.classes != "" {
			request.Classes = strings.Split(c.classes, ",")
		}
		answer, err := tasktest.TakesImage(engine.Float32, []int{1, 3, 64, 64}, across(rows, 6, 84)).Answer(t, subject, c.table, request)
		got := ""
		for _, d := range answer.Detections {
			got += d.Label.Label + " "
		}
		if err == nil && (got != c.want || answer.Truncated.Detections) || err != nil && (!strings.Contains(err.Error(), c.want) || task.BlamesCaller(err) != (c.classes != "")) {
			t.Errorf("%q for %q: got %q, %v, want %q", c.table, c.classes, got, err, c.want)
		}
	}
}

func TestRotatedBoxesWithoutMetadata(t *testing.T) {
	const upright = 1.5707964 // which turns a box of 20 by 10 into one of 10 by 20
	turned := tasktest.Only("", across([]float32{20, 30, 20, 10, 0.8, 0, upright}, 7, 84))
	slight := tasktest.Only("", across([]float32{20, 30, 10, 20, 0.8, 0, 0}, 7, 84))
	const cat = "cat 0.8 {30 8 50 48};"
	tasktest.CheckMeanings(t, subject, true, map[string]tasktest.Case{
		"by its angles": tasktest.Wants(turned, tasktest.Pets, cat),
		"by the key":    tasktest.Wants(slight, tasktest.Pets+"rotated = true", cat),
		"end to end":    tasktest.Wants(tasktest.Only("", tasktest.Shaped([]float32{20, 30, 20, 10, 0.8, 0, upright}, 1, 300, 7)), tasktest.Pets, cat),
		"denied":        tasktest.Wants(turned.With("stride", "32", "task", "obb"), "rotated = false", "not loaded: remove detect.rotated"),
	})
}
