// Package command holds the commands of edgectl that concern a fleet.
package command

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"edged/fleet/internal/operator"
	"edged/internal/cli"
)

const passphraseVariable = "EDGECTL_PASSPHRASE"

// Engine is what signing a release needs of the engine, which the controller does not link.
type Engine struct {
	Check    func(file string) error
	SelfTest func(file string) ([]byte, error)
	Load     operator.Load
}

// Add gives root the commands, and their --dir flag.
func Add(root *cobra.Command, engine Engine) {
	var dir fleetDir
	root.PersistentFlags().StringVar((*string)(&dir), "dir", defaultDir(), "the fleet's folder; also EDGECTL_DIR")
	root.AddCommand(initCommand(&dir), serveCommand(&dir), tokenCommand(&dir), pushCommand(&dir, engine), devicesCommand(&dir), removeCommand(&dir))
	root.AddCommand(keysCommand(&dir), bundleCommand(&dir, engine), labelCommand(&dir))
	root.AddCommand(rolloutCommands(&dir)...)
	root.AddCommand(operationCommands(&dir)...)
}

// fleetDir is the value of --dir.
type fleetDir string

// withClient adapts a command that needs a controller.
func (d *fleetDir) withClient(run func(*cobra.Command, *operator.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := operator.NewClient(string(*d))
		if err != nil {
			return err
		}
		return run(cmd, client, args)
	}
}

func defaultDir() string {
	if dir := os.Getenv("EDGECTL_DIR"); dir != "" {
		return dir
	}
	home, err := os.UserHomeDir()
	if err != nil || os.Geteuid() == 0 {
		return "/var/lib/edgectl"
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "edgectl")
	}
	return filepath.Join(home, ".local", "state", "edgectl")
}

// asUsage reports a wrong argument as wrong usage.
func asUsage(err error) error {
	if errors.Is(err, fs.ErrInvalid) {
		return cli.Usagef("%w", err)
	}
	return err
}
