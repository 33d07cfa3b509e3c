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
	root.AddCommand(joinCommand(), thermalCommand(), demoCommand())
	os.Exit(cli.Run(root))
}

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "demo", Short: "Show the whole loop on this machine, checking each step", Args: cobra.NoArgs}
	stay := cmd.Flags().Bool("stay", false, "then keep the fleet up, and print a link to its dashboard")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *stay {
			return demo.Stay(cmd.Context(), cmd.OutOrStdout())
		}
		return demo.Run(cmd.Context(), cmd.OutOrStdout())
	}
	return cmd
}
