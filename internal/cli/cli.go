// Package cli gives every command the same exit codes, signals and error output.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"edged/internal/logqueue"
)

// Version is set by the linker in release builds.
var Version = "dev"

const (
	exitDone        = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnsupported = 3
)

// buildCommands are added by files with build tags.
var buildCommands []*cobra.Command

type usageError struct{ error }

// Usagef reports a wrong command line that only the command itself can detect.
func Usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// Run executes root and returns the exit code. The commands' context ends on
// SIGINT or SIGTERM; a second signal kills the process. An error that matches
// errors.ErrUnsupported means a valid model that edged cannot run.
func Run(root *cobra.Command) int {
	defer logqueue.Stderr.Flush()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root.Version = Version
	root.AddCommand(buildCommands...)
	root.SilenceErrors, root.SilenceUsage = true, true
	// Cobra's own errors have no type, but they all come before the command starts.
	started := false
	onStart(root, func() { started = true })

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	root.PrintErrf("%s: %s\n", root.Name(), Printable(err.Error()))
	var errno syscall.Errno
	switch {
	case !started || errors.As(err, &usageError{}):
		root.PrintErrf("See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	case errors.Is(err, errors.ErrUnsupported) && !errors.As(err, &errno): // ENOTSUP matches too
		return exitUnsupported
	}
	return exitFailed
}

func onStart(cmd *cobra.Command, note func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(c *cobra.Command, args []string) error {
			note()
			return run(c, args)
		}
	}
	for _, sub := range cmd.Commands() {
		onStart(sub, note)
	}
}

// Printable escapes everything in text that a terminal would act on, except line feeds.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
	}
	return out.String()
}

// Cell is Printable for text that must stay on one line, as in a table.
func Cell(text string) string {
	return strings.ReplaceAll(Printable(text), "\n", `\n`)
}
