package wordpiece

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edged/internal/plaintext"
)

const (
	maxFileBytes = 32 << 20
	maxSteps     = 16  // of a normaliser
	maxWordRunes = 256 // bounds max_input_chars_per_word, since a word costs its square
	maxAdded     = 10_000
	maxFraming   = 4 // special tokens around a text
)

type file struct {
	AddedTokens []addedToken `json:"added_tokens"`
	Normalizer  *normalizerEntry
	Splitter    struct{ Type string } `json:"pre_tokenizer"`
	Processor   processorEntry        `json:"post_processor"`
	Padding     struct {
		ID *int32 `json:"pad_id"`
	}
	Model struct {
		Type     string
		Unknown  string `json:"unk_token"`
		Prefix   string `json:"continuing_subword_prefix"`
		MaxRunes int    `json:"max_input_chars_per_word"`
		Vocab    json.RawMessage
	}
}

type addedToken struct {
	ID         int32
	Content    string
	SingleWord bool `json:"single_word"`
	Normalized bool
}

type processorEntry struct {
	Type     string
	CLS, SEP [2]json.RawMessage // a token and its ID
	Single   []struct{ SpecialToken, Sequence *struct{ ID string } }
	Special  map[string]struct{ IDs []int32 } `json:"special_tokens"`
}

// ReadFile reads a tokenizer.json. One that is valid but not WordPiece gives an error matching errors.ErrUnsupported.
func ReadFile(path string) (*Tokenizer, error) {
	data, err := plaintext.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	t, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func parse(data []byte) (*Tokenizer, error) {
	var f file
	if err := json.Unmarshal(plaintext.UTF8(data), &f); err != nil {
		return nil, malformed(err)
	}
	t := &Tokenizer{prefix: f.Model.Prefix, maxRunes: min(cmp.Or(f.Model.MaxRunes, 100), maxWordRunes)}
	var lacking []string
	lack := func(part, kind string) { lacking = append(lacking, fmt.Sprintf("the %s %.40q", part, kind)) }
	if f.Model.Vocab == nil {
		return nil, malformed(errors.New("it has no model.vocab"))
	}
	// Early files leave the type out.
	if f.Model.Type != "WordPiece" && (f.Model.Type != "" || f.Model.MaxRunes == 0) {
		lack("model", cmp.Or(f.Model.Type, "BPE or Unigram"))
	}
	t.steps = f.Normalizer.steps(lack)
	if t.classify = splitters[f.Splitter.Type]; t.classify == nil {
		lack("pre_tokenizer", f.Splitter.Type)
	}
	err := t.readFraming(f.Processor, lack)
	if lacking != nil {
		return nil, fmt.Errorf("using %s is an %w: embed takes the WordPiece tokenizers of the BERT family, such as MiniLM's, MPNet's, BGE's and E5's",
			strings.Join(lacking, ", "), errors.ErrUnsupported)
	}
	if err = cmp.Or(err, t.readTokens(&f)); err != nil {
		return nil, malformed(err)
	}
	return t, nil
}

func malformed(err error) error {
	return fmt.Errorf("not a Hugging Face tokenizer.json (%w): copy the one that came with the model, or write it with save_pretrained", err)
}

func (t *Tokenizer) readFraming(p processorEntry, lack func(part, kind string)) error {
	switch p.Type {
	case "":
	case "BertProcessing", "RobertaProcessing":
		t.before, t.after = make([]int32, 1), make([]int32, 1)
		return cmp.Or(json.Unmarshal(p.CLS[1], &t.before[0]), json.Unmarshal(p.SEP[1], &t.after[0]))
	case "TemplateProcessing":
		side := &t.before
		for _, piece := range p.Single {
			if piece.SpecialToken == nil {
				side = &t.after
			} else if *side = append(*side, p.Special[piece.SpecialToken.ID].IDs...); len(t.before)+len(t.after) > maxFraming {
				return fmt.Errorf("its template adds more than %d tokens", maxFraming)
			}
		}
	default:
		lack("post_processor", p.Type)
	}
	return nil
}

func (t *Tokenizer) readTokens(f *file) error {
	if err := json.Unmarshal(f.Model.Vocab, &t.vocab); err != nil {
		return err
	}
	var known bool
	if t.unknown, known = t.vocab[f.Model.Unknown]; !known {
		return fmt.Errorf("its unk_token %.40q is not in its vocab", f.Model.Unknown)
	}
	if len(t.steps) > maxSteps || len(f.AddedTokens) > maxAdded {
		return fmt.Errorf("it has more than %d normalizers or %d added tokens", maxSteps, maxAdded)
	}
	t.padding = *cmp.Or(f.Padding.ID, new(cmp.Or(t.vocab["[PAD]"], t.vocab["<pad>"])))
	ids := slices.Concat(t.before, t.after, []int32{t.padding})
	for _, id := range t.vocab {
		ids = append(ids, id)
	}
	for _, token := range f.AddedTokens {
		if ids = append(ids, token.ID); token.Normalized {
			token.Content = t.normalize(token.Content)
			t.normalized.add(token)
		} else {
			t.verbatim.add(token)
		}
	}
	if slices.Min(ids) < 0 {
		return errors.New("it has a negative token ID")
	}
	t.highest = slices.Max(ids)
	return nil
}
