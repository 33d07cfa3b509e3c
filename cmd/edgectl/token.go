package main

import (
	"encoding/json"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
)

func tokenCommand(dir *fleetDir) *cobra.Command {
	var uses int
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print a token for 'edged enroll'",
		Args:  cobra.NoArgs,
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, _ []string) error {
			if lifetime < time.Second {
				return cli.Usagef("--expires must be at least 1s")
			}
			token, err := client.Token(cmd.Context(), uses, lifetime)
			if err != nil {
				return asUsage(err)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
			return err
		}),
	}
	cmd.Flags().IntVar(&uses, "uses", 1, "how many devices it admits")
	cmd.Flags().DurationVar(&lifetime, "expires", 24*time.Hour, "how long it lasts")
	cmd.AddCommand(tokenListCommand(dir), tokenRevokeCommand(dir))
	return cmd
}

func tokenListCommand(dir *fleetDir) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the enrolment tokens",
		Args:  cobra.NoArgs,
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, _ []string) error {
			tokens, err := client.EnrolmentTokens(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(tokens)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ID\tUSES LEFT\tEXPIRES")
			for _, token := range tokens {
				expires := token.Expires.Format(time.RFC3339)
				if time.Now().After(token.Expires) {
					expires = "expired"
				}
				fmt.Fprintf(table, "%s\t%d\t%s\n", cli.Cell(token.ID), token.UsesLeft, expires)
			}
			return table.Flush()
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func tokenRevokeCommand(dir *fleetDir) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID|TOKEN",
		Short: "Stop a token from admitting more devices",
		Args:  cobra.ExactArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			if err := client.RevokeEnrolmentToken(cmd.Context(), args[0]); err != nil {
				return asUsage(err)
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "Revoked. The devices that it admitted stay: 'edgectl remove' cuts one off.")
			return err
		}),
	}
}
