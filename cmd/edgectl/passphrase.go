package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/term"

	"edged/fleet"
)

const (
	passphraseVariable    = "EDGECTL_PASSPHRASE"
	newPassphraseVariable = "EDGECTL_NEW_PASSPHRASE"
)

// passphrase is that of the operator's keys, and of any others named.
func (d *fleetDir) passphrase(keyFiles ...string) (string, error) {
	return passphraseOf(slices.Concat(keyFiles, fleet.KeyFiles(string(*d))))
}

// passphraseOf asks only at a terminal, and only if a key is encrypted.
func passphraseOf(keyFiles []string) (string, error) {
	given, set := os.LookupEnv(passphraseVariable)
	if set || !atTerminal() || !fleet.NeedPassphrase(keyFiles) {
		return given, nil
	}
	return ask("Passphrase: ")
}

func choosePassphrase(variable string) (string, error) {
	given, set := os.LookupEnv(variable)
	if set || !atTerminal() {
		return given, nil
	}
	first, err := ask("New passphrase, or none: ")
	if err != nil || first == "" {
		return "", err
	}
	second, err := ask("Again: ")
	if err != nil || second != first {
		return "", errors.Join(err, errors.New("the passphrases differ: nothing was changed"))
	}
	return first, nil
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
