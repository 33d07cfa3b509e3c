package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
	"edged/internal/human"
	"edged/internal/protocol/diagnosis"
)

// diagnosisCommands look into one device.
func diagnosisCommands(dir *fleetDir) []*cobra.Command {
	return []*cobra.Command{deviceCommand(dir), logsCommand(dir), doctorCommand(dir), reportCommand(dir), supportCommand(dir)}
}

// watching shows on a terminal what the device is doing, until ask returns.
func watching[T any](ask func(fleet.Progress) (T, error)) (T, error) {
	var bar progress
	defer bar.clear()
	result, err := ask(func(doing string, done, total int64) { bar.show(doing, done, cmp.Or(total, -1)) })
	return result, asUsage(err)
}

func logsCommand(dir *fleetDir) *cobra.Command {
	var query diagnosis.LogQuery
	var since time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Fetch the end of a device's log",
		Long: `Fetch the end of a device's log, with what its workers printed. It goes back past restarts and reboots,
and holds no secrets or inputs. The device must be online.`,
		Example: `  edgectl logs gate-3
  edgectl logs gate-3 --level warn --since 24h
  edgectl logs gate-3 --crash    # what led up to its last crash, kill or power cut`,
		Args: oneDevice,
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			if query.Lines < 1 || query.Lines > diagnosis.MaxLines {
				return cli.Usagef("--lines is %d: use 1 to %d", query.Lines, diagnosis.MaxLines)
			}
			if since <= 0 && cmd.Flags().Changed("since") {
				return cli.Usagef("--since is %s: give how far to go back, such as 10m or 24h", since)
			}
			if query.Crash && !cmd.Flags().Changed("lines") { // the cause is at the top of a long trace
				query.Lines = diagnosis.MaxLines
			}
			query.SinceSeconds = int64(math.Ceil(since.Seconds()))
			query.Level = strings.Replace(strings.ToLower(strings.TrimSpace(query.Level)), "warning", diagnosis.Warn, 1)
			log, err := watching(func(progress fleet.Progress) (diagnosis.Log, error) {
				return client.Logs(cmd.Context(), args[0], query, progress)
			})
			if err != nil {
				return err
			}
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), log)
			}
			if err := log.WriteText(cmd.OutOrStdout()); err != nil {
				return err
			}
			for _, note := range notesOn(log, query) {
				cmd.PrintErrln(note)
			}
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.IntVarP(&query.Lines, "lines", "n", diagnosis.UsualLines, "how many of the last lines to show")
	flags.DurationVar(&since, "since", 0, "go back no further than this, such as 10m")
	flags.StringVar(&query.Level, "level", "", "show only this `LEVEL` and above: info, warn or error")
	flags.BoolVar(&query.Crash, "crash", false, "show all that was kept of the last crash, kill or power cut")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func notesOn(log diagnosis.Log, query diagnosis.LogQuery) []string {
	notes := log.Notes(time.Now())
	switch {
	case query.Crash && log.LastCrash == nil:
		return append(notes, "The device has no record of a crash.")
	case len(log.Lines) == 0:
		notes = append(notes, "No line matches.")
	case log.Earlier > 0:
		notes = append(notes, fmt.Sprintf("Earlier lines: %d. --lines shows more.", log.Earlier))
	}
	if log.LastCrash != nil && !query.Crash {
		notes = append(notes, fmt.Sprintf("The device came back from a crash, kill or power cut %s ago. --crash shows what led up to it.", human.Age(log.Time.Sub(*log.LastCrash))))
	}
	return notes
}

func doctorCommand(dir *fleetDir) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor NAME",
		Short: "Have a device check itself, and say how to fix what is wrong",
		Long:  "Have a device run the checks of 'edged doctor', inside its service. It exits 1 if anything is marked FAIL.",
		Args:  oneDevice,
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			checkup, err := watching(func(progress fleet.Progress) (diagnosis.Checkup, error) {
				return client.Doctor(cmd.Context(), args[0], progress)
			})
			if err != nil {
				return err
			}
			if asJSON {
				return cmp.Or(writeJSON(cmd.OutOrStdout(), checkup), checkup.Err())
			}
			return cmp.Or(checkup.WriteText(cmd.OutOrStdout()), checkup.Err())
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func reportCommand(dir *fleetDir) *cobra.Command {
	var duration time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "report NAME",
		Short: "Have a device measure its board",
		Long: `Have a device make the report of 'edged report', at a lower priority than what it serves and short of its
temperature limit. It refuses, or stops early, if a model slows or steps down, memory runs short or an update comes.
It exits 1 if it stopped early or found a failure. Ctrl-C calls it off.`,
		Example: `  edgectl report gate-3 > report.md
  edgectl report gate-3 --json > report.json    # for 'edgectl optimize --for'`,
		Args: oneDevice,
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			if duration < diagnosis.ShortestReport || duration > diagnosis.LongestReport {
				return cli.Usagef("--duration is %s: use 10s to 1h", duration)
			}
			last := ""
			report, err := client.BoardReport(cmd.Context(), args[0], diagnosis.ReportQuery{Seconds: int(duration.Seconds())}, func(doing string, _, _ int64) {
				if doing != last {
					cmd.PrintErrln(cli.Cell(doing))
				}
				last = doing
			})
			if err != nil && cmd.Context().Err() != nil {
				return errors.New("interrupted: the device stops measuring")
			}
			if err != nil {
				return asUsage(err)
			}
			write := report.WriteMarkdown
			if asJSON {
				write = report.Write
			}
			switch err := write(cmd.OutOrStdout()); {
			case err != nil:
				return err
			case report.Interrupted:
				return errors.New("the device stopped early: the report says why, and has what was measured until then")
			case report.Failures() > 0:
				return fmt.Errorf("failures: %d; they are first among the report's findings", report.Failures())
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON in place of Markdown")
	cmd.Flags().DurationVar(&duration, "duration", diagnosis.UsualReport, "the most that it may take; under 2m leaves the heat run out")
	return cmd
}

func supportCommand(dir *fleetDir) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "support NAME",
		Short: "Save a device's support bundle, for a bug report",
		Long: `Save one ZIP file with a device's status, settings, doctor's findings, log, last crash and last day of samples.
It holds no secrets or inputs, but names the device, its models and its broker.
If the device cannot be asked, the file has only what the controller knows, and the command exits 1.`,
		Args: oneDevice,
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			bundle, err := watching(func(progress fleet.Progress) (fleet.SupportBundle, error) {
				return client.Support(cmd.Context(), args[0], progress)
			})
			if err != nil {
				return err
			}
			path := cmp.Or(path, fleet.SupportFileName(bundle))
			if err := saveSupport(path, bundle); err != nil {
				return err
			}
			if bundle.Missing != nil {
				return fmt.Errorf("wrote %s with only what the controller knows, since %w", path, bundle.Missing)
			}
			return say(cmd, "Wrote %s.", path)
		}),
	}
	cmd.Flags().StringVarP(&path, "out", "o", "", "the new `FILE` to write (default edged-NAME-TIME.zip)")
	return cmd
}

// saveSupport replaces no file, since an earlier bundle may hold lines that the device no longer has.
func saveSupport(path string, bundle fleet.SupportBundle) error {
	var content bytes.Buffer
	if err := bundle.Write(&content); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("%w: give --out a new file in a folder that you can write to", err)
	}
	_, err = content.WriteTo(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
