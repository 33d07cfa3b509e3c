// Package shadow compares a new release's answers with those that the serving one gave to the same inputs.
package shadow

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"

	"edged/engine"
	"edged/internal/protocol/answers"
	"edged/release/check"
	"edged/release/manifest"
	"edged/task"
	"edged/task/chat"
)

const (
	// sameThing is the overlap of two models' boxes, masks or poses for one thing. It is loose, since models frame a thing differently.
	sameThing = 0.3
	// leastRegion is the share of the image that a class must cover, for a semantic model to be sure of it.
	leastRegion = 0.02
	// A classifier is sure of its first choice from sureScore, or when that is sureLead times the second.
	sureScore, sureLead = 0.5, 2
)

// Answer is what matters of one answer, whatever the task.
type Answer struct {
	// Things are a detector's boxes, or a classifier's labels with its choice first.
	Things []Thing
	// Choice says that the things are a classifier's.
	Choice bool
	Empty  bool
	Finish string
	// Digest tells one tensor or vector from another. It is zero for other answers.
	Digest uint32
	// Failed says that the release gave an error.
	Failed bool
}

// Thing is one label or box.
type Thing struct {
	task.Detection
	// Sure says that its score is clear of those that any model gives by chance.
	Sure bool
	// Text is set for a line of text, and goes into no summary or verdict.
	Text string
}

// OfPrediction reads what the task of the release m answered.
func OfPrediction(m *manifest.Manifest, given task.Answer) Answer {
	a := Answer{Empty: isEmpty(given), Things: thingsOfLines(given.Lines)}
	for _, d := range given.Detections {
		isSure := float64(d.Score) >= check.ClearScore(m.Detect.MinScore) && (!given.Semantic || !isSpeck(d.Mask))
		a.Things = append(a.Things, Thing{Detection: d, Sure: isSure})
	}
	if len(given.Labels) > 0 {
		choice := check.Decision(check.Answer{Answer: given})
		leads := len(given.Labels) > 1 && choice.Score >= sureLead*given.Labels[1].Score
		a.Choice = true
		a.Things = []Thing{{Detection: task.Detection{Label: choice}, Sure: choice.Score >= sureScore || leads}}
		for _, label := range given.Labels[1:] {
			a.Things = append(a.Things, Thing{Detection: task.Detection{Label: label}})
		}
	}
	if len(given.Embeddings) > 0 {
		data, _ := binary.Append(nil, binary.LittleEndian, given.Embeddings[0]) // floats always encode
		a.Digest = crc32.ChecksumIEEE(data) | 1
	}
	return a
}

// isSpeck reports the few pixels that a semantic model gives some class by chance, however sure it is of them.
func isSpeck(region *task.Mask) bool {
	m, _ := region.Decode() // one that does not decode is empty
	return float64(m.Area()) < leastRegion*float64(m.Height*m.Width)
}

// OfTensors reads a model's raw outputs, whose meaning only the caller knows.
func OfTensors(outputs []engine.Tensor) Answer {
	a := Answer{Empty: true}
	for _, output := range outputs {
		a.Empty = a.Empty && IsBlank(output)
		// A better model may well repeat an index or a flag where the serving one wavers.
		if output.Type == engine.Float32 || output.Type == engine.Float16 {
			a.Digest = crc32.Update(a.Digest, crc32.IEEETable, output.Data) | 1
		}
	}
	return a
}

// Count adds a prediction to a summary.
func Count(s *answers.Summary, given task.Answer) {
	s.Answer(isEmpty(given), "")
	for _, d := range given.Detections {
		s.Find(d.Label.Label, d.Score)
	}
	for _, line := range given.Lines {
		s.Find(lineLabel, line.Score)
	}
	if len(given.Labels) > 0 {
		choice := check.Decision(check.Answer{Answer: given})
		s.Find(choice.Label, choice.Score)
	}
}

func isEmpty(a task.Answer) bool {
	hasVector := len(a.Embeddings) > 0 && slices.ContainsFunc(a.Embeddings[0], func(x float32) bool { return x != 0 })
	return len(a.Detections) == 0 && len(a.Labels) == 0 && len(a.Lines) == 0 && !hasVector
}

// IsBlank reports whether an output is all zeros, or starts with NaN.
func IsBlank(output engine.Tensor) bool {
	data := output.Data
	if output.Type == engine.Float32 && len(data) >= 4 && math.IsNaN(float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))) {
		return true
	}
	// A caller waits, and nearly every output shows in its first page that it is not.
	for page := range slices.Chunk(data, 4096) {
		if bytes.Count(page, []byte{0}) < len(page) {
			return false
		}
	}
	return true
}

// HasContent reports whether part of a language model's answer is more than white space.
func HasContent(d chat.Delta) bool {
	return len(d.Calls) > 0 || strings.TrimSpace(d.Text) != "" || strings.TrimSpace(d.Thought) != ""
}

// found leaves out a classifier's runners-up.
func (a Answer) found() []Thing {
	if a.Choice {
		return a.Things[:1]
	}
	return a.Things
}

// fate says what the other answer makes of a thing: it keeps it, calls it by another label, or has nothing there.
func (a Answer) fate(thing Thing) (kept bool, instead string) {
	if thing.Text != "" {
		return a.reads(thing), ""
	}
	if a.Choice {
		// A model with independent scores, or one that is torn, may list it second.
		kept = sameClass(thing, a.Things[0]) || thing.Score <= 1 && slices.ContainsFunc(a.Things, func(other Thing) bool {
			return sameClass(thing, other) && other.Score >= 0.75*thing.Score
		})
		if !kept && a.Things[0].Sure {
			instead = a.Things[0].Label.Label
		}
		return kept, instead
	}
	for _, other := range a.Things {
		if thing.Overlap(other.Detection) < sameThing {
			continue
		}
		if sameClass(thing, other) {
			return true, ""
		}
		instead = cmp.Or(instead, other.Label.Label)
	}
	return false, instead
}

// sameClass goes by the label, as apps do, unless one of the releases has no labels.
func sameClass(a, b Thing) bool {
	isNumber := func(t Thing) bool { return t.Label.Label == strconv.Itoa(t.Index) }
	if isNumber(a) != isNumber(b) || a.Index == check.NoClass {
		return a.Index == b.Index
	}
	return strings.EqualFold(a.Label.Label, b.Label.Label)
}
