package wordpiece

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

type step func(string) string

type normalizerEntry struct {
	Type         string
	Normalizers  []*normalizerEntry
	CleanText    bool  `json:"clean_text"`
	Chinese      bool  `json:"handle_chinese_chars"`
	StripAccents *bool `json:"strip_accents"` // follows Lowercase when null
	Lowercase    bool
}

var plainSteps = map[string]step{
	"NFC": norm.NFC.String, "NFD": norm.NFD.String, "NFKC": norm.NFKC.String, "NFKD": norm.NFKD.String,
	"Lowercase": lowercase, "StripAccents": without(unicode.M), "Strip": strings.TrimSpace,
}

func (n *normalizerEntry) steps(lack func(part, kind string)) (steps []step) {
	switch {
	case n == nil:
	case n.Type == "Sequence":
		for _, inner := range n.Normalizers {
			steps = append(steps, inner.steps(lack)...)
		}
	case n.Type == "BertNormalizer":
		if n.CleanText {
			steps = append(steps, clean)
		}
		if n.Chinese {
			steps = append(steps, spaceIdeographs)
		}
		if n.StripAccents == nil && n.Lowercase || n.StripAccents != nil && *n.StripAccents {
			steps = append(steps, norm.NFD.String, without(unicode.Mn))
		}
		if n.Lowercase {
			steps = append(steps, lowercase)
		}
	case plainSteps[n.Type] != nil:
		steps = append(steps, plainSteps[n.Type])
	default:
		lack("normalizer", n.Type)
	}
	return steps
}

func (t *Tokenizer) normalize(text string) string {
	for _, step := range t.steps {
		text = step(text)
	}
	return text
}

// lowercase allows for the one letter whose small form is two code points.
func lowercase(text string) string { return strings.ToLower(strings.ReplaceAll(text, "İ", "i\u0307")) }

func without(category *unicode.RangeTable) step {
	return func(text string) string {
		return strings.Map(func(r rune) rune {
			if r > unicode.MaxASCII && unicode.Is(category, r) {
				return -1
			}
			return r
		}, text)
	}
}

func clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r >= ' ' && r <= '~':
		case r == '\t' || r == '\n' || r == '\r':
			return ' '
		case r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co):
			return -1
		case unicode.IsSpace(r):
			return ' '
		}
		return r
	}, text)
}

// ideographs are the blocks that Hugging Face's BERT normaliser makes words of, one to a character.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4dbf, Stride: 1}, {Lo: 0x4e00, Hi: 0x9fff, Stride: 1}, {Lo: 0xf900, Hi: 0xfaff, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0x20000, Hi: 0x2a6df, Stride: 1}, {Lo: 0x2a700, Hi: 0x2b81f, Stride: 1},
		{Lo: 0x2b920, Hi: 0x2ceaf, Stride: 1}, {Lo: 0x2f800, Hi: 0x2fa1f, Stride: 1}},
}

func spaceIdeographs(text string) string {
	var spaced strings.Builder
	for _, r := range text {
		if unicode.Is(ideographs, r) {
			spaced.WriteString(" " + string(r) + " ")
		} else {
			spaced.WriteRune(r)
		}
	}
	return spaced.String()
}
