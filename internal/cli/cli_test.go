package cli

import (
	"errors"
	"fmt"
	"io"
	"syscall"
	"testing"

	"github.com/spf13/cobra"
)

func TestExitCodes(t *testing.T) {
	for _, c := range []struct {
		name string
		args []string
		err  error
		want int
	}{
		{"done", []string{"go"}, nil, 0},
		{"failed", []string{"go"}, errors.New("no"), 1},
		{"file system refusal", []string{"go"}, fmt.Errorf("link: %w", syscall.ENOTSUP), 1},
		{"unknown flag", []string{"go", "--nope"}, nil, 2},
		{"unknown command", []string{"nope"}, nil, 2},
		{"extra argument", []string{"go", "x"}, nil, 2},
		{"usage found by the command", []string{"go"}, Usagef("bad"), 2},
		{"unsupported model", []string{"go"}, fmt.Errorf("m: %w", errors.ErrUnsupported), 3},
	} {
		root := &cobra.Command{Use: "tool"}
		root.AddCommand(&cobra.Command{Use: "go", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return c.err }})
		root.SetArgs(c.args)
		root.SetErr(io.Discard)
		if got := Run(root); got != c.want {
			t.Errorf("%s: exit code %d, want %d", c.name, got, c.want)
		}
	}
}

func TestTerminalControlsAreEscaped(t *testing.T) {
	if got, want := Cell("é 猫\x1b[2J\t\u202e\n"), `é 猫\x1b[2J\t\u202e\n`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
