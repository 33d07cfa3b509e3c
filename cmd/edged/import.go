package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"edged/client"
	"edged/internal/cli"
	"edged/ota/tail"
)

func importCommand() *cobra.Command {
	var socket string
	var accept bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Install a release from a file that 'edgectl bundle' wrote",
		Long: `Install a release from a file that 'edgectl bundle' wrote, under the same checks as one that
comes over the network. The file may still be being copied. A FILE of - means standard input.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			daemon := client.New(socket)
			defer daemon.Close()
			install := daemon.Import
			if accept {
				install = daemon.ImportAnyAnswers
			}
			var update *client.Update
			send := func(from io.Reader) (err error) {
				if term.IsTerminal(int(os.Stderr.Fd())) {
					bar := importBar(args[0])
					defer func() { _ = bar.Finish() }()
					from = io.TeeReader(from, bar)
				}
				update, err = install(cmd.Context(), from)
				return err
			}
			if args[0] == "-" {
				err = send(cmd.InOrStdin())
			} else {
				_, err = tail.Read(cmd.Context(), args[0], send)
			}
			if err != nil {
				return err
			}
			line := fmt.Sprintf("Imported %s %s, which is %s", update.Model, update.Version, update.State)
			if update.Reason != "" {
				line += "; " + update.Reason
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), cli.Cell(line)+".")
			return err
		},
	}
	cmd.Flags().StringVar(&socket, "socket", "", socketUsage)
	cmd.Flags().BoolVar(&accept, "accept", false, "take the release however its answers differ from those of the one that serves")
	return cmd
}

// growingBar follows a file whose size may still rise.
type growingBar struct {
	*progressbar.ProgressBar
	path string
}

func importBar(path string) growingBar {
	size := int64(-1)
	if stamp, err := tail.StampOf(path); err == nil {
		size = stamp.Size + 1
	}
	return growingBar{progressbar.NewOptions64(size, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("Importing"),
		progressbar.OptionShowBytes(true), progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(barGap)), path}
}

const barGap = 100 * time.Millisecond

func (b growingBar) Write(data []byte) (int, error) {
	if stamp, err := tail.StampOf(b.path); err == nil && stamp.Size >= b.GetMax64() {
		b.ChangeMax64(stamp.Size + 1)
	}
	_ = b.Add(len(data)) // a bar that cannot be drawn is no reason to stop
	return len(data), nil
}
