package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"edged/client"
	"edged/internal/cli"
	"edged/internal/plaintext"
)

const (
	statusTimeout = 10 * time.Second
	eventsShown   = 5
)

func statusCommand() *cobra.Command {
	var socket string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what serves, how hot the board is, and why",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), statusTimeout)
			defer cancel()
			status, err := client.New(socket).Status(ctx)
			switch {
			case errors.Is(err, context.DeadlineExceeded):
				return fmt.Errorf("edged did not answer within %s: restart it", statusTimeout)
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd.OutOrStdout(), status)
			}
			return printStatus(cmd.OutOrStdout(), status)
		},
	}
	cmd.Flags().StringVar(&socket, "socket", "", socketUsage)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printJSON(out io.Writer, value any) error {
	encoder := plaintext.NewJSONEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func printStatus(out io.Writer, s *client.Status) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(label, format string, args ...any) {
		fmt.Fprintf(table, "%s\t%s\n", label, cli.Cell(fmt.Sprintf(format, args...)))
	}
	line("Fleet", "%s", describeFleet(s))
	line("Board", "%s", describeBoard(s.Board))
	if s.TemperatureC != nil && s.LimitC != nil {
		line("Heat", "%.1f °C at %s, limit %g °C", *s.TemperatureC, s.Sensor, *s.LimitC)
	}
	line("Governor", "%s", s.Reason)
	if learned := describeLearning(s.Governor); learned != "" {
		line("Learned", "%s", learned)
	}
	line("Memory", "%s", describeMemory(s))
	lines := slices.Concat(reasons(s), updates(s))
	for _, p := range s.Health {
		lines = append(lines, describeProblem(p), labelled{"", "Remedy: " + p.Remedy})
	}
	for _, l := range lines {
		line(l.label, "%s", l.text)
	}
	switch {
	case len(s.Models) > 0:
		fmt.Fprintln(table, "\nMODEL\tVERSION\tVARIANT\tREQUESTS\tERRORS\tP50\tP99\tBACKEND")
	case !s.Ready && len(s.Problems) == 0:
		line("Models", "loading")
	default:
		line("Models", "none")
	}
	for _, m := range s.Models {
		fmt.Fprintf(table, "%s\t%s\t%s (%d of %d)\t%d\t%d\t%s\t%s\t%s\n", cli.Cell(m.Name), cli.Cell(m.Version),
			cli.Cell(m.Variant), slices.Index(m.Variants, m.Variant)+1, len(m.Variants), m.Requests, m.Errors,
			latency(m.LatencyP50Ms), latency(m.LatencyP99Ms), cli.Cell(m.Backend+" "+m.Precision+", "+m.Device))
	}
	if len(s.Events) > 0 {
		fmt.Fprintln(table, "\nLatest decisions")
	}
	for _, e := range s.Events[max(len(s.Events)-eventsShown, 0):] {
		fmt.Fprintln(table, cli.Cell(describeEvent(e)))
	}
	return table.Flush()
}
