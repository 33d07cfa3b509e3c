package grammar

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// largeVocabulary has 150,000 made-up tokens in about a real one's proportions: words, CJK, numbers of three digits and punctuation.
func largeVocabulary() pieces {
	random := rand.New(rand.NewPCG(1, 1))
	texts := newPieces("").texts
	known := map[string]bool{}
	add := func(text string) {
		if !known[text] {
			known[text] = true
			texts = append(texts, text)
		}
	}
	word := func(letters []rune, length int) string {
		var text strings.Builder
		for range length {
			text.WriteRune(letters[random.IntN(len(letters))])
		}
		return text.String()
	}
	for n := range 1000 {
		add(strconv.Itoa(n))
	}
	for len(texts) < 7000 {
		add(word([]rune(`"",:;(){}[]\/.-_ '`+"\n"), 1+random.IntN(4)))
	}
	for len(texts) < 35000 {
		add(string([]rune{rune(0x4E00 + random.IntN(9000)), rune(0x4E00 + random.IntN(9000))}[:1+random.IntN(2)]))
	}
	for len(texts) < 150000 {
		add([]string{"", " "}[random.IntN(2)] + word([]rune("eeettaaoinshrdlcumwfgypbAST"), 2+random.IntN(8)))
	}
	slices.Sort(texts)
	vocabulary := pieces{texts: texts}
	for id := range texts {
		vocabulary.ids = append(vocabulary.ids, int32(id))
	}
	return vocabulary
}

// processorTime includes the garbage collector's, and is not lengthened by other programs.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkAllowed compiles a schema, and finds the tokens that may come next at every third byte of an answer.
// That is the worst case, in which the model's own choice is never allowed.
func BenchmarkAllowed(b *testing.B) {
	vocabulary := largeVocabulary()
	const person = `{"name": "Ada Lovelace of London", "age": 36, "tags": ["mathematics", "poetry"]}`
	const properties = `"type":"object","required":["name"],"properties":{"name":{"type":"string"},"age":{"type":"integer"},"tags":{"type":"array","items":{"type":"string"}}}`
	for _, test := range []struct{ name, schema, text string }{
		{"any object", `{"type":"object"}`, person},
		{"closed object", `{` + properties + `,"additionalProperties":false}`, person},
		{"open object", `{` + properties + `}`, person},
		{"short string", `{"type":"string","maxLength":60}`, `"The quick brown fox jumps over the lazy dog"`},
		{"pattern", `{"type":"string","pattern":"^[a-z ]+[0-9]{2}$"}`, `"the quick brown fox jumps over the dog 42"`},
		{"numbers", `{"type":"array","items":{"type":"number","minimum":0,"maximum":1000}}`, `[0.25, 17.5, 999.125, 3, 42.42, 0.001]`},
		{"integers", `{"type":"array","items":{"type":"integer","minimum":1,"maximum":500000}}`, `[25, 175, 99125, 3, 4242, 1001]`},
	} {
		b.Run(test.name, func(b *testing.B) {
			tokens := 0
			before := processorTime(b)
			for b.Loop() {
				g, at, err := compile(test.schema)
				for piece := range slices.Chunk([]byte(test.text), 3) {
					if err != nil || at == nil {
						b.Fatal(err)
					}
					g.Allowed(at, vocabulary, func(int32) {})
					at = g.After(at, string(piece))
					err = g.Settle()
					tokens++
				}
			}
			b.ReportMetric((processorTime(b)-before).Seconds()*1000/float64(tokens), "cpu-ms/token")
		})
	}
}
