package main

import (
	"github.com/spf13/cobra"

	"edged/agent"
)

func doctorCommand() *cobra.Command {
	options := agent.Options{WorkerArgs: []string{workerName}}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this device, and say how to fix what is wrong",
		Long: `Check the driver, device permissions, sensors, clock, disk, broker and certificates, and run a small
model on each back end. The problems that 'edged status' lists are shown too.
With sudo it looks as the service's user, whose permissions are the ones that count.
The output holds no keys or tokens, and is meant for bug reports. It exits 1 if anything is marked FAIL.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := actAsService(&options); err != nil {
				return err
			}
			return agent.Doctor(cmd.Context(), options, cmd.OutOrStdout())
		},
	}
	deviceFlags(cmd, &options)
	return cmd
}
