package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
)

func keysCommand(dir *fleetDir) *cobra.Command {
	cmd := keysListCommand(dir)
	cmd.Use, cmd.Short = "keys", "List, rotate and revoke the fleet's signing keys"
	cmd.Long = `List, rotate and revoke the fleet's signing keys. Devices follow each change by themselves.

The root keys say who may sign. The targets keys sign releases. The online key is the controller's,
and signs assignments. A change that needs keys held elsewhere is saved as a proposal, for their
holders to sign.`
	cmd.AddCommand(keysListCommand(dir), keysNewCommand(), keysPassphraseCommand(dir), keysExportCommand(dir), keysSignCommand(dir), keysSubmitCommand(dir),
		keysRecoverCommand(dir),
		keyChangeCommand(dir, "rotate root|targets|online", "Replace a role's key with a new one", 1,
			func(args []string) (fleet.KeyChange, error) {
				return fleet.KeyChange{Rotate: true, Role: args[0]}, nil
			}),
		keyChangeCommand(dir, "add root|targets PUBLIC-KEY", "Let a key from 'edgectl keys new' sign for a role", 2,
			func(args []string) (fleet.KeyChange, error) {
				return fleet.KeyChange{Role: args[0], Add: args[1]}, nil
			}),
		keyChangeCommand(dir, "revoke ID", "Take a key out of its roles", 1,
			func(args []string) (fleet.KeyChange, error) { return fleet.KeyChange{Revoke: args[0]}, nil }),
		keyChangeCommand(dir, "threshold root|targets COUNT", "Set how many of a role's keys must sign", 2,
			func(args []string) (fleet.KeyChange, error) {
				count, err := strconv.Atoi(strings.TrimSpace(args[1]))
				if err != nil || count < 1 {
					return fleet.KeyChange{}, cli.Usagef("COUNT must be a whole number from 1 up, not %.20q", args[1])
				}
				return fleet.KeyChange{Role: args[0], Threshold: count}, nil
			}),
		keyChangeCommand(dir, "renew", "Sign the root and the list of releases for ten more years", 0,
			func([]string) (fleet.KeyChange, error) { return fleet.KeyChange{Renew: true}, nil }),
		keyChangeCommand(dir, "unsign MODEL VERSION", "Stop devices from installing a release; those that serve it go on", 2,
			func(args []string) (fleet.KeyChange, error) {
				return fleet.KeyChange{Unsign: [2]string{strings.TrimSpace(args[0]), strings.TrimSpace(args[1])}}, nil
			}))
	return cmd
}

func keysListCommand(dir *fleetDir) *cobra.Command {
	var asJSON, releases bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the keys, and say when their signatures expire",
		Args:  cobra.NoArgs,
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, _ []string) error {
			keys, err := client.Keys(cmd.Context())
			if err != nil {
				return err
			}
			for _, warning := range keys.Warnings {
				warnOn(cmd)(warning)
			}
			switch {
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(keys)
			case releases:
				return printLines(cmd.OutOrStdout(), "", keys.Releases)
			}
			return printKeys(cmd.OutOrStdout(), keys)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&releases, "releases", false, "list the signed releases instead")
	return cmd
}

func printKeys(out io.Writer, keys fleet.Keys) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROLE\tNEEDS\tID\tHELD IN")
	for _, role := range keys.Roles {
		for _, key := range role.Keys {
			fmt.Fprintf(table, "%s\t%d of %d\t%s\t%s\n", role.Name, role.Threshold, len(role.Keys), key.ID, cli.Cell(cmp.Or(key.File, "-")))
		}
	}
	fmt.Fprintf(table, "\nRoot %d (%s) lasts until %s, and the list of releases until %s.\n",
		keys.RootVersion, keys.Fingerprint, keys.RootExpires.Format(time.DateOnly), keys.TargetsExpires.Format(time.DateOnly))
	return table.Flush()
}

func printLines(out io.Writer, indent string, lines []string) (err error) {
	for _, line := range lines {
		_, err = fmt.Fprintln(out, indent+cli.Cell(line))
	}
	return err
}

func keyChangeCommand(dir *fleetDir, use, short string, arguments int, parse func(args []string) (fleet.KeyChange, error)) *cobra.Command {
	var keyFiles []string
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(arguments),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			change, err := parse(args)
			if err != nil {
				return err
			}
			change.KeyFiles = keyFiles
			change.Warn = warnOn(cmd)
			if change.Passphrase, err = dir.passphrase(keyFiles...); err != nil {
				return err
			}
			changes, err := client.ChangeKeys(cmd.Context(), change)
			if err != nil {
				return asUsage(err)
			}
			return reportApplied(cmd, changes)
		}),
	}
	cmd.Flags().StringArrayVar(&keyFiles, "key", nil, "also sign with the key in this `FILE`, such as a root key kept offline")
	return cmd
}

func keysRecoverCommand(dir *fleetDir) *cobra.Command {
	var abandon bool
	cmd := keyChangeCommand(dir, "recover", "After a restore, catch up with the changes of keys that came after the backup", 0,
		func([]string) (fleet.KeyChange, error) {
			return fleet.KeyChange{Recover: true, Abandon: abandon}, nil
		})
	cmd.Long = `After a restore, catch up with the changes of keys that came after the backup. Their roots come from
the operator's folder, or from the devices once they connect. Keys that were lost are replaced, which
takes the root key. A push does all this by itself if that key is in the operator's folder.`
	cmd.Flags().BoolVar(&abandon, "abandon", false, "go on without those changes, if the root key is lost; devices that followed them must be enrolled again")
	return cmd
}

func reportApplied(cmd *cobra.Command, changes []string) error {
	if len(changes) == 0 {
		return printLines(cmd.OutOrStdout(), "", []string{"Nothing to change: neither this folder nor a device that has connected holds later keys than the controller."})
	}
	defer cmd.PrintErrln("Take a new backup, of the controller and of the operator's keys: earlier ones lack this change.")
	fmt.Fprintln(cmd.OutOrStdout(), "The controller has taken this change:")
	return printLines(cmd.OutOrStdout(), "  ", changes)
}

func keysSubmitCommand(dir *fleetDir) *cobra.Command {
	return &cobra.Command{
		Use:   "submit PROPOSAL",
		Short: "Hand the controller a proposal that enough keys have signed",
		Long:  "Hand the controller a proposal that enough keys have signed.\nIf it is for a release, push that again afterwards to roll it out.",
		Args:  cobra.ExactArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			changes, err := client.SubmitProposal(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return reportApplied(cmd, changes)
		}),
	}
}

func warnOn(cmd *cobra.Command) func(string) {
	return func(warning string) { cmd.PrintErrln("Warning: " + cli.Cell(warning) + ".") }
}
