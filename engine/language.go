package engine

import (
	"errors"
	"fmt"

	"edged/engine/internal/decoder"
	"edged/engine/internal/graph"
	"edged/engine/internal/placement"
)

// LanguageOptions choose how a language model runs. The zero value leaves every choice to the engine.
type LanguageOptions struct {
	Options
	// Context is how many tokens a slot holds: by default what the model was trained for, up to 4,096.
	Context int
	// Slots is how many sequences the model holds at once: by default one.
	Slots int
	// Cache is the type of the keys and values: "fp16", the default, or "int8".
	Cache string
}

func (o LanguageOptions) forPlacement() placement.DecoderOptions {
	return placement.DecoderOptions{Options: placement.Options(o.Options), Context: o.Context, Slots: o.Slots, Cache: o.Cache}
}

// Feed is rows to add to the end of one Slot: either Tokens, or Embeddings of Width numbers each.
// Positions, if given, take the place of each row's index in the slot. Logits is how many of the last
// rows' logits to return, and generating is fastest with none. At a Temperature of zero the
// likeliest token is picked; above it, one is drawn as Seed and the position decide.
type Feed = decoder.Feed

// Prediction is the Token that follows a Feed, and the Logits that it asked for: Vocabulary numbers
// for each row. The caller may change them, and use them until the next Step.
type Prediction = decoder.Prediction

// LanguageModel is a loaded GGUF model and the sequences that it has been fed. It is for one goroutine at a time.
type LanguageModel struct {
	model *placement.Decoder
}

// OpenLanguage maps the GGUF model at path. The file must not change until Close.
func OpenLanguage(path string, options LanguageOptions) (*LanguageModel, error) {
	model, err := placement.OpenDecoder(path, options.forPlacement())
	if err != nil {
		return nil, err
	}
	return &LanguageModel{model: model}, nil
}

// Step adds each feed's tokens to its slot, and predicts what comes next in each. No two feeds may share
// a slot. Feeds of one token are batched. After an error no slot has grown; one that the feeds caused matches ErrInput.
func (m *LanguageModel) Step(feeds []Feed) ([]Prediction, error) {
	predictions, err := m.model.Step(feeds)
	if _, isCallers := errors.AsType[graph.BadContent](err); isCallers {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	return predictions, err
}

// Length returns how many tokens a slot holds.
func (m *LanguageModel) Length(slot int) int { return m.model.Length(slot) }

// Truncate keeps at most the first length tokens of a slot.
func (m *LanguageModel) Truncate(slot, length int) { m.model.Truncate(slot, length) }

// Context returns how many tokens a slot can hold.
func (m *LanguageModel) Context() int { return m.model.Context() }

// Slots returns how many sequences the model can hold.
func (m *LanguageModel) Slots() int { return m.model.Slots() }

// Vocabulary returns how many tokens the model knows.
func (m *LanguageModel) Vocabulary() int { return m.model.Vocabulary() }

// Width returns how many numbers an embedding has.
func (m *LanguageModel) Width() int { return m.model.Width() }

// Backend returns "vulkan" or "cpu".
func (m *LanguageModel) Backend() string { return m.model.Backend() }

// Device names the GPU or processor behind Backend.
func (m *LanguageModel) Device() string { return m.model.Device() }

// Precision returns "fp32" or "fp16".
func (m *LanguageModel) Precision() string { return m.model.Precision() }

// Choice is as Model.Choice.
func (m *LanguageModel) Choice() string { return m.model.Choice() }

// Timed is as Model.Timed.
func (m *LanguageModel) Timed() bool { return m.model.Timed() }

// Overflow is as Model.Overflow.
func (m *LanguageModel) Overflow() string { return m.model.Overflow() }

// Memory returns the bytes that the weights, the KV cache and the compiled plans take, apart from what a driver keeps for itself.
func (m *LanguageModel) Memory() (host, gpu int64) { return m.model.Memory() }

// Close frees the model's memory.
func (m *LanguageModel) Close() { m.model.Close() }
