package engine

import (
	"cmp"
	"errors"
	"fmt"

	"edged/engine/internal/decoder"
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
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

// Feed is tokens to add to the end of one slot.
type Feed struct {
	Slot   int
	Tokens []int32
	// Logits is how many of the last tokens' logits to return. Generating is fastest with none.
	Logits int
	// At a Temperature of zero the likeliest token is picked. Above it, one is
	// drawn from softmax(logits/Temperature), as Seed and the position decide.
	Temperature float32
	Seed        uint64
}

// Prediction is what follows a Feed.
type Prediction struct {
	Token int32
	// Logits has Vocabulary numbers for each token asked for. The caller may change them, and use them until the next Step.
	Logits []float32
}

// LanguageModel is a loaded GGUF model and the sequences that it has been fed. It is for one goroutine at a time.
type LanguageModel struct {
	model *decoder.Model
	place placement
	// overflowed is the bytes of the layers that run on the CPU for want of room.
	overflowed int

	// Kept, so that a step need not allocate.
	feeds       []decoder.Feed
	predictions []Prediction
}

// OpenLanguage maps the GGUF model at path. The file must not change until Close.
func OpenLanguage(path string, options LanguageOptions) (*LanguageModel, error) {
	options, err := options.checked()
	if err != nil {
		return nil, err
	}
	place, err := choosePlacement(options.Options)
	if err != nil {
		return nil, err
	}
	automatic := options.Backend == "auto"
	if automatic && place != onCPU && !suitsLanguage(place.ration.Target) {
		place = onCPU
	}
	m, err := openLanguage(path, options, place)
	if err != nil && automatic && place != onCPU {
		m, err = openLanguage(path, options, onCPU)
	}
	return m, err
}

func openLanguage(path string, options LanguageOptions, place placement) (*LanguageModel, error) {
	m := &LanguageModel{place: place}
	file, err := gguf.Open(path)
	if err == nil && place != onCPU {
		if err = m.allot(path, file, options); err != nil {
			file.Close()
		}
	}
	if err == nil {
		m.model, err = decoder.Load(file, options.config(m.place.accelerator(), m.place.wide()))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// checked fills in the defaults.
func (o LanguageOptions) checked() (LanguageOptions, error) {
	if o.Options, o.Cache = o.withDefaults(), cmp.Or(o.Cache, "fp16"); o.Cache != "fp16" && o.Cache != "int8" {
		return o, fmt.Errorf("there is no cache type %q: use fp16 or int8", o.Cache)
	}
	return o, nil
}

func (o LanguageOptions) config(accelerator plan.Accelerator, wide bool) decoder.Config {
	return decoder.Config{Context: o.Context, Slots: o.Slots, Int8Cache: o.Cache == "int8", Accelerator: accelerator, Wide: wide}
}

func (p placement) wide() bool { return p != onCPU && p.ration.Matrix != nil }

// suitsLanguage says whether "auto" takes a GPU. Timing both back ends would mean loading the weights twice.
// What loses to the CPU is a software driver, or a GPU as small as a Pi's.
func suitsLanguage(target dispatch.Target) bool {
	return target.FixedSizes && target.SharedBytes >= 32<<10
}

func checkLanguage(path string) error {
	if err := decoder.Check(path); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Step adds each feed's tokens to its slot, and predicts what comes next in each. No two feeds may share
// a slot. Feeds of one token are batched. After an error no slot has grown; one that the feeds caused matches ErrInput.
func (m *LanguageModel) Step(feeds []Feed) ([]Prediction, error) {
	m.feeds, m.predictions = m.feeds[:0], m.predictions[:0]
	for _, f := range feeds {
		m.feeds = append(m.feeds, decoder.Feed(f))
	}
	predictions, err := m.model.Step(m.feeds)
	if _, isCallers := errors.AsType[graph.BadContent](err); isCallers {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	} else if err != nil {
		return nil, err
	}
	for _, p := range predictions {
		m.predictions = append(m.predictions, Prediction(p))
	}
	return m.predictions, nil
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

// Backend returns "vulkan" or "cpu".
func (m *LanguageModel) Backend() string { return m.place.backend() }

// Device names the GPU or processor behind Backend.
func (m *LanguageModel) Device() string { return m.place.deviceName() }

// Precision returns "fp32" or "fp16".
func (m *LanguageModel) Precision() string { return m.place.precision() }

// Memory returns the bytes that the weights, the KV cache and the compiled plans take, apart from what a driver keeps for itself.
func (m *LanguageModel) Memory() (host, gpu int64) {
	onHost, onGPU := m.model.Memory()
	return int64(onHost + m.overflowed + m.place.ration.Spooled()), int64(onGPU)
}

// Close frees the model's memory.
func (m *LanguageModel) Close() {
	m.model.Close()
	m.overflowed = 0
}
