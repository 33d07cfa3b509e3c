// Command edgectl runs a fleet's controller and drives it.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"edged/internal/cli"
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
	dir := new(fleetDir)
	root.PersistentFlags().StringVar((*string)(dir), "dir", defaultDir(), "the fleet's folder; also EDGECTL_DIR")
	root.AddCommand(initCommand(dir), serveCommand(dir), tokenCommand(dir), keysCommand(dir))
	root.AddCommand(newCommand(), checkCommand(), optimizeCommand(dir), pushCommand(dir), bundleCommand(dir))
	root.AddCommand(devicesCommand(dir), labelCommand(dir), removeCommand(dir))
	root.AddCommand(diagnosisCommands(dir)...)
	root.AddCommand(rolloutCommands(dir)...)
	root.AddCommand(operationCommands(dir)...)
	return cli.Run(root)
}
