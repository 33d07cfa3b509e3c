// Command edged runs models on one device.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"edged/internal/cli"
)

func main() { os.Exit(cli.Run(rootCommand())) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "edged",
		Short: "Keep a model answering on this device",
	}
	root.AddCommand(runCommand(), benchCommand(), inspectCommand(), fitCommand(),
		enrollCommand(), importCommand(), serveCommand(), doctorCommand(), reportCommand(), workerCommand(), probeCommand(),
		statusCommand(), topCommand(), pinCommand(), inferCommand(), chatCommand())
	return root
}
