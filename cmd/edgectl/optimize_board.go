package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
	"edged/internal/protocol/boardreport"
	"edged/release/optimize"
)

// boardFlags are optimize's --on and --for.
type boardFlags struct{ device, report string }

func (b boardFlags) check(cmd *cobra.Command, options optimize.Options) error {
	given := cmd.Flags().Changed
	switch {
	case given("on") && given("for"):
		return cli.Usagef("give --on to time the candidates on a device, or --for to estimate from a report, but not both")
	case given("on") && b.device == "", given("for") && b.report == "":
		return cli.Usagef("--on needs a device's name, and --for a report's file")
	case options.Samples != "":
		return nil
	case b == boardFlags{}:
		return errNoFolders
	case slices.ContainsFunc([]string{"try", "min-quality", "cost", "backend"}, given):
		return cli.Usagef("--try, --min-quality, --cost and --backend need --samples: without them, a folder is only ranked again as it was measured")
	}
	return nil
}

// open reads the report or reaches the device, so that neither fails only after the long work.
func (b boardFlags) open(cmd *cobra.Command, dir *fleetDir, options *optimize.Options) (err error) {
	if b.report != "" {
		options.For, err = boardreport.ReadFile(b.report)
	}
	if b.device == "" {
		return err
	}
	client, err := fleet.NewClient(string(*dir))
	if err != nil {
		return err
	}
	passphrase, err := dir.passphrase()
	if err != nil {
		return err
	}
	options.On, err = client.Timer(cmd.Context(), b.device, passphrase)
	return err
}

func (b boardFlags) howToGoOn(cmd *cobra.Command, err error, out string) error {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	flags := "--on " + cli.ShellWord(b.device)
	if b.report != "" {
		flags = "--for " + cli.ShellWord(b.report)
	} else if dir := cmd.Flag("dir"); dir.Changed {
		flags += " --dir " + cli.ShellWord(dir.Value.String())
	}
	out = strings.TrimRight(out, "/")
	return fmt.Errorf("%w\nThe work is kept: %s has every candidate, and a ladder chosen by this machine's times. To rank them for the board:\n  edgectl optimize %s %s --out %s",
		err, out, cli.ShellWord(out), flags, cli.ShellWord(out+"-ranked"))
}

func whereTimed(r *optimize.Report) string {
	switch {
	case r.Board == "":
		return "Measured on " + r.Device + "."
	case r.BoardDevices == nil:
		return "Latencies are estimates for " + r.Board + ", from its report."
	}
	return fmt.Sprintf("Timed on %s, with %s.", r.Board, strings.Join(r.BoardDevices, " and "))
}

// timingNotes explains the latencies that a device could only estimate.
func timingNotes(r *optimize.Report) (lines []string) {
	if r.BoardDevices == nil {
		return nil
	}
	overlapped := false
	for _, c := range r.Candidates {
		if c.Untimed != "" {
			lines = append(lines, cli.Cell(fmt.Sprintf("%s was not timed there, since %s. Its latency is scaled from this machine's.", c.Name, c.Untimed)))
		}
		overlapped = overlapped || c.Estimated && c.Untimed == ""
	}
	if overlapped {
		lines = append(lines, "A ~ marks a rough estimate: other work, which goes first, left no gap that long. An idle device gives exact times.")
	}
	return lines
}
