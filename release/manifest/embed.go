package manifest

import "edged/internal/tomlfile"

// Values of embed.pooling, which may also be Auto.
const (
	PoolingMean = "mean"
	PoolingCLS  = "cls"
	PoolingMax  = "max"
)

// DefaultTokenizer is where Hugging Face's tools save a tokenizer.
const DefaultTokenizer = "tokenizer.json"

// Embed is the [embed] table.
type Embed struct {
	Tokenizer string
	Pooling   string
	Normalize bool
	MaxTokens int
}

func readEmbed(t *tomlfile.Table) *Embed {
	e := &Embed{Tokenizer: DefaultTokenizer}
	if t.Value("tokenizer") != nil {
		e.Tokenizer = readPath(t, "tokenizer")
	}
	e.Pooling = t.Choice("pooling", Auto, PoolingMean, PoolingCLS, PoolingMax)
	e.Normalize = t.Bool("normalize", true)
	e.MaxTokens = t.Int("max_tokens", 256, 8, 8192)
	return e
}
