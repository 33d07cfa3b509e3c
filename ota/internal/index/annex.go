package index

import (
	"encoding/json"
	"errors"
	"fmt"

	"edged/internal/format"
	"edged/ota/internal/blob"
)

const (
	annexVersion = 1
	// MaxAnnexBytes bounds an encoded annex.
	MaxAnnexBytes = 4 << 20
)

// Annex is what a push works out about a release. The operator signs it beside the
// index and not in it, so that the same files keep their digest whoever pushes them.
type Annex struct {
	Variants []Variant `json:"variants"`
	// Task is what the files decided, where model.toml omits it.
	Task string `json:"task,omitempty"`
	// Space is the fingerprint of an embedding model's vectors.
	Space json.RawMessage `json:"space,omitempty"`
	// Examples are the real inputs that the operator chose for the self-test, with each variant's answers.
	Examples json.RawMessage `json:"examples,omitempty"`
	// Pages holds, by path, the hash of each blob.PageBytes of a longer chunk list.
	Pages map[string][]blob.Hash `json:"pages,omitempty"`
}

// Variant is one rung of a release's ladder.
type Variant struct {
	Name  string   `json:"name"`
	Files []string `json:"files"` // each of its models, then that model's weights
	// SelfTest is that of the first file, and OtherSelfTests are those of any further models, by their files.
	SelfTest       json.RawMessage            `json:"self_test,omitempty"`
	OtherSelfTests map[string]json.RawMessage `json:"other_self_tests,omitempty"`
	// MemoryBytes is what it needs to run. Without it, the size of its files stands in.
	MemoryBytes int64 `json:"memory_bytes,omitempty"`
}

// SetSelfTest keeps the self-test of one of the variant's models. A nil one is left out.
func (v *Variant) SetSelfTest(model string, test []byte) {
	switch {
	case model == v.Files[0]:
		v.SelfTest = test
	case test == nil:
	case v.OtherSelfTests == nil:
		v.OtherSelfTests = map[string]json.RawMessage{model: test}
	default:
		v.OtherSelfTests[model] = test
	}
}

// SelfTestOf returns nil unless the model is the variant's, and has one.
func (v *Variant) SelfTestOf(model string) []byte {
	if model == v.Files[0] {
		return v.SelfTest
	}
	return v.OtherSelfTests[model]
}

// Custom is the field of that name in a release's TUF target.
type Custom struct {
	Annex blob.Hash `json:"annex"`
}

// Encode returns the content of the annex's blob.
func (a Annex) Encode() ([]byte, error) {
	data, err := format.Marshal(annexVersion, a)
	if len(data) > MaxAnnexBytes {
		return nil, fmt.Errorf("the release's self-tests are over the limit of %d MiB: use fewer variants", MaxAnnexBytes>>20)
	}
	return data, err
}

// ParseAnnex is the inverse of Encode.
func ParseAnnex(data []byte) (Annex, error) {
	var a Annex
	if err := format.Unmarshal(data, annexVersion, &a); err != nil {
		return Annex{}, fmt.Errorf("the release's annex: %w", err)
	}
	for _, v := range a.Variants {
		if len(v.Files) == 0 {
			return Annex{}, errors.New("the release's annex has a variant without files")
		}
	}
	return a, nil
}
