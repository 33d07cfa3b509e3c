package score

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"edged/release/check/dataset"
	"edged/task"
	"edged/task/media/mask"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) < 1e-8) {
		t.Errorf("%s is %.10f, want %.10f", what, got, want)
	}
}

// judgeOf reads a folder of the given files. Its images are empty, since nothing here opens one.
func judgeOf(t *testing.T, measure Measure, options dataset.Options, names []string, files map[string]string) *Judge {
	t.Helper()
	dir := t.TempDir()
	for file, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
	}
	var err error
	options.Classes, err = dataset.NewClasses(names, nil)
	must(t, err)
	set, err := dataset.Read(dir, options)
	must(t, err)
	return &Judge{Measure: measure, Set: set, Classes: options.Classes, Background: dataset.Unknown}
}

func (j *Judge) compareAll(t *testing.T, answers []Answers) ([]Result, Figures) {
	t.Helper()
	var results []Result
	for i := range j.Set.Samples {
		result, err := j.Compare(&j.Set.Samples[i], answers[i])
		must(t, err)
		results = append(results, result)
	}
	figures, err := j.Sum(results)
	must(t, err)
	return results, figures
}

// reference is what scripts/reference_scores.py records.
type reference struct {
	Answers []struct {
		Image        int `json:"image_id"`
		Category     int `json:"category_id"`
		Score        float32
		Bbox         [4]float32
		Polygon      []float32
		Segmentation *task.Mask
		Keypoints    []float32
	}
	Ranked, Served map[string]struct {
		MAP        [3]float64
		AP, Recall map[string]float64
	}
	Text struct {
		Labels, Answers []string
		CER, WER        float64
	}
}

func readReference(t *testing.T) (r reference) {
	data, err := os.ReadFile("testdata/reference.json")
	must(t, err)
	must(t, json.Unmarshal(data, &r))
	return r
}

const referenceImages = 12

func (r reference) answers() []Answers {
	answers := slices.Repeat([]Answers{{Served: task.Answer{Width: 96, Height: 72}}}, referenceImages)
	for _, a := range r.Answers {
		d := task.Detection{Label: task.Label{Index: a.Category - 10, Score: a.Score}, Mask: a.Segmentation}
		d.Box = task.Box{Left: a.Bbox[0], Top: a.Bbox[1], Right: a.Bbox[0] + a.Bbox[2], Bottom: a.Bbox[1] + a.Bbox[3]}
		for corner := range slices.Chunk(a.Polygon, 2) {
			d.Polygon = append(d.Polygon, [2]float32(corner))
		}
		for point := range slices.Chunk(a.Keypoints, 3) {
			d.Keypoints = append(d.Keypoints, task.Keypoint{X: point[0], Y: point[1]})
		}
		own := &answers[a.Image]
		own.Ranked = append(own.Ranked, d)
		if a.Score >= 0.25 {
			own.Served.Detections = append(own.Served.Detections, d)
		}
	}
	return answers
}

func referenceJudge(t *testing.T, measure Measure) *Judge {
	files := map[string]string{}
	for i := range referenceImages {
		files[fmt.Sprintf("%02d.jpg", i)] = ""
	}
	options := dataset.Options{Kind: dataset.Poses, Keypoints: make([]string, 17), Labels: "testdata/labels.json"}
	return judgeOf(t, measure, options, []string{"cat", "dog", "bird", "fish"}, files)
}

func TestAveragePrecisionIsPycocotools(t *testing.T) {
	r := readReference(t)
	for kind, measure := range map[string]Measure{"bbox": Boxes, "segm": Masks, "keypoints": Keypoints, "rotated": Rotated} {
		j := referenceJudge(t, measure)
		_, figures := j.compareAll(t, r.answers())
		got := map[Measure]*Precision{Boxes: figures.Boxes, Rotated: figures.Boxes, Masks: figures.Masks, Keypoints: figures.Keypoints}[measure]
		ranked, served := r.Ranked[kind], r.Served[kind]
		if !Allows(j.Set, measure) || len(got.ByClass) != 3 || ranked.MAP[0] < 0.1 {
			t.Fatalf("%s: got %+v", kind, got)
		}
		wantNear(t, kind, figures.Value, ranked.MAP[0])
		wantNear(t, kind+" at 0.5", got.MAP50, ranked.MAP[1])
		wantNear(t, kind+" at 0.75", got.MAP75, ranked.MAP[2])
		wantNear(t, kind+" as served", got.ServedMAP, served.MAP[0])
		for _, class := range got.ByClass {
			wantNear(t, kind+" AP of "+class.Name, class.AP, ranked.AP[class.Name])
			wantNear(t, kind+" recall of "+class.Name, class.Recall, served.Recall[class.Name])
		}
		if measure != Rotated {
			wantNear(t, kind+"'s boxes", figures.Boxes.MAP, r.Ranked["bbox"].MAP[0])
		}
	}
}

func TestCharacterErrorsAreJiwers(t *testing.T) {
	r := readReference(t).Text
	files := map[string]string{}
	var answers []Answers
	for i, label := range r.Labels {
		files[fmt.Sprintf("%02d.png", i)] = ""
		files[fmt.Sprintf("%02d.gt.txt", i)] = label + "\r\n"
		answers = append(answers, Answers{Served: task.Answer{Text: &r.Answers[i]}})
	}
	_, figures := judgeOf(t, Characters, dataset.Options{Kind: dataset.Text}, nil, files).compareAll(t, answers)
	wantNear(t, "CER", figures.Value, r.CER)
	wantNear(t, "WER", figures.WordRate, r.WER)
}

func TestWhatNobodyCouldReadIsNoError(t *testing.T) {
	j := judgeOf(t, Characters, dataset.Options{Kind: dataset.Text}, nil, map[string]string{
		"a.jpg": "", "a.txt": "0,20,9,20,9,29,0,29,###\n0,0,9,0,9,9,0,9,cafe\u0301\n",
	})
	lines := []task.Line{{Text: "café", Polygon: task.Polygon{{0, 0}, {9, 9}}}, {Text: "xq", Polygon: task.Polygon{{0, 20}, {9, 29}}}}
	_, figures := j.compareAll(t, []Answers{{Served: task.Answer{Text: new("café\nxq"), Lines: lines}}})
	if figures.Errors != 0 || figures.Characters != 4 || figures.Exact != 1 {
		t.Errorf("got %+v", figures.TextErrors)
	}
}

func TestPlacedLinesMayBeReadInAnyOrder(t *testing.T) {
	j := judgeOf(t, Characters, dataset.Options{Kind: dataset.Text}, nil, map[string]string{
		"a.jpg": "", "a.txt": "0,0,9,0,9,9,0,9,top\n10,0,19,0,19,9,10,9,left\n50,0,59,0,59,9,50,9,right\n0,20,9,20,9,29,0,29,below\n",
	})
	line := func(text string, left, top, right float32) task.Line {
		return task.Line{Text: text, Polygon: task.Box{Left: left, Top: top, Right: right, Bottom: top + 9}.Polygon()}
	}
	answer := task.Answer{Lines: []task.Line{line("top left", 0, 0, 19), line("belov", 0, 20, 9), line("right", 50, 0, 59)}}
	if _, figures := j.compareAll(t, []Answers{{Served: answer}}); figures.Errors != 1 {
		t.Errorf("got %+v", figures.TextErrors)
	}
}

func TestACrowdThatIsAllFoundHasNoMisses(t *testing.T) {
	labels := ""
	answer := task.Answer{Width: 2000, Height: 10}
	for i := range 125 {
		labels += fmt.Sprintf("cat %d 0 %d 9\n", 10*i, 10*i+9)
		answer.Detections = append(answer.Detections, task.Detection{Box: task.Box{Left: float32(10 * i), Right: float32(10*i + 9), Bottom: 9}})
	}
	j := judgeOf(t, Boxes, dataset.Options{Kind: dataset.Objects}, []string{"cat"}, map[string]string{"a.jpg": "", "a.txt": labels})
	results, figures := j.compareAll(t, []Answers{{Served: answer, Ranked: answer.Detections}})
	wantNear(t, "the mAP of the first 100", figures.Value, 81.0/101)
	if figures.Boxes.Recall != 1 || results[0].Harm != 0 {
		t.Errorf("got a recall of %g, and %g harm", figures.Boxes.Recall, results[0].Harm)
	}
}

func chose(classes ...int) Answers {
	var a Answers
	for _, class := range classes {
		a.Served.Labels = append(a.Served.Labels, task.Label{Index: class, Score: 0.5})
	}
	return a
}

func TestAClassifiersMistakesAndTheNamesThatItLacks(t *testing.T) {
	j := judgeOf(t, Top1, dataset.Options{Kind: dataset.OneClass}, []string{"crane", "dog", "crane", "couch"}, map[string]string{
		"crane/1.jpg": "", "crane/2.jpg": "", "dog/1.jpg": "", "dog/2.jpg": "", "sofa/1.jpg": "", "sofa/2.jpg": "",
	})
	results, figures := j.compareAll(t, []Answers{chose(2), chose(1, 0), chose(1), chose(3), chose(3), chose(3)})
	if figures.Samples != 4 || figures.Top1 != 0.5 || figures.Top5 != 0.75 {
		t.Errorf("got %+v of %d", figures.Accuracy, figures.Samples)
	}
	if got := fmt.Sprint(figures.Confusion); got != "[{crane 2 0.5 map[crane:1 dog:1]} {dog 2 0.5 map[couch:1 dog:1]}]" {
		t.Errorf("got %s", got)
	}
	if got := j.Suggest(results); !slices.Equal(got, []Suggestion{{"sofa", "couch", 2, 2}}) {
		t.Errorf("got %v", got)
	}
}

func region(t *testing.T, class int, left, right float64) task.Detection {
	m, err := mask.FromPolygons(10, 10, [][]float64{{left, 0, right, 0, right, 10, left, 10}})
	must(t, err)
	return task.Detection{Label: task.Label{Index: class}, Mask: task.NewMask(m)}
}

func TestRegionsAreMeasuredWhereTheirClassIsKnown(t *testing.T) {
	strip := func(class int, left, right float64) string {
		return fmt.Sprintf("%d %g 0 %g 0 %g 1 %g 1\n", class, left, right, right, left)
	}
	j := judgeOf(t, Regions, dataset.Options{Kind: dataset.Masks}, []string{"background", "road", "car", "bus"}, map[string]string{
		"classes.txt": "background\nroad\ncar\nufo", "a.jpg": "",
		"a.txt": strip(1, 0, 0.4) + strip(2, 0.4, 0.6) + strip(0, 0.6, 0.9) + strip(3, 0.9, 1),
	})
	j.Background = 0
	answer := task.Answer{Width: 10, Height: 10, Detections: []task.Detection{region(t, 1, 0, 5), region(t, 3, 5, 6), region(t, 2, 9, 10)}}
	results, figures := j.compareAll(t, []Answers{{Served: answer}})
	wantNear(t, "the share that is marked", results[0].Harm, 0.2)
	want := []ClassOverlap{{"road", 40, 0.8, 1}, {"background", 30, 1, 1}, {"car", 20, 0, 0}}
	if !slices.Equal(figures.ByClass, want) || figures.Unexpected["bus"] != 1 {
		t.Errorf("got %v, and %v unexpected", figures.ByClass, figures.Unexpected)
	}
	wantNear(t, "the mean IoU", figures.Value, 0.6)
}

func TestAShareIsKeptOnlyIfCallersGetIt(t *testing.T) {
	j := referenceJudge(t, Boxes)
	answers := readReference(t).answers()
	original, _ := j.compareAll(t, answers)
	same := j.Kept(original, original)
	if same.Estimate() != 1 || math.Abs(same.LowerBound()-math.Pow(0.05, 1/float64(same.Count))) > 1e-6 {
		t.Errorf("of itself it keeps %g, and at least %g", same.Estimate(), same.LowerBound())
	}
	if count, possible := same.CountToShow(0.95, 100); count != 59 || !possible {
		t.Errorf("0.95 would take %d samples", count)
	}
	for i := range answers[:referenceImages/2] {
		answers[i].Served.Detections = nil
	}
	quiet, figures := j.compareAll(t, answers)
	kept := j.Kept(original, quiet)
	wantNear(t, "the share", kept.Estimate(), figures.Boxes.ServedMAP/readReference(t).Served["bbox"].MAP[0])
	if kept.Estimate() > 0.9 || kept.LowerBound() > 0.8*kept.Estimate()*same.LowerBound() {
		t.Errorf("with half unserved it keeps %g, and at least %g", kept.Estimate(), kept.LowerBound())
	}
}
