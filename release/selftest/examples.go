package selftest

import (
	"errors"
	"fmt"
	"slices"

	"edged/internal/format"
	"edged/release/manifest"
	"edged/task"
	"edged/task/media/picture"
)

const examplesVersion = 1

// ExamplesKey names a release's examples among its self-tests, which otherwise go by their models' files.
const ExamplesKey = manifest.FileName

const (
	// exampleTopK bounds the labels or detections that are kept of one answer.
	exampleTopK = 10
	// scoreLeeway is how far rounding may move a score. What lies that near a threshold may come and go.
	scoreLeeway  = 0.15
	leastOverlap = 0.5
	// leastRegion is the share of an image under which a semantic model's class may come and go.
	leastRegion = 0.01
)

// Examples are real images, and what each variant answered to them on the operator's CPU.
// Unlike the generated inputs, they pass through the whole task, and make the values that real scenes make.
type Examples struct {
	Images  [][]byte            `json:"images"`  // JPEG files
	Answers map[string][]Answer `json:"answers"` // by the variant's name, one for each image
}

// Answer is the part of a task's answer that is compared.
type Answer struct {
	Findings []Finding `json:"findings"`
	// Floor is the score from which the list is complete.
	Floor float32 `json:"floor"`
}

// Finding is a label, a detection or a line of text.
type Finding struct {
	Class     int             `json:"class"`
	Text      string          `json:"text,omitempty"`
	Score     float32         `json:"score"`
	Box       task.Box        `json:"box,omitzero"`
	Polygon   task.Polygon    `json:"polygon,omitempty"`
	Mask      *task.Mask      `json:"mask,omitempty"`
	Keypoints []task.Keypoint `json:"keypoints,omitempty"`
	// Slight marks one that is too small to count on.
	Slight bool `json:"slight,omitempty"`
}

// Answerer has one variant answer a request.
type Answerer func(task.Request) (task.Answer, error)

// Ask has a variant of m answer an image.
func (answer Answerer) Ask(m *manifest.Manifest, image []byte) (Answer, error) {
	request := task.Request{Image: picture.Image{Data: image}}
	if m.Image() != nil {
		request.TopK = exampleTopK
	}
	full, err := answer(request)
	var a Answer
	for _, label := range full.Labels {
		a.Findings = append(a.Findings, Finding{Class: label.Index, Score: label.Score})
	}
	for _, d := range full.Detections {
		f := Finding{Class: d.Index, Score: d.Score, Box: d.Box, Polygon: d.Polygon, Mask: d.Mask, Keypoints: d.Keypoints}
		if full.Semantic {
			pixels, _ := d.Mask.Decode() // the task has just made it
			f.Slight = float64(pixels.Area()) < leastRegion*float64(full.Width*full.Height)
		}
		a.Findings = append(a.Findings, f)
	}
	for _, line := range full.Lines {
		a.Findings = append(a.Findings, Finding{Text: line.Text, Score: line.Score})
	}
	switch {
	case m.OCR != nil:
		a.Floor = float32(m.OCR.MinScore)
	case len(a.Findings) == exampleTopK:
		a.Floor = a.Findings[exampleTopK-1].Score
	case m.Detect != nil && !full.Semantic:
		a.Floor = float32(m.Detect.MinScore)
	}
	return a, err
}

// Encode returns the examples as they are signed.
func (e Examples) Encode() ([]byte, error) { return format.Marshal(examplesVersion, e) }

// ParseExamples is the inverse of Encode.
func ParseExamples(data []byte) (Examples, error) {
	var e Examples
	if err := format.Unmarshal(data, examplesVersion, &e); err != nil {
		return e, fmt.Errorf("read the self-test's examples: %w", err)
	}
	for _, answers := range e.Answers {
		if len(answers) != len(e.Images) {
			return e, errors.New("read the self-test's examples: their images and answers are not as many")
		}
	}
	return e, nil
}

// Check has the named variant of m answer every example. A wrong answer matches ErrWrong.
func (e Examples) Check(m *manifest.Manifest, variant string, answer Answerer) error {
	var all Difference
	for i, want := range e.Answers[variant] {
		got, err := answer.Ask(m, e.Images[i])
		if errors.Is(err, task.ErrNotFinite) {
			return fmt.Errorf("%w: its output for example %d is not finite", ErrWrong, i+1)
		}
		if err != nil {
			return fmt.Errorf("run the self-test's example %d: %w", i+1, err)
		}
		d := Compare(want, got)
		all.Clear += d.Clear
		all.Unmatched += d.Unmatched
	}
	if !all.IsSmall() {
		return fmt.Errorf("%w: of %d clear findings in the signed answers to its examples and in its own, the other lacks %d, where a quarter may differ",
			ErrWrong, all.Clear, all.Unmatched)
	}
	return nil
}

// Difference counts the findings in two answers that rounding could not remove, and those of them that the other answer lacks.
type Difference struct{ Clear, Unmatched int }

// IsSmall allows for near ties, such as between two classes for one box.
func (d Difference) IsSmall() bool { return 4*d.Unmatched <= d.Clear }

// Compare looks both ways, since a back end can invent things as well as lose them.
func Compare(a, b Answer) Difference {
	var d Difference
	for _, pair := range [][2]Answer{{a, b}, {b, a}} {
		own, other := pair[0], pair[1]
		for _, f := range own.Findings {
			isClear := f.Score-leewayAt(f.Score) >= min(own.Floor, other.Floor)
			if f.Slight || !isClear {
				continue
			}
			d.Clear++
			if !slices.ContainsFunc(other.Findings, f.matches) {
				d.Unmatched++
			}
		}
	}
	return d
}

// leewayAt is relative for raw scores above 1, which have no fixed scale.
func leewayAt(score float32) float32 { return scoreLeeway * max(1, score, -score) }

func (f Finding) matches(other Finding) bool {
	gap := max(f.Score-other.Score, other.Score-f.Score)
	if f.Class != other.Class || f.Text != other.Text || !(gap <= leewayAt(f.Score)) {
		return false
	}
	return f.Box.Area() == 0 || f.detection().Overlap(other.detection()) >= leastOverlap
}

func (f Finding) detection() task.Detection {
	return task.Detection{Box: f.Box, Polygon: f.Polygon, Mask: f.Mask, Keypoints: f.Keypoints}
}
