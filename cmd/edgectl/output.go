package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
	"edged/internal/plaintext"
)

// listing gives cmd a --json flag, and prints what fetch returns either way.
func listing[T any](dir *fleetDir, cmd *cobra.Command, fetch func(*cobra.Command, *fleet.Client, []string) (T, error), show func(io.Writer, T) error) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
		found, err := fetch(cmd, client, args)
		if err != nil {
			return asUsage(err)
		}
		if *asJSON {
			return writeJSON(cmd.OutOrStdout(), found)
		}
		return show(cmd.OutOrStdout(), found)
	})
	return cmd
}

func writeJSON(w io.Writer, value any) error {
	out := plaintext.NewJSONEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(value)
}

// writeTable prints a row for each item, or ifEmpty. Its cells are shown as text.
func writeTable[T any](w io.Writer, items []T, ifEmpty, heading string, row func(T) []any) error {
	if len(items) == 0 {
		_, err := fmt.Fprintln(w, ifEmpty)
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, item := range items {
		var cells []string
		for _, cell := range row(item) {
			cells = append(cells, cli.Cell(fmt.Sprint(cell)))
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	return table.Flush()
}
