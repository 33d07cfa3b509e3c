package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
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

// deviceDetail is an entry of 'edgectl devices --json', with the device's last events.
type deviceDetail struct {
	fleet.Device
	Events []fleet.Event `json:"events"`
}

func deviceCommand(dir *fleetDir) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "device NAME",
		Short: "Show one device's health, models and last events",
		Long:  "Show one device's health, models and last events, as the controller knows them. The device need not be online.",
		Args:  oneDevice,
	}
	return listing(dir, cmd, func(cmd *cobra.Command, client *fleet.Client, args []string) (detail deviceDetail, err error) {
		detail.Device, err = client.Device(cmd.Context(), args[0])
		if err != nil {
			return detail, err
		}
		detail.Events, err = client.Events(cmd.Context(), detail.Device)
		return detail, err
	}, printDevice)
}

func oneDevice(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return cli.Usagef("give the name of one device, in quotes if it has spaces: 'edgectl devices' lists them")
	}
	return nil
}

func printDevice(w io.Writer, d deviceDetail) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, fact := range factsOf(d.Device) {
		fmt.Fprintf(table, "%s\t%s\n", fact.label, cli.Cell(fact.text))
	}
	if len(d.Models) > 0 {
		fmt.Fprintln(table, "\nMODEL\tVERSION\tVARIANT\tBACKEND\tREQUESTS\tERRORS\tRESTARTS\tP50\tP99")
	}
	for _, m := range d.Models {
		variant := m.Variant
		if m.Fallback {
			variant += " (stepped down)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%d\t%s\t%s\n", cli.Cell(m.Name), cli.Cell(m.Version), cli.Cell(variant), cli.Cell(m.Backend),
			m.Requests, m.Errors, m.Restarts, latencyCell(m.LatencyP50Ms), latencyCell(m.LatencyP99Ms))
	}
	if len(d.Events) > 0 {
		fmt.Fprintln(table, "\nWHEN\tKIND\tEVENT")
	}
	for _, e := range d.Events {
		fmt.Fprintf(table, "%s\t%s\t%s\n", human.Ago(e.Time), cli.Cell(e.Kind), cli.Cell(e.Text))
	}
	return table.Flush()
}

func latencyCell(ms float64) string {
	if ms == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f ms", ms)
}

type fact struct{ label, text string }

func factsOf(d fleet.Device) (facts []fact) {
	// add leaves out the parts that are empty, and a fact that has no others.
	add := func(label string, parts ...string) {
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
		if len(parts) > 0 {
			facts = append(facts, fact{label, strings.Join(parts, ", ")})
		}
	}
	add("Device", d.Name, "ID "+d.ID)
	add("Status", describePresence(d))
	add("edged", d.Version, d.Arch)
	add("Board", d.Board, d.GPU)
	add("Heat", reading("%.1f °C", d.TemperatureC), reading("limit %g °C", d.LimitC))
	add("Power", reading("%.1f W", d.PowerW))
	if d.MemoryTotalBytes > 0 {
		add("Memory", human.Bytes(d.MemoryUsedBytes)+" used of "+human.Bytes(d.MemoryTotalBytes))
	}
	if d.DiskTotalBytes > 0 {
		add("Disk", human.Bytes(d.DiskFreeBytes)+" free of "+human.Bytes(d.DiskTotalBytes))
	}
	add("Labels", pairs(d.Labels)...)
	add("Settings", pairs(d.Settings)...)
	for _, u := range d.Updates {
		if u.State != protocol.Refused && u.State != protocol.Failed { // those are among the problems
			add("Update", strings.TrimSuffix(fmt.Sprintf("%s %s %s: %s", u.Model, u.Version, u.State, u.Reason), ": "))
		}
	}
	if len(d.Models) == 0 && d.LastSeen != nil {
		add("Models", "none")
	}
	problems := problemsOf(d)
	if len(problems) == 0 && d.Online {
		add("Health", "no problems")
	}
	for _, p := range problems {
		add("Problem", string(p.Severity)+": "+problem.Describe(p))
		if p.Remedy != "" {
			add("", "Remedy: "+p.Remedy)
		}
	}
	return facts
}

func describePresence(d fleet.Device) string {
	switch {
	case d.LastSeen == nil:
		return "never seen"
	case d.Online:
		return "online, last report " + human.Ago(*d.LastSeen)
	}
	return fmt.Sprintf("offline; the figures are from its last report, %s (%s)", human.Ago(*d.LastSeen), d.LastSeen.Format(time.RFC3339))
}

func reading(format string, value *float64) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, *value)
}

func pairs(values map[string]string) (list []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		list = append(list, key+"="+values[key])
	}
	return list
}
