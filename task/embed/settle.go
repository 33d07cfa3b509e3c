package embed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/text/sentence"
)

// settleLimit finds the most tokens that the model takes, and returns its output for so many.
// fixed is the graph's own length, if it has one. The tokenizer's last token also proves that the model knows them all.
func (e *embedder) settleLimit(ctx context.Context, fixed int, recipe *sentence.Recipe, run task.Run) (engine.Tensor, error) {
	limits := []int{manifest.UsualEmbedTokens, 256, 128, 64}
	evidence := "the most that the model ran on, of 512, 256, 128 and 64"
	given := cmp.Or(e.settings.MaxTokens, recipe.Limit())
	switch {
	case fixed > 0 && (given == 0 || given > fixed):
		limits = []int{fixed}
		evidence = "the graph takes just so many"
	case given > 0:
		limits = []int{given}
		evidence = recipe.MaxTokensFrom + " says so"
	}
	if fixed > 0 {
		e.lengths = []int{fixed}
	}
	var failure error
	for _, limit := range limits {
		ids := slices.Repeat([]int32{e.tokenizer.HighestID()}, limit)
		outputs, err := run(ctx, task.Call{Inputs: e.tensors(ids, max(limit, fixed))})
		if err != nil {
			failure = fmt.Errorf("%d of the tokenizer's last token fail: check that the tokenizer is the model's own, or lower embed.max_tokens: %w", limit, err)
			continue
		}
		e.longest = limit
		if limit != e.settings.MaxTokens {
			e.Findings = append(e.Findings, task.Finding{Key: "max_tokens", Value: limit, Evidence: evidence})
		}
		return outputs[e.output], nil
	}
	return engine.Tensor{}, failure
}

func (e *embedder) settlePooling(graphPools bool, recipe *sentence.Recipe) error {
	switch {
	case graphPools && e.pooling != nil:
		return errors.New("its first output is pooled already, so embed.pooling cannot apply: remove it")
	case graphPools && e.unpooled > 0:
		return errors.New("its output is pooled already, so embed.pool_prompt = false cannot apply: export a model that gives each token's state")
	case graphPools:
		e.Find("pooling", manifest.Auto, "the graph pools by itself, into its output %q", e.outputName)
	case e.pooling == nil:
		evidence := "the usual one for a graph that gives each token's state"
		if recipe.PoolingFrom != "" {
			evidence = recipe.PoolingFrom + " says so"
		}
		e.pooling = []string{e.Find("pooling", manifest.PoolingMean, "%s", evidence)}
	}
	return nil
}

func (e *embedder) settleWidth(ctx context.Context, run task.Run) error {
	ids, whole := e.tokenizer.Encode(e.settings.Prompt+"a", e.longest)
	if !whole {
		return fmt.Errorf("embed.prompt leaves no room for a text in %d tokens: shorten it, or raise embed.max_tokens", e.longest)
	}
	outputs, err := run(ctx, e.call(ids))
	if err != nil {
		return err
	}
	vector, err := e.vector(ids, outputs)
	if err != nil {
		return err
	}
	if e.settings.Dimensions > len(vector) {
		return fmt.Errorf("embed.dimensions is %d, but the model gives %d: ask for no more", e.settings.Dimensions, len(vector))
	}
	e.width = cmp.Or(e.settings.Dimensions, len(vector))
	return nil
}
