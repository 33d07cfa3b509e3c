package main

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"edged/engine"
	"edged/internal/cli"
	"edged/release"
	"edged/release/manifest"
	"edged/task/chat"
	"edged/task/text/sample"
)

// cacheFlags override the [chat] table of a language model that a command loads itself.
type cacheFlags struct {
	context int
	cache   string
}

func (f *cacheFlags) register(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.context, "context", 0, "how many `TOKENS` a language model holds (default 4096)")
	cmd.Flags().StringVar(&f.cache, "cache", "", "the `TYPE` of a language model's cache: fp16, the default, or int8")
}

func (f *cacheFlags) check() error {
	if f.context < 0 || f.context > manifest.MaxContext {
		return cli.Usagef("--context %d: choose up to %d", f.context, manifest.MaxContext)
	}
	if f.cache != "" {
		return oneOf("cache", &f.cache, manifest.CacheFP16, manifest.CacheInt8)
	}
	return nil
}

func (f *cacheFlags) find(path string) (chat.File, error) {
	if err := f.check(); err != nil {
		return chat.File{}, err
	}
	file, err := release.FindChat(path)
	file.Context, file.Cache = cmp.Or(f.context, file.Context), cmp.Or(f.cache, file.Cache)
	return file, err
}

// answerFlags shape a language model's answer.
type answerFlags struct {
	maxTokens        int
	temperature      float64
	temperatureGiven bool
	seed             int64
}

func (f *answerFlags) register(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.maxTokens, "max-tokens", 0, "end an answer after `N` tokens (default: when the context is full)")
	cmd.Flags().Float64Var(&f.temperature, "temperature", 0.7, "from 0, always the likeliest token, to 2; a file may recommend another default")
	cmd.Flags().Int64Var(&f.seed, "seed", 0, "a `NUMBER` that makes an answer repeatable (default: a random one)")
}

func (f *answerFlags) check(cmd *cobra.Command) error {
	f.temperatureGiven = cmd.Flags().Changed("temperature")
	if !cmd.Flags().Changed("seed") {
		f.seed = rand.Int64()
	}
	if f.maxTokens < 1 && cmd.Flags().Changed("max-tokens") {
		return cli.Usagef("--max-tokens %d: choose 1 or more", f.maxTokens)
	}
	if !(f.temperature >= 0 && f.temperature <= 2) {
		return cli.Usagef("--temperature %g: choose from 0 to 2", f.temperature)
	}
	return nil
}

func (f *answerFlags) request() chat.Request {
	return chat.Request{MaxTokens: f.maxTokens, Sampling: sample.Settings{Temperature: f.temperature, Seed: uint64(f.seed)},
		Unset: chat.Unset{Temperature: !f.temperatureGiven, TopK: true, TopP: true, MinP: true, Repetition: true, RepetitionWindow: true}}
}

// localChat is a language model in this process.
type localChat struct {
	*chat.Runner
	text  *chat.Model
	slots *chat.Slots
}

func openLocalChat(file chat.File, options engine.Options) (*localChat, error) {
	file.Slots = 1
	text, err := chat.Load(file)
	if err != nil {
		return nil, err
	}
	runner, err := chat.Open(file.Path(), options, file.Chat)
	if err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // a vocabulary as read is many times its size as kept
	return &localChat{runner, text, chat.NewSlots(file.Slots)}, nil
}

func (s *localChat) say(ctx context.Context, request chat.Request, show func(chat.Delta) error) error {
	answer, err := s.text.Prepare(ctx, request)
	if err == nil {
		_, err = answer.Generate(ctx, s.slots, s.TakeAlone, show)
	}
	return err
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printer writes a model's text as it is, except that a terminal gets nothing it would act on.
func printer(out io.Writer) func(string) error {
	terminal := isTerminal(out)
	return func(text string) error {
		if terminal {
			text = strings.Map(func(r rune) rune {
				if unicode.IsControl(r) && r != '\n' && r != '\t' {
					return unicode.ReplacementChar
				}
				return r
			}, text)
		}
		_, err := io.WriteString(out, text)
		return err
	}
}
