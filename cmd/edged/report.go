package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"edged/agent"
	"edged/internal/cli"
)

const probeName = "probe"

func reportCommand() *cobra.Command {
	var options agent.Options
	var asJSON bool
	how := agent.Measuring{ProbeArgs: []string{probeName}}
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Measure this board, for a bug report or for 'edgectl optimize --for'",
		Long: `List the board, its drivers and its sensors. Check and time each back end on generated models. Then heat
the board, short of its limit, for its time constants and the rate that it can keep up.
It needs no network, and its output holds nothing that identifies you. Ctrl-C prints what it has so far.
With sudo it runs as the service's user. It exits 1 if it was interrupted or found a failure.`,
		Example: `  edged report > report.md
  edged report --json > report.json
  edged report --duration 30s     # small models, and no heat run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if how.Duration < 10*time.Second || how.Duration > time.Hour {
				return cli.Usagef("--duration is %s: use 10s to 1h", how.Duration)
			}
			if err := actAsService(&options); err != nil {
				return err
			}
			how.Progress = func(line string) { cmd.PrintErrln(line) }
			report, err := agent.MeasureBoard(cmd.Context(), options, how)
			if err != nil {
				return err
			}
			write := report.WriteMarkdown
			if asJSON {
				write = report.Write
			}
			switch err := write(cmd.OutOrStdout()); {
			case err != nil:
				return err
			case report.Interrupted:
				return errors.New("interrupted: the report has what was measured until then")
			case report.Failures() > 0:
				return fmt.Errorf("failures: %d; they are first among the report's findings", report.Failures())
			}
			return nil
		},
	}
	deviceFlags(cmd, &options)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON in place of Markdown")
	cmd.Flags().DurationVar(&how.Duration, "duration", 5*time.Minute, "the most that it may take; under 2m leaves the heat run out")
	return cmd
}

func probeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    probeName,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return agent.Probe() },
	}
}
