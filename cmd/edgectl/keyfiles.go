package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
)

// The commands here need no controller.

func keysNewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "new FILE",
		Short: "Make a key, and print its public half for 'edgectl keys add'",
		Long:  "Make a key, and print its public half for 'edgectl keys add'.\nIf " + passphraseVariable + " is set, it encrypts the key.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			public, err := fleet.NewKey(args[0], func() (string, error) { return choosePassphrase(passphraseVariable) })
			if err != nil {
				return err
			}
			return say(cmd, "%s", public)
		},
	}
}

func keysPassphraseCommand(dir *fleetDir) *cobra.Command {
	return &cobra.Command{
		Use:   "passphrase [FILE...]",
		Short: "Set, change or remove the passphrase of the operator's keys, or of those named",
		Long: "Set, change or remove the passphrase of the operator's keys, or of those named.\nWithout a terminal, the old one is in " +
			passphraseVariable + " and the new one in " + newPassphraseVariable + ", where empty means none.",
		RunE: func(cmd *cobra.Command, files []string) error {
			if _, set := os.LookupEnv(newPassphraseVariable); !set && !atTerminal() {
				return cli.Usagef("put the new passphrase in %s", newPassphraseVariable)
			}
			if len(files) == 0 {
				files = fleet.KeyFiles(string(*dir))
			}
			if len(files) == 0 {
				return fmt.Errorf("%s holds none of the operator's keys: name the files", *dir)
			}
			old, err := passphraseOf(files)
			if err != nil {
				return err
			}
			changed, err := fleet.ChangePassphrase(files, old, func() (string, error) { return choosePassphrase(newPassphraseVariable) })
			for _, file := range changed {
				fmt.Fprintln(cmd.OutOrStdout(), "Changed "+cli.Cell(file)+".")
			}
			return err
		},
	}
}

func keysExportCommand(dir *fleetDir) *cobra.Command {
	var move bool
	cmd := &cobra.Command{
		Use:   "export FOLDER",
		Short: "Make a folder with which to sign and push from another machine",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := fleet.ExportOperator(string(*dir), args[0], move); err != nil {
				return asUsage(err)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Take %s to the other machine, and name it there with --dir or EDGECTL_DIR.\n", cli.Cell(args[0]))
			return err
		},
	}
	cmd.Flags().BoolVar(&move, "move", false, "delete the operator's keys from the fleet's folder, which the controller does not need")
	return cmd
}

func keysSignCommand(dir *fleetDir) *cobra.Command {
	var options fleet.SignOptions
	cmd := &cobra.Command{
		Use:   "sign PROPOSAL",
		Short: "Say what a proposal changes, and add this machine's signatures to it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			keyFiles := fleet.KeyFiles(string(*dir))
			if options.KeyFile != "" {
				keyFiles = []string{options.KeyFile}
			}
			options.Warn = warnOn(cmd)
			options.Passphrase, err = passphraseOf(keyFiles)
			if err != nil {
				return err
			}
			changes, lacks, err := fleet.SignProposal(string(*dir), args[0], options)
			if len(changes) > 0 {
				fmt.Fprintln(cmd.OutOrStdout(), "The proposal:")
				err = errors.Join(err, printLines(cmd.OutOrStdout(), "  ", changes))
			}
			switch {
			case err != nil || options.DryRun:
				return err
			case lacks != "":
				return say(cmd, "Signed. It still needs %s.", lacks)
			}
			return say(cmd, "Signed. It is ready for 'edgectl keys submit'.")
		},
	}
	cmd.Flags().StringVar(&options.KeyFile, "key", "", "sign with the key in this `FILE`, instead of those in the operator's folder")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only say what it changes")
	return cmd
}
