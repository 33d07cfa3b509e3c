// Command fleet-sim runs edged's production agent on simulated boards.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"edged/fleet-sim/internal/demo"
	"edged/internal/cli"
)

func main() {
	root := &cobra.Command{
		Use:   "fleet-sim",
		Short: "Run real edged agents on simulated boards",
	}
	root.AddCommand(joinCommand(), thermalCommand(), &cobra.Command{
		Use:   "demo",
		Short: "Show the whole loop on this machine, checking each step",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout()) },
	})
	os.Exit(cli.Run(root))
}
