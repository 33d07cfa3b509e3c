// Command edgectl runs a fleet's controller and drives it.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/fleet"
	"edged/internal/cli"
	"edged/ota"
	"edged/release/fit"
	"edged/release/preflight"
	"edged/release/selftest"
)

func main() { os.Exit(run()) }

func run() int {
	root := &cobra.Command{
		Use:   "edgectl",
		Short: "Sign models, roll them out to edged devices, and watch the fleet",
		Example: `  edgectl init
  edgectl serve &
  edgectl token              # on the device: edged enroll --token TOKEN
  edgectl push model.onnx --wait
  edgectl devices`,
	}
	fleet.AddCommands(root, checkModel, selftest.Make, loadRelease)
	root.AddCommand(newCommand(), optimizeCommand())
	return cli.Run(root)
}

func checkModel(file string) error {
	_, _, err := engine.Check(file)
	return err
}

func loadRelease(ctx context.Context, unsigned *ota.Draft, compare bool) error {
	fingerprint, err := preflight.Check(ctx, unsigned.Dir, unsigned.ModelTOML, preflight.Options{NoCompare: !compare})
	if err != nil {
		return err
	}
	unsigned.MemoryBytes = fit.Least(unsigned.Dir, unsigned.ModelTOML)
	if fingerprint != nil {
		unsigned.Space, err = fingerprint.Encode()
	}
	return err
}
