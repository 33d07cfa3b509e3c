package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"edged/client"
	"edged/internal/cli"
)

func pinCommand() *cobra.Command {
	var socket string
	var unpin bool
	cmd := &cobra.Command{
		Use:   "pin MODEL (VARIANT | --clear)",
		Short: "Hold a model on one variant until the daemon stops",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			model, variant := args[0], strings.TrimSpace(append(args, "")[1])
			if unpin == (variant != "") {
				return cli.Usagef("give either a variant or --clear: 'edged status' lists the variants")
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), statusTimeout)
			defer cancel()
			if err := client.New(socket).Pin(ctx, model, variant); err != nil {
				return err
			}
			message := fmt.Sprintf("%s is pinned to %s.", model, variant)
			if unpin {
				message = model + " is no longer pinned on this device."
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), cli.Cell(message))
			return err
		},
	}
	cmd.Flags().StringVar(&socket, "socket", "", socketUsage)
	cmd.Flags().BoolVar(&unpin, "clear", false, "let the governor choose again")
	return cmd
}
