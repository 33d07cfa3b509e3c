package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
)

// fleetDir is the value of --dir.
type fleetDir string

// withClient adapts a command that needs a controller.
func (d *fleetDir) withClient(run func(*cobra.Command, *fleet.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := fleet.NewClient(string(*d))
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
