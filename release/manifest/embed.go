package manifest

import (
	"slices"
	"strings"

	"edged/internal/tomlfile"
)

// Values of embed.pooling, which may also be Auto.
const (
	PoolingMean         = "mean"
	PoolingCLS          = "cls"
	PoolingMax          = "max"
	PoolingMeanSqrtLen  = "mean-sqrt-len"
	PoolingWeightedMean = "weighted-mean"
	PoolingLastToken    = "last-token"
)

// Values of embed.dense.activation.
const (
	ActivationNone    = "none"
	ActivationTanh    = "tanh"
	ActivationReLU    = "relu"
	ActivationGELU    = "gelu"
	ActivationSigmoid = "sigmoid"
)

// DefaultTokenizer is where Hugging Face's tools save a tokenizer.
const DefaultTokenizer = "tokenizer.json"

// Limits of the [embed] table.
const (
	MinEmbedTokens = 8
	MaxEmbedTokens = 8192
	// UsualEmbedTokens is the first limit that a model is tried at, where nothing gives one.
	UsualEmbedTokens = 512

	maxDenseLayers = 4
	maxPromptBytes = 4096
	maxDimensions  = 1 << 16
)

// Embed is the [embed] table.
type Embed struct {
	Tokenizer  string
	Lowercase  bool     // before the tokenizer's own normaliser
	Prompt     string   // goes before every text
	PoolPrompt bool     // whether the prompt's tokens count in the pooling
	Pooling    []string // whose results are joined; empty for Auto
	Dense      []Dense
	Dimensions int // zero for all
	Normalize  bool
	MaxTokens  int  // zero for as many as the model takes
	Truncate   bool // cuts a longer text, which is otherwise refused
	// Space names the vectors' space. Releases of a model with the same Space must give the same vectors.
	Space string

	given []string
}

// Dense is a layer that follows the pooling. Weights is a safetensors file, as sentence-transformers saves it.
type Dense struct{ Weights, Activation string }

// Given reports whether model.toml sets a key, even to its default.
func (e *Embed) Given(key string) bool { return slices.Contains(e.given, key) }

func (e *Embed) files() []string {
	files := []string{e.Tokenizer}
	for _, layer := range e.Dense {
		files = append(files, layer.Weights)
	}
	return files
}

func readEmbed(t *tomlfile.Table, model string) *Embed {
	e := &Embed{
		Tokenizer:  DefaultTokenizer,
		Lowercase:  t.Bool("lowercase", false),
		Prompt:     readPrompt(t),
		PoolPrompt: t.Bool("pool_prompt", true),
		Pooling:    readPooling(t),
		Dense:      readDense(t),
		Dimensions: t.Int("dimensions", 0, 0, maxDimensions),
		Normalize:  t.Bool("normalize", true),
		MaxTokens:  t.Int("max_tokens", 0, MinEmbedTokens, MaxEmbedTokens),
		Truncate:   t.Bool("truncate", false),
		Space:      model,
	}
	if t.Value("tokenizer") != nil {
		e.Tokenizer = readPath(t, "tokenizer")
	}
	if t.Value("space") != nil {
		e.Space = readName(t, "space", "", "notes-2")
	}
	for _, key := range []string{"lowercase", "prompt", "pool_prompt", "dimensions", "normalize"} {
		if t.Has(key) {
			e.given = append(e.given, key)
		}
	}
	return e
}

// readPrompt keeps the spaces around it, which divide it from the text.
func readPrompt(t *tomlfile.Table) string {
	prompt, isText := t.Value("prompt").(string)
	if t.Has("prompt") && !isText || len(prompt) > maxPromptBytes {
		t.Refuse("prompt", `must be a text in quotes of up to %d bytes, such as "query: "`, maxPromptBytes)
	}
	return prompt
}

func readPooling(t *tomlfile.Table) []string {
	known := []string{PoolingMean, PoolingCLS, PoolingMax, PoolingMeanSqrtLen, PoolingWeightedMean, PoolingLastToken}
	list, isList := t.Value("pooling").([]any)
	if !isList {
		mode := t.Choice("pooling", append([]string{Auto}, known...)...)
		if mode == Auto {
			return nil
		}
		return []string{mode}
	}
	var modes []string
	for _, item := range list {
		text, _ := item.(string)
		mode := strings.ToLower(strings.TrimSpace(text))
		if slices.Contains(known, mode) && !slices.Contains(modes, mode) {
			modes = append(modes, mode)
		}
	}
	if len(list) == 0 || len(modes) != len(list) {
		t.Refuse("pooling", "must list one or more of %s, each once", strings.Join(known, ", "))
	}
	return modes
}

func readDense(t *tomlfile.Table) []Dense {
	var layers []Dense
	for _, layer := range t.Tables("dense") {
		layers = append(layers, Dense{
			Weights:    readPath(layer, "weights"),
			Activation: layer.Choice("activation", ActivationNone, ActivationTanh, ActivationReLU, ActivationGELU, ActivationSigmoid),
		})
	}
	if len(layers) > maxDenseLayers {
		t.Refuse("dense", "has %d layers: give at most %d", len(layers), maxDenseLayers)
	}
	return layers
}
