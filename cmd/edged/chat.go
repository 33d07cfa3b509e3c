package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"edged/client"
	"edged/engine"
	"edged/internal/cli"
	"edged/release/manifest"
	"edged/task/chat"
)

// conversation is `edged chat`.
type conversation struct {
	socket, system string
	model          modelFlags
	answer         answerFlags
	cache          cacheFlags

	ask   func(ctx context.Context, messages []client.Message, show func(chat.Delta) error) error
	turns []client.Message
}

func chatCommand() *cobra.Command {
	var c conversation
	cmd := &cobra.Command{
		Use:   "chat [MODEL [MESSAGE]]",
		Short: "Talk to a language model",
		Long: `Talk to a language model that the daemon serves, or with no daemon to a GGUF file or a release's folder.
Each line of standard input is a message. /clear starts again; /bye or Ctrl-D ends.
What a model thinks before it answers goes to standard error.`,
		Example: `  edged chat
  edged chat assistant "What is the capital of France?"
  edged chat smollm2.gguf --system "Answer in one sentence."`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(c.model.check(), c.answer.check(cmd)); err != nil {
				return err
			}
			if len(args) == 0 {
				args = []string{""}
			}
			done, err := c.connect(cmd, args[0])
			if err != nil {
				return err
			}
			defer done()
			if len(args) > 1 {
				return c.reply(cmd, strings.Join(args[1:], " "))
			}
			return c.converse(cmd)
		},
	}
	cmd.Flags().StringVar(&c.socket, "socket", "", socketUsage)
	cmd.Flags().StringVar(&c.system, "system", "", "the system message, a `TEXT` that says how to behave")
	cmd.Flags().StringVar(&c.model.options.Backend, "backend", "auto", "for a file: auto, vulkan or cpu")
	cmd.Flags().StringVar(&c.model.options.Precision, "precision", "auto", "for a file: auto, fp32 or fp16")
	c.model.registerBudget(cmd)
	c.answer.register(cmd)
	c.cache.register(cmd)
	return cmd
}

// connect prefers a model that the daemon serves to a folder of the same name.
func (c *conversation) connect(cmd *cobra.Command, name string) (done func(), _ error) {
	if strings.Contains(name, "/") || engine.IsLanguageModel(name) {
		return c.load(name)
	}
	daemon := client.New(c.socket)
	served, err := chatModel(cmd.Context(), daemon, name)
	_, missing := os.Stat(name)
	switch {
	case err == nil:
	case missing == nil:
		return c.load(name)
	case name == "":
		return nil, err
	default:
		return nil, fmt.Errorf("%w (and there is no file %s)", err, name)
	}
	if slices.ContainsFunc([]string{"backend", "precision", "gpu-budget", "overflow", "context", "cache"}, cmd.Flags().Changed) {
		return nil, cli.Usagef("--backend, --precision, --gpu-budget, --overflow, --context and --cache are for a file: the daemon has loaded %s already", served)
	}
	c.ask = func(ctx context.Context, messages []client.Message, show func(chat.Delta) error) error {
		var unshown error
		think := func(text string) { unshown = cmp.Or(unshown, show(chat.Delta{Thought: text})) }
		for text, err := range daemon.Chat(ctx, client.ChatRequest{Model: served, Messages: messages, OnThought: think,
			MaxTokens: c.answer.maxTokens, Temperature: &c.answer.temperature, Seed: &c.answer.seed}) {
			if err = cmp.Or(err, show(chat.Delta{Text: text})); err != nil {
				return err
			}
		}
		return unshown
	}
	return daemon.Close, nil
}

func chatModel(ctx context.Context, daemon *client.Client, name string) (string, error) {
	if _, err := daemon.Models(ctx); err != nil { // waits out start-up
		return "", err
	}
	status, err := daemon.Status(ctx)
	if err != nil {
		return "", err
	}
	var names []string
	for _, m := range status.Models {
		if m.Task == manifest.TaskChat {
			names = append(names, m.Name)
		}
	}
	switch {
	case len(names) == 0:
		return "", errors.New("the daemon serves no language model: push one, or name a GGUF file")
	case name == "" && len(names) == 1 || slices.Contains(names, name):
		return cmp.Or(name, names[0]), nil
	}
	return "", fmt.Errorf("name a GGUF file, or a language model that the daemon serves: %s", strings.Join(names, ", "))
}

func (c *conversation) load(path string) (done func(), _ error) {
	file, err := c.cache.find(path)
	if err != nil {
		return nil, err
	}
	model, err := openLocalChat(file, c.model.options)
	if err != nil {
		return nil, err
	}
	c.ask = func(ctx context.Context, messages []client.Message, show func(chat.Delta) error) error {
		request := c.answer.request()
		for _, m := range messages {
			request.Messages = append(request.Messages, chat.Message{Role: m.Role, Content: m.Content})
		}
		return model.say(ctx, request, show)
	}
	return model.Close, nil
}

func (c *conversation) converse(cmd *cobra.Command) error {
	interactive := isTerminal(cmd.InOrStdin())
	lines := bufio.NewScanner(cmd.InOrStdin())
	lines.Buffer(nil, maxPromptBytes)
	for {
		if interactive {
			cmd.PrintErr("> ")
		}
		line, err := nextLine(cmd.Context(), lines)
		switch {
		case errors.Is(err, io.EOF) || interactive && cmd.Context().Err() != nil || line == "/bye":
			if interactive && err != nil {
				cmd.PrintErrln()
			}
			return nil
		case err != nil:
			return err
		case line == "/clear":
			c.turns = nil
		case line != "":
			if err := c.reply(cmd, line); err != nil && !interactive {
				return err
			} else if err != nil && cmd.Context().Err() == nil {
				cmd.PrintErrln(cli.Printable(err.Error()))
			}
		}
	}
}

func nextLine(ctx context.Context, lines *bufio.Scanner) (string, error) {
	read := make(chan bool, 1)
	go func() { read <- lines.Scan() }()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case ok := <-read:
		if !ok {
			return "", cmp.Or(lines.Err(), io.EOF)
		}
		return strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\uFEFF")), nil
	}
}

// reply forgets the older half of a conversation that has outgrown the context.
func (c *conversation) reply(cmd *cobra.Command, message string) error {
	for turns := c.turns; ; turns = turns[(len(turns)+2)/4*2:] {
		asked := append(slices.Clip(turns), client.Message{Role: chat.User, Content: message})
		messages := asked
		if c.system != "" {
			messages = append([]client.Message{{Role: chat.System, Content: c.system}}, asked...)
		}
		shown := &answerPrinter{out: cmd.OutOrStdout(), aside: cmd.ErrOrStderr()}
		err := c.ask(cmd.Context(), messages, shown.show)
		if err == nil || shown.began() {
			if len(turns) < len(c.turns) {
				defer cmd.PrintErrln("(The conversation outgrew the model's context, so its start is forgotten.)")
			}
			c.turns = turns
			if shown.answer != "" { // some templates refuse an empty answer
				c.turns = append(asked, client.Message{Role: chat.Assistant, Content: shown.answer})
			}
			return cmp.Or(err, shown.end())
		}
		if len(turns) == 0 || !isTooLong(err) {
			return err
		}
	}
}

func isTooLong(err error) bool {
	var refusal *client.Error
	return errors.Is(err, chat.ErrTooLong) || errors.As(err, &refusal) && refusal.Code == chat.TooLongCode
}
