package score

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"edged/release/check/dataset"
	"edged/task"
)

// maxCharacters bounds one image's label, since comparing takes the product of two lengths.
const maxCharacters = 50_000

// TextErrors counts the characters, and the words, that must be added, removed or replaced to make the answers right.
// Any run of spaces and line breaks is one space.
type TextErrors struct {
	CharacterRate float64 `json:"character_error_rate"`
	WordRate      float64 `json:"word_error_rate"`
	Exact         float64 `json:"exact"` // the share of images without an error
	Characters    int     `json:"characters"`
	Errors        int     `json:"character_errors"`
}

type textResult struct{ characters, characterErrors, words, wordErrors int }

func (j *Judge) compareText(r *Result, answer task.Answer) error {
	r.Label = r.Sample.Text
	if r.Sample.Lines != nil {
		r.Label = inOrderOf(answer.Lines, r.Sample.Lines)
	}
	var lines []string
	for _, line := range answer.Lines {
		if !isIllegible(line, r.Sample.Illegible()) {
			lines = append(lines, line.Text)
		}
	}
	r.Answer = strings.Join(lines, "\n")
	if answer.Text != nil && len(lines) == len(answer.Lines) {
		r.Answer = *answer.Text
	}
	want, got := strings.Fields(norm.NFC.String(r.Label)), strings.Fields(norm.NFC.String(r.Answer))
	wantCharacters := []rune(strings.Join(want, " "))
	if len(wantCharacters) > maxCharacters {
		return fmt.Errorf("its text is over the limit of %d characters: check that it is this image's alone", maxCharacters)
	}
	r.text = textResult{
		characters: len(wantCharacters), characterErrors: editDistance(wantCharacters, []rune(strings.Join(got, " "))),
		words: len(want), wordErrors: editDistance(want, got),
	}
	r.Harm = float64(r.text.characterErrors)
	return nil
}

// inOrderOf joins labelled lines in the order in which the model read their places. Labels seldom record
// an order, and on a tilted or crowded page any guess at one would count as errors. A line that was not found follows the one before it.
func inOrderOf(read []task.Line, labelled []dataset.Object) string {
	texts := make([][]string, len(read)+1)
	at := 0
	for _, label := range labelled {
		outline := label.Corners()
		if outline == nil {
			outline = label.Box.Polygon()
		}
		most := 0.0
		for i, line := range read {
			if shared := outline.Within(line.Polygon).Area(); shared > most {
				most = shared
				at = i + 1
			}
		}
		texts[at] = append(texts[at], label.Name)
	}
	return strings.Join(slices.Concat(texts...), "\n")
}

// isIllegible reports a line whose middle lies where the labels say that nothing can be read.
func isIllegible(line task.Line, regions []dataset.Object) bool {
	var x, y float32
	for _, corner := range line.Polygon {
		x += corner[0] / float32(len(line.Polygon))
		y += corner[1] / float32(len(line.Polygon))
	}
	return slices.ContainsFunc(regions, func(o dataset.Object) bool {
		return x >= o.Box.Left && x <= o.Box.Right && y >= o.Box.Top && y <= o.Box.Bottom
	})
}

// editDistance is Levenshtein's.
func editDistance[T comparable](a, b []T) int {
	row := make([]int, len(b)+1)
	for i := range row {
		row[i] = i
	}
	for _, x := range a {
		diagonal := row[0]
		row[0]++
		for i, y := range b {
			replaced := diagonal
			if x != y {
				replaced++
			}
			diagonal = row[i+1]
			row[i+1] = min(replaced, row[i]+1, row[i+1]+1)
		}
	}
	return row[len(b)]
}

func sumText(results []Result) *TextErrors {
	sum := &TextErrors{}
	words, wordErrors, exact := 0, 0, 0
	for _, r := range results {
		sum.Characters += r.text.characters
		sum.Errors += r.text.characterErrors
		words += r.text.words
		wordErrors += r.text.wordErrors
		if r.text.characterErrors == 0 {
			exact++
		}
	}
	sum.CharacterRate = share(sum.Errors, sum.Characters)
	sum.WordRate = share(wordErrors, words)
	sum.Exact = share(exact, len(results))
	return sum
}
