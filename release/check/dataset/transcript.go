package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// illegible is the text that ICDAR and PaddleOCR give to writing which nobody can read.
const illegible = "###"

// readTranscripts takes a text file for each image, as Tesseract's training and ICDAR's contests have them.
func readTranscripts(r *reading) (string, error) {
	read, err := r.readCompanions(r.companions([]string{".gt.txt", ".txt"}, []string{"labels", "gt"}), parseTranscript)
	if read == nil {
		return "", err
	}
	return r.describe("text", read), nil
}

// placedLine is four corners and then the text.
var placedLine = regexp.MustCompile(`^((?:\s*-?\d+(?:\.\d+)?\s*,){8})(.*)$`)

// parseTranscript takes plain text, unless every line starts with its corners.
func parseTranscript(s *Sample, text string) error {
	var lines []Object
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		match := placedLine.FindStringSubmatch(line)
		if match == nil {
			s.Text = text
			return nil
		}
		lines = append(lines, Object{Label: Label{Name: match[2]}, Outlines: [][]float64{leadingNumbers(strings.Split(match[1], ","))}})
	}
	return s.setLines(lines)
}

// setLines puts lines in reading order, since people label them in any. Each has its text for a name.
// The illegible ones stay as the sample's objects, so that what a model reads there can be passed over.
func (s *Sample) setLines(lines []Object) error {
	var legible []Object
	for _, line := range lines {
		if len(line.Outlines[0]) == 0 || len(line.Outlines[0])%2 != 0 {
			return errors.New("a line of text needs an x and a y for each of its corners")
		}
		box, err := boxAround(line.Outlines...)
		if err != nil {
			return err
		}
		line.Box = box
		if line.Name != illegible && !line.Optional {
			legible = append(legible, line)
			continue
		}
		if err := s.add(Object{Label: Label{Class: Unknown}, Box: box, Void: true, Optional: true}); err != nil {
			return err
		}
	}
	middle := func(o Object) float32 { return (o.Box.Top + o.Box.Bottom) / 2 }
	slices.SortStableFunc(legible, func(a, b Object) int { return cmp.Compare(middle(a), middle(b)) })
	var texts []string
	for len(legible) > 0 {
		count := 1
		for count < len(legible) && middle(legible[count]) < legible[0].Box.Bottom {
			count++
		}
		row := legible[:count]
		slices.SortStableFunc(row, func(a, b Object) int { return cmp.Compare(a.Box.Left, b.Box.Left) })
		for _, line := range row {
			texts = append(texts, line.Name)
			s.Lines = append(s.Lines, line)
		}
		legible = legible[count:]
	}
	s.Text = strings.Join(texts, "\n")
	return nil
}

// readPaddleLists takes the lists of PaddleOCR and PPOCRLabel: on each line an image, a tab, and its text or its lines as JSON.
func readPaddleLists(r *reading) (string, error) {
	var read []string
	for _, file := range r.othersWith(".txt") {
		isTranscript := r.index.find(strings.TrimSuffix(withoutExtension(r.within(file)), ".gt")) != ""
		if isTranscript || strings.EqualFold(filepath.Base(file), "fileState.txt") { // PPOCRLabel's record of what has been looked at
			continue
		}
		isList := false
		err := parseFile(file, func(text string) (err error) {
			isList, err = r.parsePaddleList(text, r.finder(file))
			return err
		})
		if err != nil {
			return "", err
		}
		if isList {
			read = append(read, file)
		}
	}
	if read == nil {
		return "", nil
	}
	return r.describe("PaddleOCR's list", read), nil
}

func (r *reading) parsePaddleList(text string, find func(string) string) (isList bool, _ error) {
	var missing []string
	for i, line := range strings.Split(text, "\n") {
		name, label, hasTab := strings.Cut(line, "\t")
		if !hasTab || !IsImage(strings.TrimSpace(name)) {
			continue
		}
		file := find(strings.TrimSpace(name))
		if file == "" {
			missing = append(missing, name)
			continue
		}
		isList = true
		if strings.Contains(strings.TrimSpace(label), "\t") {
			return true, fmt.Errorf("line %d has a third column: keep only the image and its text", i+1)
		}
		s := Sample{File: file, Text: label}
		if strings.HasPrefix(label, "[{") || strings.TrimSpace(label) == "[]" {
			if err := parsePaddleLines(&s, label); err != nil {
				return true, fmt.Errorf("line %d: %w", i+1, err)
			}
		}
		if err := r.setText(s); err != nil {
			return true, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if isList {
		r.missing = append(r.missing, missing...)
	}
	return isList, nil
}

func (r *reading) setText(s Sample) error {
	if earlier := r.samples[s.File]; earlier != nil && earlier.Text != s.Text {
		return fmt.Errorf("%s has another text already: keep one, or give --labels the list to use", s.File)
	}
	r.samples[s.File] = &s
	return nil
}

func parsePaddleLines(s *Sample, label string) error {
	var listed []struct {
		Transcription string
		Points        [][]float64
		Difficult     bool
	}
	if err := json.Unmarshal([]byte(label), &listed); err != nil {
		return fmt.Errorf("not a list of transcriptions and points: %w", err)
	}
	var lines []Object
	for _, line := range listed {
		lines = append(lines, Object{Label: Label{Name: line.Transcription}, Outlines: [][]float64{slices.Concat(line.Points...)}, Optional: line.Difficult})
	}
	return s.setLines(lines)
}

// Illegible lists the parts of an image of text that nobody could read, in its pixels.
func (s *Sample) Illegible() []Object { return s.objects }
