package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"edged/client"
	"edged/internal/cli"
	"edged/internal/wire"
)

const statusTimeout = 10 * time.Second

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
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func printStatus(out io.Writer, s *client.Status) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(label, format string, args ...any) {
		fmt.Fprintf(table, "%s\t%s\n", label, cli.Cell(fmt.Sprintf(format, args...)))
	}
	line("Fleet", "%s", describeFleet(s))
	if s.TemperatureC != nil && s.LimitC != nil {
		line("Heat", "%.1f °C at %s, limit %g °C", *s.TemperatureC, s.Sensor, *s.LimitC)
	}
	line("Governor", "%s", s.Reason)
	line("Memory", "%d of %d MiB used", s.MemoryUsedBytes>>20, s.MemoryTotalBytes>>20)
	if s.Fleet != nil {
		for _, u := range s.Fleet.Updates {
			if u.State != wire.Serving {
				line("Update", "%s %s %s", u.Model, u.Version, withCause(u.State, u.Reason))
			}
		}
	}
	for _, problem := range s.Problems {
		line("Problem", "%s", problem)
	}
	for _, m := range s.Models {
		if m.Problem != "" {
			line("Problem", "%s: %s", m.Name, m.Problem)
		}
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
	return table.Flush()
}

func describeFleet(s *client.Status) string {
	switch f := s.Fleet; {
	case s.ModelsDir != "":
		return "none: serving unsigned releases from " + s.ModelsDir
	case f == nil && s.Enrolled:
		return "enrolled, not connected"
	case f == nil:
		return "not enrolled: run 'edged enroll --token TOKEN' with a token from 'edgectl token'"
	case f.Connected:
		return withCause(fmt.Sprintf("%s, connected to %s", f.Name, f.Broker), f.Problem)
	default:
		return withCause(fmt.Sprintf("%s, not connected to %s", f.Name, f.Broker), f.Problem)
	}
}

func withCause(state, cause string) string {
	if cause == "" {
		return state
	}
	return state + ": " + cause
}

func latency(ms float64) string {
	if ms == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f ms", ms)
}
