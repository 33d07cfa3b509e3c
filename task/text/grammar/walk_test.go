package grammar

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// pieces is a vocabulary.
type pieces struct {
	texts []string
	ids   []int32
}

func (p pieces) Piece(id int32) string { return p.texts[id] }

func (p pieces) Sorted() []int32 { return p.ids }

var quotedWord = regexp.MustCompile(`"\pL*"`)

// newPieces has every byte, and some tokens that cross from one part of a value to the next.
// It also has the words of a schema, without which a walk would never hit on a required key.
func newPieces(source string) pieces {
	texts := []string{`":`, `": "`, `":1`, `":[`, `",`, `","a"`, `"}`, `"]`, `{"`, `["`, `},`, `]}`, `"a":`, `a":t`, `10`, `100`, `1,1`, `.5`, `é`, `猫`, `\n`, `null`, `true`}
	for b := range 256 {
		texts = append(texts, string([]byte{byte(b)}))
	}
	for _, word := range quotedWord.FindAllString(source, 100) {
		texts = append(texts, word+":")
	}
	slices.Sort(texts)
	texts = slices.Compact(texts)
	vocabulary := pieces{texts: texts}
	for id := range texts {
		vocabulary.ids = append(vocabulary.ids, int32(id))
	}
	return vocabulary
}

// wander writes as a model would that knows nothing, and that grows ever keener to close what it has opened.
// It gives "" if it has not finished after so many tokens, or the schema is too complex to follow.
func wander(t testing.TB, source string, g *Grammar, at *Term, random *rand.Rand, tokens int) string {
	t.Helper()
	vocabulary := newPieces(source)
	required := strings.Join(requiredLists.FindAllString(source, -1), "")
	text := ""
	for step := range tokens {
		var allowed, closing, helping []string
		g.Allowed(at, vocabulary, func(id int32) {
			piece := vocabulary.Piece(id)
			allowed = append(allowed, piece)
			switch {
			case piece == `"`, piece == "]", piece == "}", piece == "@":
				closing = append(closing, piece)
			case len(piece) > 2 && strings.HasSuffix(piece, `":`) && strings.Contains(required, piece[:len(piece)-1]):
				helping = append(helping, piece)
			case piece == "true", piece == ",", piece == ":", piece == "a", piece == "b", piece == "y":
				helping = append(helping, piece)
			}
		})
		if g.Settle() != nil {
			return ""
		}
		if at.Complete() && (allowed == nil || random.IntN(3) == 0) {
			return text
		}
		if allowed == nil {
			t.Fatalf("%s: a dead end after %q", source, text)
		}
		if helping != nil && random.IntN(3) == 0 {
			allowed = helping
		} else if closing != nil && random.IntN(100) < min(20+step, 90) {
			allowed = closing
		}
		piece := allowed[random.IntN(len(allowed))]
		text += piece
		at = g.After(at, piece)
	}
	return ""
}

var requiredLists = regexp.MustCompile(`"(required|depend\w+)":[^\]]*`)

// longWalk is more tokens than any walk should need.
const longWalk = 20000

type ecmaPattern struct{ *regexp2.Regexp }

func (p ecmaPattern) MatchString(s string) bool {
	matched, _ := p.Regexp.MatchString(s) // its only error is a timeout, and none is set
	return matched
}

func compileECMA(source string) (jsonschema.Regexp, error) {
	compiled, err := regexp2.Compile(source, regexp2.ECMAScript)
	return ecmaPattern{compiled}, err
}

// validator is another project's judge of a text. It compares numbers exactly.
func validator(t testing.TB, source string) func(text string) error {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(source))
	if err != nil {
		t.Fatal(source, err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.UseRegexpEngine(compileECMA)
	// Its uri is what net/url reads, which is not RFC 3986. The test suite covers that format.
	compiler.RegisterFormat(&jsonschema.Format{Name: "uri", Validate: func(any) error { return nil }})
	if err := compiler.AddResource("urn:test", document); err != nil {
		t.Fatal(source, err)
	}
	schema, err := compiler.Compile("urn:test")
	if err != nil {
		t.Fatal(source, err)
	}
	return func(text string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			return err
		}
		return schema.Validate(value)
	}
}

func TestEveryWalkEndsInAValidValue(t *testing.T) {
	for source := range schemas {
		g, start, _ := compile(source)
		validate := validator(t, source)
		random := rand.New(rand.NewPCG(1, 1))
		for range 12 {
			text := wander(t, source, g, start, random, longWalk)
			if err := validate(text); err != nil || !utf8.ValidString(text) {
				t.Fatalf("%s: %q: %v", source, text, err)
			}
		}
	}
}

func TestAllowedAgreesWithAfter(t *testing.T) {
	for source, texts := range schemas {
		vocabulary := newPieces(source)
		g, at, _ := compile(source)
		for i := range len(texts[0]) {
			allowed := map[int32]bool{}
			g.Allowed(at, vocabulary, func(id int32) { allowed[id] = true })
			for id, piece := range vocabulary.texts {
				if allowed[int32(id)] != (g.After(at, piece) != nil) {
					t.Fatalf("%s: they differ on %q after %q", source, piece, texts[0][:i])
				}
			}
			at = g.After(at, texts[0][i:i+1])
			if err := g.Settle(); err != nil {
				t.Fatal(source, err)
			}
		}
	}
}

func FuzzSchema(f *testing.F) {
	for source := range schemas {
		f.Add(source, uint64(1))
	}
	f.Fuzz(func(t *testing.T, source string, seed uint64) {
		g, start, err := compile(source)
		if err != nil {
			return
		}
		text := wander(t, source, g, start, rand.New(rand.NewPCG(seed, 1)), 300)
		if text != "" && (!json.Valid([]byte(text)) || !utf8.ValidString(text)) {
			t.Errorf("%q is not JSON", text)
		}
	})
}
