package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
	"edged/internal/human"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

func labelCommand(dir *fleetDir) *cobra.Command {
	var where selection
	cmd := &cobra.Command{
		Use:     "label [NAME] KEY=VALUE...",
		Short:   "Label a device, or all that match, for rollouts to select",
		Example: "  edgectl label gate-3 site=north ring=early\n  edgectl label --where 'name=gate-*' ring=    # an empty value removes a label",
		Args:    cobra.MinimumNArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			name, labels := "", map[string]string{}
			if !strings.Contains(args[0], "=") {
				name, args = args[0], args[1:]
			}
			for _, arg := range args {
				key, value, found := strings.Cut(arg, "=")
				if labels[key] = value; !found {
					return cli.Usagef("%q is not a label: write KEY=VALUE, or KEY= to remove one", arg)
				}
			}
			if len(labels) == 0 {
				return cli.Usagef("give at least one KEY=VALUE; 'edgectl devices --json' shows the labels")
			}
			changed, err := client.Label(cmd.Context(), name, string(where), labels)
			if err != nil {
				return asUsage(err)
			}
			return say(cmd, "Devices labelled: %d.", changed)
		}),
	}
	cmd.Flags().Var(&where, "where", whereUsage)
	return cmd
}

func devicesCommand(dir *fleetDir) *cobra.Command {
	var where selection
	cmd := &cobra.Command{Use: "devices", Short: "List the devices, what they serve, and their problems"}
	cmd.Flags().Var(&where, "where", whereUsage)
	return listing(dir, cmd, func(cmd *cobra.Command, client *fleet.Client, _ []string) ([]fleet.Device, error) {
		return client.DevicesWhere(cmd.Context(), string(where))
	}, func(w io.Writer, devices []fleet.Device) error {
		if len(devices) == 0 && where != "" {
			return say(cmd, "No device matches %s.", where)
		}
		return printDevices(w, devices, time.Now())
	})
}

func printDevices(w io.Writer, devices []fleet.Device, now time.Time) error {
	if len(devices) == 0 {
		_, err := fmt.Fprintln(w, "No device is enrolled. Get a token from 'edgectl token', and give it to 'edged enroll' on a device.")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATUS\tTEMP\tMEMORY\tMODEL\tVERSION\tVARIANT\tBACKEND\tP99")
	var notes strings.Builder
	for _, d := range devices {
		name, lead := cli.Cell(d.Name), deviceCells(d, now)
		if len(d.Models) == 0 {
			fmt.Fprintf(table, "%s\t-\t-\t-\t-\t-\n", lead)
		}
		for _, m := range d.Models {
			p99 := "-"
			if m.LatencyP99Ms > 0 {
				p99 = fmt.Sprintf("%.1f ms", m.LatencyP99Ms)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", lead, cli.Cell(m.Name), cli.Cell(m.Version), cli.Cell(m.Variant), cli.Cell(m.Backend), p99)
			lead = "\t\t\t"
		}
		for _, u := range d.Updates {
			if u.State == protocol.Refused || u.State == protocol.Failed {
				continue // it is among the problems
			}
			note := strings.TrimSuffix(fmt.Sprintf("%s %s %s: %s", u.Model, u.Version, u.State, u.Reason), ": ")
			fmt.Fprintf(&notes, "\n%s: %s", name, cli.Cell(note))
		}
	}
	if notes.Len() > 0 {
		fmt.Fprintln(table, notes.String())
	}
	printProblems(table, devices, now)
	return table.Flush()
}

// printProblems lists every device's problems, and then each remedy once, since a fleet's devices often share them.
func printProblems(table *tabwriter.Writer, devices []fleet.Device, now time.Time) {
	var rows, remedies strings.Builder
	given := map[string]bool{}
	for _, d := range devices {
		for _, p := range problemsOf(d) {
			age := "-"
			if !p.Since.IsZero() {
				age = human.Age(now.Sub(p.Since))
			}
			fmt.Fprintf(&rows, "%s\t%s\t%s\t%s\t%s\n", cli.Cell(d.Name), cli.Cell(string(p.Severity)), cli.Cell(p.Code), age, cli.Cell(p.Text))
			remedy := cli.Cell(p.Code) + "\t" + cli.Cell(p.Remedy) + "\n"
			if !given[remedy] {
				given[remedy] = true
				remedies.WriteString(remedy)
			}
		}
	}
	if rows.Len() > 0 {
		fmt.Fprintf(table, "\nNAME\tSEVERITY\tCODE\tFOR\tPROBLEM\n%s\nCODE\tREMEDY\n%s", &rows, &remedies)
	}
}

// problemsOf goes by the alerts where the controller is from before the list.
func problemsOf(d fleet.Device) (list []problem.Problem) {
	if d.Health != nil {
		return d.Health
	}
	for _, alert := range d.Alerts {
		list = append(list, problem.New(alert.Code, "", "%s", alert.Text))
	}
	return list
}

func deviceCells(d fleet.Device, now time.Time) string {
	status, temperature, memory := "never seen", "-", "-"
	if d.Online {
		status = "online"
	} else if d.Reconnecting {
		status = "reconnecting"
	} else if d.LastSeen != nil {
		status = "offline " + human.Age(now.Sub(*d.LastSeen))
	}
	if d.TemperatureC != nil {
		temperature = fmt.Sprintf("%.1f °C", *d.TemperatureC)
	}
	if d.MemoryTotalBytes > 0 {
		memory = fmt.Sprintf("%d/%d MiB", d.MemoryUsedBytes>>20, d.MemoryTotalBytes>>20)
	}
	return strings.Join([]string{cli.Cell(d.Name), status, temperature, memory}, "\t")
}
