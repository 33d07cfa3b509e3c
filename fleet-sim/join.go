package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"edged/fleet-sim/internal/board"
	"edged/fleet-sim/internal/crowd"
	"edged/fleet-sim/modelled"
	"edged/internal/cli"
	"edged/internal/protocol/boardreport"
)

const maxDevices = 10_000

func joinCommand() *cobra.Command {
	var token, reportFile string
	var c crowd.Crowd
	var script []string
	cmd := &cobra.Command{
		Use:     "join --token TOKEN --devices N",
		Short:   "Enrol simulated devices in a fleet, and run them until interrupted",
		Example: `  fleet-sim join --token "$(edgectl token --uses 20)" --devices 20`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			c.Backend = strings.ToLower(c.Backend)
			switch {
			case strings.TrimSpace(token) == "":
				return cli.Usagef("--token is missing: 'edgectl token --uses %d' prints one", c.Devices)
			case c.Devices < 1 || c.Devices > maxDevices:
				return cli.Usagef("--devices is %d: use 1 to %d", c.Devices, maxDevices)
			case !slices.Contains([]string{"auto", "vulkan", "cpu"}, c.Backend):
				return cli.Usagef("--backend is %q: use auto, vulkan or cpu", c.Backend)
			case c.Interval < 100*time.Millisecond || c.Interval > 24*time.Hour:
				return cli.Usagef("--interval is %s: use 100ms to 24h", c.Interval)
			case reportFile != "" && (c.Mixed || c.Modelled):
				return cli.Usagef("--report makes every device the same board, with real inference: leave out --mixed and --modelled")
			}
			if reportFile != "" {
				if c.Replay, err = boardreport.ReadFile(reportFile); err != nil {
					return err
				}
				if err := board.CheckReplay(c.Replay); err != nil {
					return err
				}
			}
			for _, line := range script {
				fault, err := modelled.ParseFault(line)
				if c.Faults = append(c.Faults, fault); err != nil {
					return cli.Usagef("%w", err)
				}
			}
			if err := c.Check(); err != nil {
				return cli.Usagef("%w", err)
			}
			if c.Dir, err = board.TempDir(); err != nil {
				return err
			}
			defer os.RemoveAll(c.Dir)
			c.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
			return join(cmd.Context(), cmd.OutOrStdout(), token, c)
		},
	}
	cmd.Flags().StringVar(&token, "token", "", "an enrolment `TOKEN` with a use for each device")
	cmd.Flags().IntVar(&c.Devices, "devices", 1, "how many devices")
	cmd.Flags().StringVar(&c.Backend, "backend", "cpu", "auto, vulkan or cpu")
	cmd.Flags().DurationVar(&c.Interval, "interval", 10*time.Second, "between each device's reports")
	cmd.Flags().BoolVar(&c.Mixed, "mixed", false, "give the devices the names and memory of four kinds of board")
	cmd.Flags().BoolVar(&c.Modelled, "modelled", false, "run no model, and make up the figures of mixed boards under load; for thousands of devices")
	cmd.Flags().StringVar(&reportFile, "report", "", "give the devices the name, memory and heat of the board in this `FILE` from 'edged report --json'")
	cmd.Flags().StringArrayVar(&script, "fault", nil, "a `FAULT` such as slower=40%,version=2.0 or silent,at=1m,for=30s,share=10%; also hotter, warming, errors, crash, blind, flood and swapped")
	return cmd
}

func join(interrupted context.Context, out io.Writer, token string, c crowd.Crowd) error {
	c.Prefix = "sim-" + strings.ToLower(rand.Text()[:4]) // the random part lets several simulations join one fleet
	if c.Modelled && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300) // scanning thousands of devices' stacks takes time from the controller under test
	}
	return c.Run(interrupted, token, func() {
		fmt.Fprintf(out, "Simulated devices enrolled: %d, from %s. They run until interrupted. ", c.Devices, c.Name(1))
		if c.Modelled {
			fmt.Fprintln(out, "Their links, spools and updates are real.\nTheir inference is modelled: they run no model, and make up latency, heat and memory.")
		} else {
			fmt.Fprintf(out, "To look at one:\n  edged status --socket %s\n", filepath.Join(c.Dir, c.Name(1), "edged.sock"))
		}
		if c.Replay != nil {
			fmt.Fprintln(out, "Each heats as the report's best fit says, for the time that its models run. They run at this machine's speed.")
		}
	})
}
