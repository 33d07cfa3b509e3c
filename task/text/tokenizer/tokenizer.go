// Package tokenizer turns text into a language model's tokens and back, by
// SentencePiece or byte-level BPE.
package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Kinds of token, numbered as in GGUF.
const (
	normal = iota + 1
	unknown
	control
	userDefined
	unused
	singleByte
)

// None stands for a token that the vocabulary lacks.
const None = -1

// Vocabulary is a GGUF file's tokenizer.ggml.* keys.
type Vocabulary struct {
	Model, Pre     string
	Tokens, Merges []string
	Scores         []float32
	Kinds          []int32
	BOS, EOS       int32   // or None
	OtherEnds      []int32 // such as the end of a turn
	AddBOS         *bool   // nil for the habit of the Model
	AddSpace       *bool
}

// Tokenizer is safe for concurrent use. It keeps no maps, which would triple its size.
type Tokenizer struct {
	BOS, EOS int32 // or None
	AddBOS   bool

	text     string // of every token, as the bytes that it stands for
	offsets  []uint32
	kinds    []uint8
	sorted   []int32 // the tokens that stand for text, by that text
	specials []int32 // the tokens that are matched whole, likewise
	bytes    [256]int32
	ends     []int32
	longest  int
	addSpace bool
	plain    func(ids []int32, text string) []int32

	starts, controlStarts [256]bool // by a special token's first byte
}

// New checks a vocabulary. An unknown algorithm gives an error matching errors.ErrUnsupported.
func New(v Vocabulary) (*Tokenizer, error) {
	decode, prepare := decodeSentencePiece, (*Tokenizer).useSentencePiece
	switch v.Model {
	case "llama":
	case "gpt2":
		decode, prepare = decodeByteLevel, (*Tokenizer).useBPE
	default:
		return nil, fmt.Errorf("the tokenizer %.40q is an %w: edged has llama (SentencePiece) and gpt2 (byte-level BPE)", v.Model, errors.ErrUnsupported)
	}
	if len(v.Tokens) == 0 || v.Kinds != nil && len(v.Kinds) != len(v.Tokens) {
		return nil, fmt.Errorf("the tokenizer has %d tokens and %d token types: convert the model again", len(v.Tokens), len(v.Kinds))
	}
	if v.Model == "llama" {
		v.BOS, v.EOS = sentencePieceBounds(v)
	}
	t := &Tokenizer{BOS: v.BOS, EOS: v.EOS, ends: append([]int32{v.EOS}, v.OtherEnds...)}
	for _, id := range append([]int32{v.BOS}, t.ends...) {
		if id < None || int(id) >= len(v.Tokens) {
			return nil, fmt.Errorf("the tokenizer names token %d, but has only %d: convert the model again", id, len(v.Tokens))
		}
	}
	t.index(v, decode)
	t.ends = slices.DeleteFunc(t.ends, func(id int32) bool { return id == None })
	if err := prepare(t, v); err != nil {
		return nil, err
	}
	if v.AddBOS != nil {
		t.AddBOS = *v.AddBOS
	}
	t.AddBOS = t.AddBOS && t.BOS != None
	return t, nil
}

func (t *Tokenizer) index(v Vocabulary, decode func(token string, kind uint8) string) {
	var text strings.Builder
	t.offsets, t.kinds = make([]uint32, len(v.Tokens)+1), make([]uint8, len(v.Tokens))
	for b := range t.bytes {
		t.bytes[b] = None
	}
	for i, token := range v.Tokens {
		id, kind := int32(i), kindOf(v, i)
		if kind == control && isEnd(token) {
			t.ends = append(t.ends, id)
		}
		piece := decode(token, kind)
		text.WriteString(piece)
		t.offsets[i+1], t.kinds[i], t.longest = uint32(text.Len()), kind, max(t.longest, len(piece))
		if piece == "" || kind == unused {
			continue
		}
		if kind != normal && kind != singleByte {
			t.specials, t.starts[piece[0]] = append(t.specials, id), true
		}
		if t.isControl(id) {
			t.controlStarts[piece[0]] = true
		} else {
			t.sorted = append(t.sorted, id)
			if len(piece) == 1 && (t.bytes[piece[0]] == None || kind == singleByte) {
				t.bytes[piece[0]] = id
			}
		}
	}
	t.text = strings.Clone(text.String())
	byText := func(a, b int32) int {
		return cmp.Or(strings.Compare(t.Name(a), t.Name(b)), cmp.Compare(t.kinds[a], t.kinds[b]), cmp.Compare(b, a))
	}
	slices.SortFunc(t.sorted, byText)
	slices.SortFunc(t.specials, byText)
}

// kindOf takes the tokens that mark turns for control tokens, whatever the converter said.
func kindOf(v Vocabulary, i int) uint8 {
	kind, token := int32(normal), v.Tokens[i]
	if v.Kinds != nil && v.Kinds[i] >= normal && v.Kinds[i] <= singleByte {
		kind = v.Kinds[i]
	}
	if v.Model == "llama" && i == sentencePieceEOS && token == "</s>" {
		return control
	}
	if id := int32(i); id == v.BOS || id == v.EOS || token == "<start_of_turn>" || slices.Contains(endsOfTurn, token) ||
		kind == userDefined && strings.HasPrefix(token, "<|") && strings.HasSuffix(token, "|>") {
		return control
	}
	return uint8(kind)
}

// Size is the number of tokens.
func (t *Tokenizer) Size() int { return len(t.kinds) }

// Longest is the most bytes that one token stands for.
func (t *Tokenizer) Longest() int { return t.longest }

// Name is a token's text, even a control token's. It is empty for None.
func (t *Tokenizer) Name(id int32) string {
	if id < 0 || int(id) >= len(t.kinds) {
		return ""
	}
	return t.text[t.offsets[id]:t.offsets[id+1]]
}

// Piece is what a token adds to an answer, which may be part of a character.
func (t *Tokenizer) Piece(id int32) string {
	if id < 0 || int(id) >= len(t.kinds) || t.isControl(id) || t.kinds[id] == unused {
		return ""
	}
	return t.Name(id)
}

func (t *Tokenizer) isControl(id int32) bool { return t.kinds[id] == control || t.kinds[id] == unknown }

// Special finds the token that is matched whole by this name, control token or not, or None.
func (t *Tokenizer) Special(name string) int32 {
	if i, found := t.search(t.specials, name); found {
		return t.specials[i]
	}
	return None
}

// Sorted lists the tokens that have a Piece, in its order. The caller must not change it.
func (t *Tokenizer) Sorted() []int32 { return t.sorted }

// Ends lists the tokens that end an answer. The caller must not change it.
func (t *Tokenizer) Ends() []int32 { return t.ends }

// AddsSpace says whether a text's first token carries a space that the text lacked.
func (t *Tokenizer) AddsSpace() bool { return t.addSpace }

// search finds the first of ids whose text is not less than text.
func (t *Tokenizer) search(ids []int32, text string) (int, bool) {
	return slices.BinarySearchFunc(ids, text, func(id int32, text string) int { return strings.Compare(t.Name(id), text) })
}

// lookUp finds the ordinary token for exactly this text, or None.
func (t *Tokenizer) lookUp(text string) int32 {
	if i, found := t.search(t.sorted, text); found && t.kinds[t.sorted[i]] != singleByte {
		return t.sorted[i]
	}
	return None
}
