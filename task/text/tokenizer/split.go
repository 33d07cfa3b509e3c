package tokenizer

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The models' own patterns all end in `\s+(?!\S)|\s+`. Go's regexp has no look-ahead, so words
// does that part, and splitting takes linear time. Here ␣ stands for Unicode's white space.
const (
	gpt2Words   = `'s|'t|'re|'ve|'m|'ll|'d| ?\pL+| ?\pN+| ?[^␣\pL\pN]+`
	llama3Words = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\pL\pN]?\pL+|\pN{1,3}| ?[^␣\pL\pN]+[\r\n]*|[␣]*[\r\n]+`
	whiteSpace  = `\t-\r\x{85}\pZ`
)

// splitter is a pre-tokenizer: no token crosses the boundaries that it finds.
type splitter struct {
	word         *regexp.Regexp
	singleDigits bool // are cut out before anything else
	wholeWords   bool // in the vocabulary are taken without merging
	addBOS       bool
	composes     bool // the text is put in Unicode's form NFC first
}

func newSplitter(name string) (s splitter, _ error) {
	pattern := gpt2Words
	switch name {
	case "gpt-2":
	case "smollm":
		s.singleDigits = true
	case "llama-bpe", "llama3", "llama-v3":
		pattern, s.wholeWords, s.addBOS = llama3Words, true, true
	case "qwen2", "deepseek-r1-qwen":
		pattern = strings.Replace(llama3Words, "{1,3}", "", 1)
		s.composes = true
	case "", "default":
		return s, fmt.Errorf("a BPE tokenizer that does not name its pre-tokenizer is an %w: convert the model again with a current converter", errors.ErrUnsupported)
	default:
		return s, fmt.Errorf("the pre-tokenizer %.40q is an %w: edged has gpt-2, llama-bpe, qwen2 and smollm", name, errors.ErrUnsupported)
	}
	s.word = regexp.MustCompile("^(?:" + strings.ReplaceAll(pattern, "␣", whiteSpace) + ")")
	return s, nil
}

func (s splitter) words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text != "" {
			part := text[:s.partLength(text)]
			for text = text[len(part):]; part != ""; {
				n := s.wordLength(part)
				if !yield(part[:n]) {
					return
				}
				part = part[n:]
			}
		}
	}
}

func (s splitter) partLength(text string) int {
	if !s.singleDigits {
		return len(text)
	}
	switch digit := strings.IndexFunc(text, unicode.IsNumber); digit {
	case -1:
		return len(text)
	case 0:
		_, size := utf8.DecodeRuneInString(text)
		return size
	default:
		return digit
	}
}

func (s splitter) wordLength(text string) int {
	if match := s.word.FindStringIndex(text); match != nil {
		return match[1]
	}
	spaces := len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	// The last of several spaces goes with the word after it.
	if _, last := utf8.DecodeLastRuneInString(text[:spaces]); spaces < len(text) && spaces > last {
		return spaces - last
	}
	return max(spaces, 1)
}
