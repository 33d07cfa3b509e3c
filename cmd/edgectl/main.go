// Command edgectl runs a fleet's controller and drives it.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/fleet"
	"edged/internal/cli"
	"edged/internal/task/chat"
	"edged/internal/task/fit"
	"edged/internal/task/selftest"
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
	fleet.AddCommands(root, checkModel, selftest.Make, fit.Least)
	root.AddCommand(newCommand(), optimizeCommand())
	return cli.Run(root)
}

func checkModel(file string) error {
	if _, _, err := engine.Check(file); err != nil || !engine.IsLanguageModel(file) {
		return err
	}
	return chat.Check(file)
}
