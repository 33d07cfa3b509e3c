package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
	"edged/internal/journal"
)

func initCommand(dir *fleetDir) *cobra.Command {
	var options fleet.InitOptions
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create a fleet: its keys, database and release repository",
		Long:  "Create a fleet: its keys, database and release repository.\nIf " + passphraseVariable + " is set, it encrypts the operator's signing keys.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Passphrase = os.Getenv(passphraseVariable)
			if err := fleet.Init(string(*dir), options); err != nil {
				return asUsage(err)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Created a fleet in %s. Back it up: devices trust no other keys.\nNext, run 'edgectl serve', and 'edgectl token' for each device.\n", cli.Cell(string(*dir)))
			return err
		},
	}
	cmd.Flags().StringVar(&options.MQTT, "mqtt", "", "`HOST:PORT` for devices' connections (default :8883)")
	cmd.Flags().StringVar(&options.HTTP, "http", "", "`HOST:PORT` for enrolment and the API, over TLS (default :8443)")
	cmd.Flags().StringSliceVar(&options.Advertise, "advertise", nil, "the `HOST` that devices dial (default: the listening host, or this machine's addresses and name)")
	return cmd
}

func serveCommand(dir *fleetDir) *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the controller and its MQTT broker",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fleet.Serve(cmd.Context(), string(*dir), journal.Start(cmd))
		},
	}
}
