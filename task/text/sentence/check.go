package sentence

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"edged/release/manifest"
)

// Check refuses settings that leave out what the files say. Those files do not go to devices, so model.toml must say it too.
// graphPools says that the graph makes the sentence's vector itself.
func (r *Recipe) Check(e *manifest.Embed, graphPools bool) error {
	switch {
	case r.Lowercase && !e.Given("lowercase"):
		return missing(encoderFile, "lowercase = true")
	case r.Prompt != "" && !e.Given("prompt"):
		return missing(modelFile, fmt.Sprintf("prompt = %q", r.Prompt))
	case r.Dimensions > 0 && !e.Given("dimensions"):
		return missing(modelFile, fmt.Sprint("dimensions = ", r.Dimensions))
	case !r.PoolPrompt && e.Prompt != "" && !e.Given("pool_prompt"):
		return missing(r.PoolingFrom, "pool_prompt = false")
	case !r.Normalize && !e.Given("normalize"):
		return missing(modulesFile, "normalize = false")
	case graphPools:
		return nil
	case r.NeedsGraph != nil:
		return r.NeedsGraph
	case len(r.Dense) > 0 && len(r.Dense) != len(e.Dense):
		return errors.New(modulesFile + " lists Dense modules that embed.dense lacks: 'edgectl new --print' writes that key")
	}
	pooling := e.Pooling
	if pooling == nil {
		pooling = []string{manifest.PoolingMean}
	}
	overruled := e.Pooling != nil && r.PoolingFrom == cardFile // a card's example counts for less than the operator's word
	if r.Pooling == nil || overruled || slices.Equal(pooling, r.Pooling) {
		return nil
	}
	if len(r.Pooling) == 1 {
		return missing(r.PoolingFrom, fmt.Sprintf("pooling = %q", r.Pooling[0]))
	}
	return missing(r.PoolingFrom, `pooling = ["`+strings.Join(r.Pooling, `", "`)+`"]`)
}

// Limit is MaxTokens within what model.toml allows, or zero if no file gives one.
func (r *Recipe) Limit() int {
	if r.MaxTokens == 0 {
		return 0
	}
	return min(max(r.MaxTokens, manifest.MinEmbedTokens), manifest.MaxEmbedTokens)
}

// CheckLimit is for a release that is about to leave its folder: a device could not find the limit that the files give.
func (r *Recipe) CheckLimit(e *manifest.Embed) error {
	if e.MaxTokens > 0 || r.Limit() == 0 || r.Limit() == manifest.UsualEmbedTokens {
		return nil
	}
	return missing(r.MaxTokensFrom, fmt.Sprint("max_tokens = ", r.Limit()))
}

func missing(file, line string) error {
	return fmt.Errorf("%s says that the model needs %s: write that under [embed], or remove the file if it is another model's", file, line)
}
