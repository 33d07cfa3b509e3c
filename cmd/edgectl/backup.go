package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
)

func backupCommand(dir *fleetDir) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the fleet's database, releases and sealed keys to one file, while the controller runs",
		Long: `Write the fleet's database, releases and keys to one file, while the controller runs. The keys that sign
releases are never in it in the clear. Those that have no passphrase of their own are sealed with
` + passphraseVariable + `, or with one that is asked for at a terminal. With neither, they are left out.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			contents, err := fleet.Backup(cmd.Context(), string(*dir), args[0], func() (string, error) {
				_, given := os.LookupEnv(passphraseVariable)
				if !given && atTerminal() {
					cmd.PrintErrln("Choose a passphrase to seal the signing keys in the backup. With none, they are left out.")
				}
				return choosePassphrase(passphraseVariable)
			})
			if err != nil {
				return err
			}
			if len(contents.LeftOut) > 0 {
				warnOn(cmd)(fmt.Sprintf("with no passphrase to seal them, these are NOT in the backup: %s. Nothing can replace the keys. "+
					"Set %s and back up again, or run 'edgectl keys export FOLDER' now and after each change of keys, and keep that folder apart from the backups",
					strings.Join(contents.LeftOut, ", "), passphraseVariable))
			}
			return say(cmd, "Wrote %s. %s\nIt holds the controller's own keys and every release: keep it as safe as the controller.", cli.Cell(args[0]), describeKeys(dir, contents))
		},
	}
}

func describeKeys(dir *fleetDir, contents fleet.BackupContents) string {
	switch {
	case len(contents.Sealed) > 0:
		return "Its signing keys are sealed: keep the passphrase apart from it, since a restore needs that."
	case len(contents.LeftOut) > 0:
		return "It is not enough for a full recovery."
	case len(fleet.KeyFiles(string(*dir))) == 0:
		return "The signing keys are not in this folder, and so not in the backup: keep a copy of the folder that has them."
	}
	return "Its signing keys are encrypted with their own passphrase: keep that apart from it."
}

func restoreCommand(dir *fleetDir) *cobra.Command {
	options := fleet.RestoreOptions{Passphrase: backupPassphrase}
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a fleet's folder from a backup",
		Long: `Make a fleet's folder from a backup. If the old folder survives, even damaged, name it with --old, so that
devices removed since the backup stay out. Unless a later database survives, every token and session ends,
and the operator's folder gets a new API token.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := fleet.Restore(cmd.Context(), string(*dir), args[0], options)
			if err != nil {
				return err
			}
			text := fmt.Sprintf("Restored the fleet to %s, from its backup of %s.\n", cli.Cell(report.Dir), report.Made.Format(time.RFC3339))
			for _, note := range report.Notes() {
				text += "- " + cli.Cell(note) + "\n"
			}
			return say(cmd, "%sNext, run 'edgectl serve'. 'edgectl audit restored' shows these notes again.", text)
		},
	}
	cmd.Flags().StringVar(&options.Old, "old", "", "take keys, devices and tokens from what is left of the fleet's `FOLDER`, which is only read")
	cmd.Flags().BoolVar(&options.WithoutKeys, "without-keys", false, "leave the sealed signing keys out, and so need no passphrase")
	return cmd
}

func backupPassphrase() (string, error) {
	given, set := os.LookupEnv(passphraseVariable)
	if set || !atTerminal() {
		return given, nil
	}
	return ask("The backup's passphrase: ")
}
