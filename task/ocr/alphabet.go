package ocr

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"edged/engine"
	"edged/internal/plaintext"
	"edged/task"
	"edged/task/internal/tensor"
)

const (
	// MetadataKey is where RapidOCR's exports keep a reader's characters, one to a line.
	MetadataKey = "character"

	maxCharactersBytes = 4 << 20
)

// alphabet gives the text of each of a reader's classes. The first is the blank, which parts repeated characters.
type alphabet []string

// readCharacters returns nil if no file is named.
func readCharacters(dir, file string) ([]string, error) {
	if file == "" {
		return nil, nil
	}
	path := filepath.Join(dir, file)
	data, err := plaintext.ReadFile(path, maxCharactersBytes)
	if err != nil {
		return nil, err
	}
	characters, err := parseCharacters(string(plaintext.Normalize(data)))
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return characters, nil
}

// parseCharacters trims nothing, since a space of any width may be a character.
func parseCharacters(text string) ([]string, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, errors.New("is not UTF-8 text: save it as UTF-8")
	}
	text = strings.TrimRight(text, "\r\n")
	if text == "" {
		return nil, errors.New("holds no characters: write one to a line, in the reader's order")
	}
	return strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), nil
}

// alphabetOf adds the blank, and the space that most readers have last. It is nil if the counts do not agree.
func alphabetOf(characters []string, classes int) alphabet {
	switch {
	case len(characters) == 0:
		return nil
	case classes == len(characters)+1:
		return slices.Concat([]string{""}, characters)
	case classes == len(characters)+2:
		return slices.Concat([]string{""}, characters, []string{" "})
	}
	return nil
}

// settleAlphabet takes the characters that model.toml lists. A lighter variant's reader may have others, so its own come first.
func (r *recogniser) settleAlphabet(classes int, listed []string, reader task.Entry, best bool) error {
	var own []string
	if reader.Outline != nil && (listed == nil || !best) {
		outline, err := reader.Outline()
		if err != nil {
			return err
		}
		own, _ = parseCharacters(outline.Metadata[MetadataKey]) // many files have none
	}
	r.alphabet = alphabetOf(own, classes)
	if r.alphabet != nil {
		r.Find("characters", fmt.Sprint(len(own), " characters"), "the reader's file lists them")
		return nil
	}
	r.alphabet = alphabetOf(listed, classes)
	switch {
	case r.alphabet != nil:
		return nil
	case listed != nil:
		return task.Mark(fmt.Errorf("knows %d characters and a space, but ocr.characters lists %d: name the dictionary that it was trained with",
			classes-2, len(listed)), task.ErrLabels)
	}
	return task.Mark(fmt.Errorf("knows %d characters and a space, which its file does not list: "+
		"put the dictionary that it was trained with beside it, as a .txt file, and name that in ocr.characters", classes-2), task.ErrLabels)
}

// reading is what the reader made of one line.
type reading struct {
	text  string
	score float64 // the mean of its characters'
}

// decode takes the likeliest class at each step, and drops repeats and blanks.
func (a alphabet) decode(output engine.Tensor) (reading, error) {
	steps := tensor.GridOf(output)
	if steps.Columns != len(a) {
		return reading{}, fmt.Errorf("the reader gave %v, not scores for its %d classes", output.Shape, len(a))
	}
	var characters []string
	sum := 0.0
	previous := 0
	for step := range steps.Rows {
		// A class that has over half of the probability is the likeliest, and most steps are sure of the blank.
		class, score := 0, steps.At(step, 0)
		if !(score > 0.5) {
			class, score = steps.Best(step, -1)
		}
		if !tensor.Finite(score) {
			return reading{}, errNotFinite
		}
		if class != 0 && class != previous {
			characters = append(characters, a[class])
			sum += score
		}
		previous = class
	}
	text := strings.TrimSpace(strings.Join(inLogicalOrder(characters), ""))
	return reading{text, sum / float64(max(len(characters), 1))}, nil
}

var errNotFinite = task.Mark(errors.New("a model's output holds NaN or infinity: check the release's models"), task.ErrNotFinite)

func isRightToLeft(r rune) bool {
	return unicode.IsLetter(r) && unicode.In(r, unicode.Arabic, unicode.Hebrew)
}

// readsRightToLeft reports that most of a text's letters do.
func readsRightToLeft(text string) bool {
	lead := 0
	for _, r := range text {
		if isRightToLeft(r) {
			lead++
		} else if unicode.IsLetter(r) {
			lead--
		}
	}
	return lead > 0
}

// inLogicalOrder takes characters as they stand from left to right, and turns round the parts in Arabic or Hebrew script.
func inLogicalOrder(characters []string) []string {
	runsLeft := func(c string) bool { return strings.ContainsFunc(c, isRightToLeft) }
	runsRight := func(c string) bool {
		return !runsLeft(c) && strings.ContainsFunc(c, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
	}
	inner, outer := runsLeft, runsRight
	if readsRightToLeft(strings.Join(characters, "")) {
		slices.Reverse(characters)
		inner, outer = runsRight, runsLeft
	}
	// A part in the other direction takes in the spaces and marks between its first and last characters.
	for first := 0; first < len(characters); first++ {
		if !inner(characters[first]) {
			continue
		}
		last := first
		for i := first; i < len(characters) && !outer(characters[i]); i++ {
			if inner(characters[i]) {
				last = i
			}
		}
		slices.Reverse(characters[first : last+1])
		first = last
	}
	return characters
}
