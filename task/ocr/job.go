package ocr

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
)

const (
	// The reader's input is at least as wide as it was trained on. A line that would pass mostLineWidth is squeezed into that.
	leastLineWidth, mostLineWidth = 320, 7680
	// leastLineSide is in the page's pixels.
	leastLineSide = 4
	// A box that is this many times as high as wide holds a line that runs downwards.
	uprightRatio = 1.5
	// sureTurn is the turner's probability from which a line is read upside down first.
	sureTurn = 0.9
	// A turner is sometimes sure and wrong, so a reading under sureReading is tried the other way up too.
	sureReading = 0.9
)

// Prepare implements task.Task.
func (r *recogniser) Prepare(ctx context.Context, request task.Request) (task.Job, error) {
	if request.Texts != nil {
		return nil, task.BadInput("the model takes an image, not text: send one to its predict route")
	}
	if request.Classes != nil {
		return nil, task.BadInput("the model reads text, and has no classes to choose from: leave classes out")
	}
	p, err := readPage(ctx, request.Image, r.settings)
	if err != nil {
		return nil, err
	}
	j := &job{recogniser: r, page: p, minScore: r.settings.MinScore, maxLines: r.settings.MaxLines}
	if request.MinScore != nil {
		j.minScore = *request.MinScore
	}
	if request.TopK > 0 {
		j.maxLines = min(j.maxLines, request.TopK)
	}
	size := p.finderSize(r.settings)
	j.call = callWith(manifest.EntryFinder, picture.Resize(p.RGBA, size), size)
	return j, nil
}

// job runs the finder once, and then the turner and the reader on one line after another.
// No line shares a run with another, so what is read of it does not depend on the rest of the page.
type job struct {
	*recogniser
	page     page
	minScore float64
	maxLines int

	call      task.Call // the next, or zero at the end
	waiting   []quad
	current   line // that the turner or the reader is looking at
	retrying  bool // the other way up, in which case current has its first reading
	read      []line
	truncated bool
}

// line is a box on the page, and what has been read in it.
type line struct {
	box      quad
	quarters int // by which the text's first corner comes after the box's
	reading
}

func (l line) corners() quad { return l.box.turned(l.quarters) }

func (l line) inverted() line { return line{box: l.box, quarters: (l.quarters + 2) % 4} }

func (j *job) Next() (task.Call, bool) { return j.call, j.call.Inputs != nil }

func (j *job) Read(outputs []engine.Tensor) error {
	switch j.call.Entry {
	case manifest.EntryFinder:
		return j.found(outputs[0])
	case manifest.EntryTurner:
		if tensor.Element(outputs[0], 1) > sureTurn {
			j.current = j.current.inverted()
		}
		j.askReader(j.current)
		return nil
	}
	return j.decode(outputs[0])
}

func (j *job) found(output engine.Tensor) error {
	shape := j.call.Inputs[0].Shape
	seen := image.Pt(shape[3], shape[2])
	scores, err := scoresOf(output, seen)
	if err != nil {
		return fmt.Errorf("the finder: %w", err)
	}
	boxes := findBoxes(scores, j.settings)
	slices.SortStableFunc(boxes, func(a, b box) int { return cmp.Compare(b.score, a.score) })
	for _, b := range boxes {
		if placed := j.page.place(b.quad, seen); min(placed.width(), placed.height()) >= leastLineSide {
			j.waiting = append(j.waiting, placed)
		}
	}
	j.truncated = len(j.waiting) > j.maxLines
	j.waiting = j.waiting[:min(len(j.waiting), j.maxLines)]
	// Lines of one width follow each other, and so share the reader's plan.
	slices.SortStableFunc(j.waiting, func(a, b quad) int { return cmp.Compare(a.width()/a.height(), b.width()/b.height()) })
	j.beginLine()
	return nil
}

func (j *job) beginLine() {
	j.retrying = false
	if len(j.waiting) == 0 {
		j.call = task.Call{}
		return
	}
	j.current = line{box: j.waiting[0]}
	j.waiting = j.waiting[1:]
	if math.Floor(j.current.box.height()) >= uprightRatio*math.Floor(j.current.box.width()) {
		j.current.quarters = 1
	}
	if j.turnerSize == (image.Point{}) {
		j.askReader(j.current)
		return
	}
	j.call = callWith(manifest.EntryTurner, j.pixels(j.current, j.turnerSize), j.turnerSize)
}

// pixels scales a line to the height of bounds, and squeezes it if it is then too wide.
func (j *job) pixels(l line, bounds image.Point) *image.RGBA {
	cut := j.page.cut(l.box, l.quarters)
	width := (bounds.Y*cut.Rect.Dx() + cut.Rect.Dy() - 1) / cut.Rect.Dy()
	return picture.Resize(cut, image.Pt(min(width, bounds.X), bounds.Y))
}

func (j *job) askReader(l line) {
	pixels := j.pixels(l, image.Pt(mostLineWidth, j.lineHeight))
	j.call = callWith(manifest.EntryReader, pixels, image.Pt(paddedWidth(pixels.Rect.Dx()), j.lineHeight))
}

// paddedWidth has four steps to each doubling, since a GPU compiles its kernels for each width.
func paddedWidth(width int) int {
	step := leastLineWidth / 4
	for 8*step < width {
		step *= 2
	}
	return max((width+step-1)/step*step, leastLineWidth)
}

func (j *job) decode(output engine.Tensor) error {
	got, err := j.alphabet.decode(output)
	if err != nil {
		return err
	}
	if !j.retrying {
		j.current.reading = got
	} else if got.outweighs(j.current.reading) {
		j.current = j.current.inverted()
		j.current.reading = got
	}
	if !j.retrying && j.current.isDoubtful() && j.turnerSize != (image.Point{}) {
		j.retrying = true
		j.askReader(j.current.inverted())
		return nil
	}
	if j.current.text != "" && j.current.score >= j.minScore {
		j.read = append(j.read, j.current)
	}
	j.beginLine()
	return nil
}

// weight is the characters that were read, apart from spaces, times their score.
func (r reading) weight() float64 {
	return r.score * float64(utf8.RuneCountInString(strings.ReplaceAll(r.text, " ", "")))
}

// isDoubtful reports a low score, or too few characters to fill the line. A reader skips most of those that are upside down.
func (l line) isDoubtful() bool {
	c := l.corners()
	return l.score < sureReading || l.weight() < c.width()/c.height()/2
}

// outweighs reports that a second reading is to overrule the turner. It must be well ahead, since much reads either way up, as 6 and 9 do.
func (r reading) outweighs(first reading) bool {
	const leastWeight, lead = 4, 1.3
	return r.score >= sureReading && r.weight() >= max(leastWeight, lead*first.weight())
}

func (j *job) Finish() (task.Answer, error) {
	answer := task.Answer{Width: j.page.original.X, Height: j.page.original.Y, Lines: []task.Line{}}
	answer.Truncated.Detections = j.truncated
	var texts []string
	for _, l := range inReadingOrder(j.read) {
		answer.Lines = append(answer.Lines, task.Line{Text: l.text, Score: float32(l.score), Polygon: j.page.polygon(l.corners())})
		texts = append(texts, l.text)
	}
	answer.Text = new(strings.Join(texts, "\n"))
	return answer, nil
}

func (j *job) Close() {}
