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
	"edged/internal/protocol"
)

const maxStragglers = 20

func rolloutCommands(dir *fleetDir) []*cobra.Command {
	return append(settingCommands(dir), rolloutsCommand(dir), releasesCommand(dir), acceptCommand(dir),
		steerCommand(dir, "pause", "Let no more devices take a rollout for now", "Paused", ""),
		steerCommand(dir, "resume", "Let a paused rollout go on", "Resumed", "follow it to its end, as 'push --wait' does"),
		steerCommand(dir, "abort", "End a rollout where it is; the devices that have it keep it", "Aborted", ""),
		steerCommand(dir, "rollback", "Undo a rollout, so that its devices go back to what came before", "Rolling back", "exit 0 only once no device has it"))
}

func steerCommand(dir *fleetDir, how, short, done, until string) *cobra.Command {
	var c change
	cmd := &cobra.Command{
		Use:   how + " [ID|MODEL]",
		Short: short,
		Long:  short + ".\nWithout an ID it takes the latest rollout that it can apply to, of the model if one is named.",
		Args:  cobra.MaximumNArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			id, err := client.FindRollout(cmd.Context(), strings.Join(args, ""), how)
			if err != nil {
				return err
			}
			return c.run(cmd, func(r fleet.Rollout) string {
				if r.State == "halted" {
					return fmt.Sprintf("Rollout %d (%s) had halted, and so rolled itself back. To undo an earlier one, give its ID.", r.ID, r.Title())
				}
				return fmt.Sprintf("%s rollout %d (%s).", done, r.ID, r.Title())
			}, func(options fleet.PushOptions) (fleet.Rollout, error) {
				return client.Steer(cmd.Context(), id, how, options)
			})
		}),
	}
	if until != "" {
		c.addWaitFlags(cmd, until)
	}
	return cmd
}

func acceptCommand(dir *fleetDir) *cobra.Command {
	var c change
	cmd := &cobra.Command{
		Use:   "accept [ID|MODEL]",
		Short: "Overrule the gate that halted a rollout, and roll the change out again",
		Long: `Overrule the gate that halted a rollout. The same change goes to the same devices in the same waves,
as a new rollout with that gate off and the others as they were. It needs no files and no signing key.
A release that devices refused or could not run cannot be accepted.
Without an ID it takes the latest rollout that has halted, of the model if one is named.`,
		Args: cobra.MaximumNArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			id, err := client.FindRollout(cmd.Context(), strings.Join(args, ""), "accept")
			if err != nil {
				return err
			}
			return c.run(cmd, func(r fleet.Rollout) string {
				return fmt.Sprintf("Accepted rollout %d: %s goes on as rollout %d, with these gates off: %s.%s", id, r.Title(), r.ID, gatesOff(r), describePlan(r))
			}, func(options fleet.PushOptions) (fleet.Rollout, error) {
				return client.Accept(cmd.Context(), id, options)
			})
		}),
	}
	c.addWaitFlags(cmd, "follow it to its end, as 'push --wait' does")
	return cmd
}

func gatesOff(r fleet.Rollout) string {
	var off []string
	for name, limit := range r.Gates {
		if limit == "off" {
			off = append(off, name)
		}
	}
	slices.Sort(off)
	return strings.Join(off, ", ")
}

func rolloutsCommand(dir *fleetDir) *cobra.Command {
	cmd := &cobra.Command{Use: "rollouts [ID|MODEL]", Short: "List the rollouts, or show one with its gates", Args: cobra.MaximumNArgs(1)}
	limit := cmd.Flags().Int("limit", 20, "how many of the latest to list")
	return listing(dir, cmd, func(cmd *cobra.Command, client *fleet.Client, args []string) (any, error) {
		if len(args) == 0 {
			return client.Rollouts(cmd.Context(), *limit)
		}
		id, err := client.FindRollout(cmd.Context(), args[0], "")
		if err != nil {
			return nil, err
		}
		return client.Rollout(cmd.Context(), id)
	}, func(w io.Writer, found any) error {
		if one, isOne := found.(fleet.Rollout); isOne {
			return printRollout(w, one)
		}
		all, _ := found.([]fleet.Rollout)
		return writeTable(w, all, "Nothing has been rolled out yet. Start with 'edgectl push'.", "ID\tCHANGE\tTARGET\tSTATE\tDEVICES\tSTARTED\tREASON", func(r fleet.Rollout) []any {
			return []any{r.ID, strings.TrimPrefix(r.Title(), "the "), cmp.Or(r.Where, "all"), cmp.Or(stage(r), "done"),
				fmt.Sprintf("%d/%d", r.Counts.Serving, r.Counts.Targets), human.Ago(r.Started), r.Reason}
		})
	})
}

func printRollout(w io.Writer, r fleet.Rollout) error {
	fmt.Fprintln(w, cli.Cell(fmt.Sprintf("Rollout %d: %s to %s, in waves of %s with %s.",
		r.ID, r.Title(), cmp.Or(r.Where, "every device"), strings.Join(r.Waves, ", "), r.SoakInWords(r.EndsEarly))))
	fmt.Fprintln(w, cli.Cell(summarize(r)))
	if r.Reason != "" {
		fmt.Fprintln(w, "Why:", cli.Cell(r.Reason))
	}
	if remedy := r.HowToAccept(); remedy != "" {
		fmt.Fprintln(w, cli.Cell(remedy))
	}
	if off := gatesOff(r); off != "" {
		fmt.Fprintln(w, "Gates that are off:", cli.Cell(off))
	}
	if r.Verdict != nil {
		fmt.Fprintf(w, "\nThe gates on wave %d, %s:\n", r.Verdict.Wave, human.Ago(r.Verdict.To))
		if err := writeRows(w, len(r.Verdict.Findings), "MEASURE\tCANARIES\tOTHERS\tLIMIT\tPAST IT\tVERDICT", func(i int) []any {
			f := r.Verdict.Findings[i]
			return []any{f.Measure, f.Canaries.In(f.Unit), f.Controls.In(f.Unit), f.Limit, fmt.Sprintf("%d/%d", f.Worse, f.Judged), f.Verdict}
		}); err != nil {
			return err
		}
	}
	var stragglers [][]any
	for _, t := range r.Targets {
		if t.State != protocol.Serving && t.State != "waiting" && len(stragglers) < maxStragglers {
			if t.Total > 0 && t.Reason == "" {
				t.Reason = human.Bytes(t.Done) + " of " + human.Bytes(t.Total)
			}
			stragglers = append(stragglers, []any{t.Device, t.State, t.Reason})
		}
	}
	if len(stragglers) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	return writeTable(w, stragglers, "", "DEVICE\tSTATE\tDETAIL", slices.Clone)
}

// writeRows is writeTable for items whose type has no name here.
func writeRows(w io.Writer, count int, heading string, row func(int) []any) error {
	rows := make([][]any, count)
	for i := range rows {
		rows[i] = row(i)
	}
	return writeTable(w, rows, "None.", heading, slices.Clone)
}

func releasesCommand(dir *fleetDir) *cobra.Command {
	return listing(dir, &cobra.Command{Use: "releases", Short: "List the releases, and how many devices serve each"},
		func(cmd *cobra.Command, client *fleet.Client, _ []string) ([]fleet.Release, error) {
			return client.Releases(cmd.Context())
		},
		func(w io.Writer, releases []fleet.Release) error {
			return writeTable(w, releases, "Nothing has been pushed yet.", "MODEL\tVERSION\tDIGEST\tDEVICES\tROLLOUT\tSTATE\tPUSHED", func(r fleet.Release) []any {
				return []any{r.Model, r.Version, fmt.Sprintf("%.12s", r.Digest), r.Devices, r.Rollout, r.State, human.Ago(r.Pushed)}
			})
		})
}
