package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"edged/agent"
	"edged/internal/cli"
	"edged/internal/plaintext"
)

const maxTokenFileBytes = 64 << 10

func enrollCommand() *cobra.Command {
	var token, tokenFile, name, stateDir string
	cmd := &cobra.Command{
		Use:   "enroll --token TOKEN",
		Short: "Join a fleet, with a token from 'edgectl token'",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if tokenFile != "" {
				text, err := plaintext.ReadFile(tokenFile, maxTokenFileBytes)
				if err != nil {
					return err
				}
				if token = string(plaintext.Normalize(text)); strings.TrimSpace(token) == "" {
					return fmt.Errorf("%s is empty: fill it with what 'edgectl token' prints", tokenFile)
				}
			}
			if strings.TrimSpace(token) == "" {
				return cli.Usagef("--token is missing: 'edgectl token' prints one")
			}
			if err := cmp.Or(checkSudo(stateDir), becomeOwner(stateDir)); err != nil {
				return err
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
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "read the token from `FILE`, where other users cannot see it")
	cmd.MarkFlagsMutuallyExclusive("token", "token-file")
	cmd.Flags().StringVar(&name, "name", "", "this device's `NAME` in the fleet (default the host name)")
	cmd.Flags().StringVar(&stateDir, "state-dir", "", stateDirUsage)
	return cmd
}
