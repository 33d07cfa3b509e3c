package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/internal/cli"
	"edged/internal/plaintext"
	"edged/task/chat"
)

// maxPromptBytes is more than any context holds.
const maxPromptBytes = 4 << 20

// promptRun is `edged run` with a text for a language model to continue.
type promptRun struct {
	prompt string
	answer answerFlags
	cache  cacheFlags
}

func (r *promptRun) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.prompt, "prompt", "", "a `TEXT` for a language model to continue, or - for standard input")
	r.answer.register(cmd)
	r.cache.register(cmd)
}

func (r *promptRun) wanted(cmd *cobra.Command, model string) bool {
	return engine.IsLanguageModel(model) || slices.ContainsFunc([]string{"prompt", "max-tokens", "temperature", "seed", "context", "cache"}, cmd.Flags().Changed)
}

func (r *promptRun) run(cmd *cobra.Command, args []string, flags *modelFlags) error {
	if !cmd.Flags().Changed("prompt") || len(args) > 1 || slices.ContainsFunc([]string{"input", "out", "text", "draw", "json", "variant"}, cmd.Flags().Changed) {
		return cli.Usagef("a language model takes --prompt TEXT, and no tensors, images or --json; for a conversation, use 'edged chat'")
	}
	if err := cmp.Or(flags.check(), r.answer.check(cmd)); err != nil {
		return err
	}
	file, err := r.cache.find(args[0])
	if err != nil {
		return err
	}
	request := r.answer.request()
	if request.Prompt = r.prompt; r.prompt == "-" {
		text, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxPromptBytes))
		if err != nil {
			return err
		}
		request.Prompt = string(plaintext.UTF8(text))
	}
	model, err := openLocalChat(file, flags.options)
	if err != nil {
		return err
	}
	defer model.Close()
	if isTerminal(cmd.OutOrStdout()) {
		defer fmt.Fprintln(cmd.OutOrStdout())
	}
	write := printer(cmd.OutOrStdout())
	return model.say(cmd.Context(), request, func(d chat.Delta) error { return write(d.Text) })
}
