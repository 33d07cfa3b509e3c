package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
	"edged/internal/human"
)

// A dry run's table has this many rows, and then only the devices that do not fit.
const maxPreviewed = 50

func pushCommand(dir *fleetDir) *cobra.Command {
	var c change
	var dryRun, asJSON bool
	cmd := &cobra.Command{
		Use:   "push FOLDER|FILE",
		Short: "Sign a release, upload it and roll it out",
		Long: `Sign a release, upload it and roll it out in waves. A wave that refuses it, goes silent, or while it
soaks is slower, hotter or fails more than before, halts the rollout and goes back. Devices with
traffic soak until the evidence is enough. Devices that are offline or enrol later get it when they
connect. A release is a folder with a model.toml, a bare model file, or the edged program itself.
Pushing an earlier release again goes back to it.`,
		Example: `  edgectl push faces/ --wait
  edgectl push faces/ --where site=north --waves 3,25% --soak 30m --gate latency=10%`,
		Args: cobra.ExactArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			if dryRun {
				return preview(cmd, client, args[0], c, asJSON)
			} else if asJSON {
				return cli.Usagef("--json goes with --dry-run: for a rollout, use 'edgectl rollouts --json'")
			}
			c.Uploaded = byteBar("Uploading")
			if err := dir.prepareSigning(cmd, &c.PushOptions); err != nil {
				return err
			}
			return c.run(cmd, func(r fleet.Rollout) string {
				return fmt.Sprintf("Signed and uploaded %s %s (%.12s).%s", r.Model, r.Version, r.Digest, describePlan(r))
			}, func(options fleet.PushOptions) (fleet.Rollout, error) {
				return client.Push(cmd.Context(), args[0], options)
			})
		}),
	}
	c.addFlags(cmd)
	addSigningFlags(cmd, &c.PushOptions)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list who would get it, who cannot fit it and the bytes to send, and change nothing")
	cmd.Flags().BoolVar(&asJSON, "json", false, "with --dry-run, print JSON")
	return cmd
}

func preview(cmd *cobra.Command, client *fleet.Client, path string, c change, asJSON bool) error {
	if err := c.check(cmd); err != nil {
		return err
	}
	c.Warn = warnOn(cmd)
	p, err := client.Preview(cmd.Context(), path, c.PushOptions)
	if err != nil {
		return asUsage(err)
	} else if asJSON {
		return writeJSON(cmd.OutOrStdout(), p)
	}
	return printPreview(cmd.OutOrStdout(), p)
}

func printPreview(w io.Writer, p fleet.Preview) error {
	var rows [][]any
	unfit := 0
	for i, d := range p.Devices {
		note := ""
		if d.Unfit != "" {
			note, unfit = "cannot fit it: "+d.Unfit, unfit+1
		} else if !d.Online {
			note = "offline, to get it on connecting"
		}
		if i < maxPreviewed || d.Unfit != "" && unfit <= maxPreviewed {
			rows = append(rows, []any{d.Device, d.Wave, human.Bytes(d.Bytes), note})
		}
	}
	if err := writeTable(w, rows, "No device would get it yet.", "DEVICE\tWAVE\tTO SEND\tNOTE", slices.Clone); err != nil {
		return err
	}
	if left := len(p.Devices) - len(rows); left > 0 {
		fmt.Fprintf(w, "and %d more, which --json lists\n", left)
	}
	_, err := fmt.Fprintln(w, cli.Printable(fmt.Sprintf("\n%s %s would go to %s: %d can take it and %d cannot.\nThat is at most %s to send, in waves of %s with %s. Nothing was signed or sent.",
		p.Model, p.Version, cmp.Or(p.Where, "every device"), len(p.Devices)-unfit, unfit, human.Bytes(p.Bytes), strings.Join(p.Waves, ", "), p.SoakInWords(p.EndsEarly))))
	return err
}
