package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
)

func removeCommand(dir *fleetDir) *cobra.Command {
	var keepTokens bool
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Cut a device off from the fleet and free its name",
		Long: `Cut a device off from the fleet and free its name. It can enrol again only with a token made afterwards.
The enrolment tokens that it has used are closed, since it could come back with one under a new key.`,
		Args: cobra.ExactArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			removal, err := client.Remove(cmd.Context(), args[0], keepTokens)
			if err != nil {
				return err
			}
			return say(cmd, "%s", describeRemoval(args[0], removal))
		}),
	}
	cmd.Flags().BoolVar(&keepTokens, "keep-tokens", false, "leave the enrolment tokens that it used open to other devices, if it is in safe hands")
	return cmd
}

func describeRemoval(name string, removal fleet.Removal) string {
	lines := []string{fmt.Sprintf("Removed %s. It goes on serving the models that it has.", cli.Cell(name))}
	if removal.ID == "" { // the first release's controller bars nothing
		return lines[0]
	}
	lines = append(lines, "To enrol again, it needs a token made from now on.")
	for _, token := range removal.Tokens {
		format := "Token %s, which it had used, stays open with %d uses left: whoever has the device can enrol under a new key until you run 'edgectl token revoke %[1]s'."
		if removal.TokensClosed {
			format = "Closed token %s, which it had used and could use again under a new key. The devices that it admitted stay. For those still to enrol, run 'edgectl token --uses %d'."
		}
		lines = append(lines, fmt.Sprintf(format, token.ID, token.UsesLeft))
	}
	return strings.Join(lines, "\n")
}
