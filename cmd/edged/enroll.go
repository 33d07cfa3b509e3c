package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"edged/agent"
	"edged/internal/cli"
)

func enrollCommand() *cobra.Command {
	var token, name, stateDir string
	cmd := &cobra.Command{
		Use:   "enroll --token TOKEN",
		Short: "Join a fleet, with a token from 'edgectl token'",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if strings.TrimSpace(token) == "" {
				return cli.Usagef("--token is missing: 'edgectl token' prints one")
			}
			enrolled, err := agent.Enroll(cmd.Context(), stateDir, token, strings.TrimSpace(name))
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Enrolled as %s. A running 'edged serve' connects by itself; otherwise start it.\n", cli.Cell(enrolled))
			return err
		},
	}
	cmd.Flags().StringVar(&token, "token", "", "the enrolment `TOKEN`")
	cmd.Flags().StringVar(&name, "name", "", "this device's `NAME` in the fleet (default the host name)")
	cmd.Flags().StringVar(&stateDir, "state-dir", "", stateDirUsage)
	return cmd
}
