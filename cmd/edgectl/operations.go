package main

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
	"edged/internal/human"
)

func operationCommands(dir *fleetDir) []*cobra.Command {
	return []*cobra.Command{dashboardCommand(dir), accessCommand(dir), auditCommand(dir), backupCommand(dir), restoreCommand(dir), brokerCommand(dir)}
}

// say prints a line, in which what came from users stays text.
func say(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), cli.Printable(fmt.Sprintf(format, args...)))
	return err
}

// group is a command that only holds others. Cobra would answer a mistyped one with help and success.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func dashboardCommand(dir *fleetDir) *cobra.Command {
	return &cobra.Command{
		Use:   "dashboard",
		Short: "Print a link that signs a browser in to the dashboard, once and within ten minutes",
		Args:  cobra.NoArgs,
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, _ []string) error {
			link, err := client.DashboardLink(cmd.Context())
			if err != nil {
				return err
			}
			return say(cmd, "%s", link)
		}),
	}
}

func accessCommand(dir *fleetDir) *cobra.Command {
	var role string
	add := &cobra.Command{
		Use:   "add NAME",
		Short: "Print a new token for the dashboard, the API, Prometheus or EDGECTL_TOKEN",
		Args:  cobra.ExactArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			token, err := client.Grant(cmd.Context(), args[0], role)
			if err != nil {
				return asUsage(err)
			}
			return say(cmd, "%s", token)
		}),
	}
	add.Flags().StringVar(&role, "role", "viewer", "viewer, who may look, or operator, who may also change the fleet")
	revoke := &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a token, and sign its browsers out",
		Args:  cobra.ExactArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			if err := client.Revoke(cmd.Context(), args[0]); err != nil {
				return err
			}
			return say(cmd, "Revoked the token of %s.", args[0])
		}),
	}
	list := listing(dir, &cobra.Command{Use: "list", Short: "List who has a token"},
		func(cmd *cobra.Command, client *fleet.Client, _ []string) ([]fleet.Holder, error) {
			return client.Holders(cmd.Context())
		},
		func(w io.Writer, holders []fleet.Holder) error {
			return writeTable(w, holders, "", "NAME\tROLE\tCREATED", func(h fleet.Holder) []any { return []any{h.Name, h.Role, human.Ago(h.Created)} })
		})
	return group("access", "Manage the tokens of viewers and operators", add, list, revoke)
}

func auditCommand(dir *fleetDir) *cobra.Command {
	cmd := &cobra.Command{Use: "audit [TEXT]", Short: "Show who changed what, newest first", Args: cobra.ArbitraryArgs}
	limit := cmd.Flags().Int("limit", 50, "how many of the latest entries to show")
	return listing(dir, cmd, func(cmd *cobra.Command, client *fleet.Client, args []string) ([]fleet.AuditEntry, error) {
		return client.Audit(cmd.Context(), strings.Join(args, " "), *limit)
	}, func(w io.Writer, entries []fleet.AuditEntry) error {
		return writeTable(w, entries, "The audit log has no such entry.", "TIME\tACTOR\tACTION\tSUBJECT\tDETAIL", func(e fleet.AuditEntry) []any {
			if e.Refusal != "" {
				e.Detail = "refused: " + e.Refusal
			}
			return []any{e.Time.Local().Format(time.DateTime), e.Actor, e.Action, e.Subject, e.Detail}
		})
	})
}

func brokerCommand(dir *fleetDir) *cobra.Command {
	config := &cobra.Command{
		Use:   "config FOLDER",
		Short: "Write the configuration and certificates of each [[broker]] in fleet.toml",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := fleet.WriteBrokerConfig(string(*dir), args[0])
			if err != nil {
				return err
			}
			return say(cmd, "Copy each folder to the same path on its machine, and start the broker there as the first lines of these files say:\n  %s", strings.Join(files, "\n  "))
		},
	}
	var lifetime time.Duration
	observer := &cobra.Command{
		Use:   "observer FOLDER",
		Short: "Write credentials with which mosquitto_sub can read what devices publish",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			address, err := fleet.WriteObserver(string(*dir), args[0], lifetime)
			if err != nil {
				return asUsage(err)
			}
			host, port, _ := net.SplitHostPort(address)
			quoted := func(name string) string {
				return "'" + strings.ReplaceAll(filepath.Join(args[0], name), "'", `'\''`) + "'"
			}
			return say(cmd, "mosquitto_sub -h %s -p %s --cafile %s --cert %s --key %s -v -t 'edged/up/#'",
				host, port, quoted("ca.crt"), quoted("observer.crt"), quoted("observer.key"))
		},
	}
	observer.Flags().DurationVar(&lifetime, "expires", 24*time.Hour, "how long they last")
	return group("broker", "Set up an external broker, or listen to any", config, observer)
}
