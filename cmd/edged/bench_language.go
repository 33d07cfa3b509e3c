package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/internal/cli"
	"edged/internal/plaintext"
	"edged/internal/stats"
	"edged/release/manifest"
	"edged/task/chat"
)

const languageBenchRuns = 3

// languageBench is `edged bench` on a GGUF file. It measures what llama-bench does.
type languageBench struct {
	prompt, answer, depth int
	cache                 cacheFlags
}

func (b *languageBench) register(cmd *cobra.Command) {
	cmd.Flags().IntVar(&b.prompt, "prompt-tokens", 512, "for a language model, the `N` tokens to read at once")
	cmd.Flags().IntVar(&b.answer, "max-tokens", 128, "for a language model, the `N` tokens to write one by one")
	cmd.Flags().IntVar(&b.depth, "depth", 0, "for a language model, the `N` tokens that it holds beforehand")
	b.cache.register(cmd)
}

// languageResult's times are those of writing one token.
type languageResult struct {
	benchResult
	PromptTokens int     `json:"prompt_tokens"`
	AnswerTokens int     `json:"answer_tokens"`
	Depth        int     `json:"depth"`
	Prefill      float64 `json:"prefill_tokens_per_second"`
	Decode       float64 `json:"decode_tokens_per_second"`
}

func (b *languageBench) run(cmd *cobra.Command, path string, flags *modelFlags, runs int, asJSON bool) error {
	if b.prompt < 1 || b.answer < 1 || b.depth < 0 || max(b.prompt, b.answer, b.depth) > manifest.MaxContext || flags.inputs != nil {
		return cli.Usagef("a language model takes no --input; choose --prompt-tokens and --max-tokens from 1, and --depth from 0, to %d", manifest.MaxContext)
	}
	file, err := b.cache.find(path)
	if err = cmp.Or(flags.check(), err); err != nil {
		return err
	}
	file.Slots, file.Context = 1, cmp.Or(b.cache.context, b.depth+max(b.prompt, b.answer))
	start := time.Now()
	model, err := chat.Open(file.Path(), flags.options, file.Chat)
	if err != nil {
		return err
	}
	defer model.Close()
	room := model.Context() - b.depth
	if room < 1 {
		return cli.Usagef("--depth %d: the model holds only %d tokens", b.depth, model.Context())
	}
	r := languageResult{benchResult{Model: path, Backend: model.Backend(), Device: model.Device(), Precision: model.Precision(), Choice: model.Choice(), Overflow: model.Overflow(),
		LoadMs: milliseconds(time.Since(start)), Runs: cmp.Or(runs, languageBenchRuns)}, min(b.prompt, room), min(b.answer, room), b.depth, 0, 0}
	if err := r.measure(cmd.Context(), model.LanguageModel); err != nil {
		return err
	}
	if _, r.GPUBytes = model.Memory(); asJSON {
		return plaintext.NewJSONEncoder(cmd.OutOrStdout()).Encode(r)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Ran on %s in %s: %s\nreads %d tokens at %.1f a second, and writes %d at %.1f a second, at a depth of %d; loaded in %.0f ms\n",
		r.Backend, r.Precision, cli.Cell(r.Device), r.PromptTokens, r.Prefill, r.AnswerTokens, r.Decode, r.Depth, r.LoadMs)
	if err == nil && r.Choice != "" {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "auto chose %s: %s\n", r.Backend, cli.Cell(r.Choice))
	}
	if err == nil && r.Overflow != "" {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), cli.Cell(r.Overflow))
	}
	return err
}

// measure takes the median of the runs, after one to warm up.
func (r *languageResult) measure(ctx context.Context, model *engine.LanguageModel) (err error) {
	random, next := rand.New(rand.NewPCG(1, 1)), int32(0)
	feed := func(count int) (seconds float64) {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil || count == 0 {
			return 0
		}
		tokens := []int32{next}
		for len(tokens) < count {
			tokens = append(tokens, random.Int32N(int32(model.Vocabulary())))
		}
		start := time.Now()
		var predictions []engine.Prediction
		if predictions, err = model.Step([]engine.Feed{{Tokens: tokens}}); err == nil {
			next = predictions[0].Token
		}
		return time.Since(start).Seconds()
	}
	feed(r.Depth)
	var prefill, decode, each []float64
	for run := -1; run < r.Runs && err == nil; run++ {
		reading, writing := feed(r.PromptTokens), 0.0
		model.Truncate(0, r.Depth)
		for range r.AnswerTokens {
			took := feed(1)
			writing, each = writing+took, append(each, 1000*took)
		}
		model.Truncate(0, r.Depth)
		prefill, decode = append(prefill, float64(r.PromptTokens)/reading), append(decode, float64(r.AnswerTokens)/writing)
	}
	if err != nil {
		return err
	}
	each = each[r.AnswerTokens:]
	r.Prefill, r.Decode = stats.Quantile(prefill[1:], 0.5), stats.Quantile(decode[1:], 0.5)
	r.MinMs, r.MedianMs, r.P90Ms, r.P99Ms = slices.Min(each), stats.Quantile(each, 0.5), stats.Quantile(each, 0.9), stats.Quantile(each, 0.99)
	return nil
}
