package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"edged/client"
	"edged/internal/cli"
)

const (
	enterScreen, leaveScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l" // also the cursor, and wrapping
	topTimeout               = 3 * time.Second
)

func topCommand() *cobra.Command {
	var socket string
	var interval time.Duration
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch the heat, the variants and the governor's decisions",
		Long:  "Watch the heat, the variants and the governor's decisions, until q is pressed.\nWithout a terminal, it prints one screen and exits.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interval < 100*time.Millisecond || interval > time.Minute {
				return cli.Usagef("--interval is %s: use 100ms to 1m", interval)
			}
			daemon, view := client.New(socket), &topView{}
			if view.poll(cmd.Context(), daemon); view.failure != nil {
				return view.failure
			}
			if out, ok := cmd.OutOrStdout().(*os.File); ok && term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb" {
				view.colour = os.Getenv("NO_COLOR") == ""
				view.watch(cmd.Context(), daemon, out, interval)
				return nil
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(view.draw(0, 0), "\n"))
			return err
		},
	}
	cmd.Flags().StringVar(&socket, "socket", "", socketUsage)
	cmd.Flags().DurationVar(&interval, "interval", time.Second, "between updates")
	return cmd
}

func (v *topView) poll(ctx context.Context, daemon *client.Client) {
	ctx, cancel := context.WithTimeout(ctx, topTimeout)
	defer cancel()
	status, err := daemon.Status(ctx)
	if v.failure = err; err == nil {
		v.add(time.Now(), status)
	}
}

// watch redraws until ctx ends or a key says so. It outlasts a restart of the daemon.
func (v *topView) watch(ctx context.Context, daemon *client.Client, out *os.File, interval time.Duration) {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	if before, err := term.MakeRaw(int(os.Stdin.Fd())); err == nil {
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), before) }()
		go func() {
			awaitQuitKey(os.Stdin)
			quit()
		}()
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	fmt.Fprint(out, enterScreen)
	defer fmt.Fprint(out, leaveScreen)

	for tick := time.Tick(interval); ctx.Err() == nil; {
		width, height, err := term.GetSize(int(out.Fd()))
		if err != nil || width == 0 {
			width, height = 80, 24
		}
		fmt.Fprint(out, "\x1b[H"+strings.Join(v.draw(width, height), "\x1b[K\r\n")+"\x1b[J")
		select {
		case <-tick:
			v.poll(ctx, daemon)
		case <-resized:
		case <-ctx.Done():
		}
	}
}

func awaitQuitKey(keys io.Reader) {
	const controlC, controlD = "\x03", "\x04"
	for pressed := make([]byte, 16); ; {
		if n, err := keys.Read(pressed); err != nil || strings.ContainsAny(string(pressed[:n]), "qQ"+controlC+controlD) {
			return
		}
	}
}
