package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"edged/fleet"
	"edged/internal/cli"
	"edged/ota/keyring"
)

// The commands here need no controller.

const newPassphraseVariable = "EDGECTL_NEW_PASSPHRASE"

func (d *fleetDir) operator() string { return filepath.Join(string(*d), "operator") }

// passphrase is that of the operator's keys, and of any others named.
func (d *fleetDir) passphrase(keyFiles ...string) (string, error) {
	return passphraseOf(slices.Concat(keyFiles, keyring.Files(d.operator())))
}

// passphraseOf asks only at a terminal, and only if a key is encrypted.
func passphraseOf(keyFiles []string) (string, error) {
	if given, set := os.LookupEnv(passphraseVariable); set || !atTerminal() || !slices.ContainsFunc(keyFiles, keyring.Encrypted) {
		return given, nil
	}
	return ask("Passphrase: ")
}

func atTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

func ask(prompt string) (string, error) {
	fmt.Fprint(os.Stderr, prompt)
	defer fmt.Fprintln(os.Stderr)
	answer, err := term.ReadPassword(int(os.Stdin.Fd()))
	return string(answer), err
}

func choosePassphrase(variable string) (string, error) {
	if given, set := os.LookupEnv(variable); set || !atTerminal() {
		return given, nil
	}
	first, err := ask("New passphrase, or none: ")
	if err != nil || first == "" {
		return "", err
	}
	if second, err := ask("Again: "); err != nil || second != first {
		return "", errors.Join(err, errors.New("the passphrases differ: nothing was changed"))
	}
	return first, nil
}

func keysNewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "new FILE",
		Short: "Make a key, and print its public half for 'edgectl keys add'",
		Long:  "Make a key, and print its public half for 'edgectl keys add'.\nIf " + passphraseVariable + " is set, it encrypts the key.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := os.Lstat(args[0]); err == nil {
				return fmt.Errorf("%s already exists, and a key is never overwritten: choose another name", args[0])
			}
			passphrase, err := choosePassphrase(passphraseVariable)
			if err != nil {
				return err
			}
			key, err := keyring.Generate(args[0], passphrase)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), keyring.FormatPublic(keyring.Public(key)))
			return err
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
				if files = keyring.Files(dir.operator()); len(files) == 0 {
					return fmt.Errorf("%s holds no keys: name the files", dir.operator())
				}
			}
			old, err := passphraseOf(files)
			if err != nil {
				return err
			}
			keys := make([]ed25519.PrivateKey, len(files))
			for i, file := range files {
				if keys[i], err = keyring.Load(file, old); err != nil {
					return err
				}
			}
			chosen, err := choosePassphrase(newPassphraseVariable)
			if err != nil {
				return err
			}
			for i, file := range files {
				if err := keyring.Save(file, keys[i], chosen); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), "Changed "+cli.Cell(file)+".")
			}
			return nil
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
	var keyFile string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "sign PROPOSAL",
		Short: "Say what a proposal changes, and add this machine's signatures to it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			proposal, err := keyring.LoadProposal(args[0])
			if err != nil {
				return err
			}
			ring, err := signingRing(cmd, dir, keyFile, proposal)
			if err != nil {
				return err
			}
			if err := ring.Follow(proposal.Base.Roots); err != nil {
				return err
			}
			changes, err := ring.Review(proposal)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "The proposal:")
			if err := printLines(cmd.OutOrStdout(), "  ", changes); err != nil || dryRun {
				return err
			}
			lacks, err := ring.Endorse(&proposal)
			if err == nil {
				err = proposal.Save(args[0])
			}
			if err != nil {
				return err
			}
			next := "It is ready for 'edgectl keys submit'."
			if lacks != "" {
				next = "It still needs " + lacks + "."
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Signed. "+next)
			return err
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "sign with the key in this `FILE`, instead of those in the operator's folder")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what it changes")
	return cmd
}

func signingRing(cmd *cobra.Command, dir *fleetDir, keyFile string, proposal keyring.Proposal) (*keyring.Ring, error) {
	if keyFile == "" {
		passphrase, err := dir.passphrase()
		if err != nil {
			return nil, err
		}
		return keyring.Open(dir.operator(), passphrase)
	}
	passphrase, err := passphraseOf([]string{keyFile})
	if err != nil {
		return nil, err
	}
	ring, firstUse, err := keyring.OpenBeside(keyFile, passphrase, proposal)
	if err == nil && firstUse {
		warnOn(cmd)("from now on this key trusts the root " + ring.Fingerprint() + ": check that 'edgectl keys list' shows the same")
	}
	return ring, err
}
