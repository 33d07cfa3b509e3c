package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
)

// change holds the flags of every command that starts or follows a rollout.
type change struct {
	fleet.PushOptions
	gates []string
}

func (c *change) addWaitFlags(cmd *cobra.Command, until string) {
	cmd.Flags().BoolVar(&c.Wait, "wait", false, until)
	cmd.Flags().BoolVar(&c.SkipOffline, "skip-offline", false, "with --wait, do not wait for offline devices")
	cmd.Flags().DurationVar(&c.Timeout, "timeout", 10*time.Minute, "with --wait, how long to wait, not counting soaks; 0 means for ever")
}

func (c *change) addFlags(cmd *cobra.Command) {
	c.addWaitFlags(cmd, "exit 0 only once every targeted device has it, and 1 if one refuses it or the rollout stops")
	cmd.Flags().BoolVar(&c.AllAtOnce, "all-at-once", false, "send it to every device without trying it on a few first")
	cmd.Flags().Var((*selection)(&c.Plan.Where), "where", whereUsage)
	cmd.Flags().StringSliceVar(&c.Plan.Waves, "waves", nil, "running `TOTALS` of devices, such as 3,10%,50% (default: by the size of the fleet)")
	cmd.Flags().StringVar(&c.Plan.Soak, "soak", "", "the `TIME` for which the gates watch each wave (default: with traffic, until the evidence is enough and for up to 5m)")
	cmd.Flags().StringSliceVar(&c.gates, "gate", nil, "`NAME=LIMIT` or NAME=off, for errors, crashes, latency, temperature, fallback, silence or deadline; answers is on or off")
}

const whereUsage = "only the devices that match, such as 'site=north,board=*jetson*,memory>=4GB'"

// selection is the value of --where. Giving it twice narrows it, and an empty one is refused rather than taken for the whole fleet.
type selection string

func (s *selection) String() string { return string(*s) }
func (*selection) Type() string     { return "SELECTOR" }
func (s *selection) Set(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty: write KEY=VALUE, or leave it out for every device")
	}
	*s = selection(strings.TrimPrefix(string(*s)+","+text, ","))
	return nil
}

func (c *change) check(cmd *cobra.Command) error {
	if c.Timeout < 0 {
		return cli.Usagef("--timeout cannot be negative")
	}
	if !c.Wait && (c.SkipOffline || cmd.Flags().Changed("timeout")) {
		return cli.Usagef("--timeout and --skip-offline adjust --wait: add it")
	}
	c.Plan.Gates = map[string]string{}
	for _, gate := range c.gates {
		name, limit, found := strings.Cut(gate, "=")
		if c.Plan.Gates[name] = limit; !found {
			return cli.Usagef("--gate takes NAME=LIMIT, such as latency=30%%, not %q", gate)
		}
	}
	return nil
}

// run narrates whatever start sets going.
func (c *change) run(cmd *cobra.Command, opening func(fleet.Rollout) string, start func(fleet.PushOptions) (fleet.Rollout, error)) error {
	if err := c.check(cmd); err != nil {
		return err
	}
	narrator := newNarrator(cmd.OutOrStdout(), c.Wait, opening)
	c.Progress = narrator.tell
	rollout, err := start(c.PushOptions)
	if narrator.finish(); err == nil && !c.Wait && len(rollout.Targets) > 0 {
		fmt.Fprintf(narrator.out, "Follow it with 'edgectl rollouts %d'.\n", rollout.ID)
	}
	if len(rollout.Unjudged) > 0 {
		fmt.Fprintf(narrator.out, "Not judged, since too few devices had figures to compare: %s.\n", cli.Cell(strings.Join(rollout.Unjudged, ", ")))
	}
	if kept := slices.IndexFunc(rollout.Targets, func(t fleet.Target) bool { return t.Kept }); kept >= 0 {
		fmt.Fprintf(narrator.out, "Devices with no other release of %[1]s, such as %[2]s, keep this one: push another, or run 'edgectl retire %[1]s'.\n",
			rollout.Model, cli.Cell(rollout.Targets[kept].Device))
	}
	return asUsage(err)
}

func rollingOut(r fleet.Rollout) string { return "Rolling out " + r.Title() + "." + describePlan(r) }

func changeCommand(dir *fleetDir, cmd *cobra.Command, start func(*cobra.Command, *fleet.Client, string, fleet.PushOptions) (fleet.Rollout, error)) *cobra.Command {
	var c change
	c.addFlags(cmd)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
		return c.run(cmd, rollingOut, func(options fleet.PushOptions) (fleet.Rollout, error) {
			return start(cmd, client, strings.TrimSpace(args[0]), options)
		})
	})
	return cmd
}

// settingKey folds the case of all but a model's name.
func settingKey(text string) string {
	kind, model, isPin := strings.Cut(strings.TrimSpace(text), ".")
	if kind = strings.ReplaceAll(strings.ToLower(kind), "-", "_"); isPin {
		return kind + "." + model
	}
	return kind
}

func settingCommands(dir *fleetDir) []*cobra.Command {
	return []*cobra.Command{
		changeCommand(dir, &cobra.Command{
			Use:   "set KEY=VALUE",
			Short: "Roll a device setting out",
			Long: `Roll a device setting out, in waves and under gates like a release. It overrides edged.toml.

  limit_c=70        the temperature to stay under
  limit_w=10        the power to stay under, in watts
  pin.MODEL=slim    the variant that a model serves
  interval=30s      the time between reports`,
		}, func(cmd *cobra.Command, client *fleet.Client, arg string, options fleet.PushOptions) (fleet.Rollout, error) {
			key, value, _ := strings.Cut(arg, "=")
			if value = strings.TrimSpace(value); value == "" {
				return fleet.Rollout{}, cli.Usagef("%q has no value: write KEY=VALUE, or use 'edgectl unset'", arg)
			}
			return client.Set(cmd.Context(), settingKey(key), value, options)
		}),
		changeCommand(dir, &cobra.Command{Use: "unset KEY", Short: "Hand a setting back to each device's own configuration"},
			func(cmd *cobra.Command, client *fleet.Client, key string, options fleet.PushOptions) (fleet.Rollout, error) {
				return client.Set(cmd.Context(), settingKey(key), "", options)
			}),
		changeCommand(dir, &cobra.Command{Use: "retire MODEL", Short: "Take a model off the devices"},
			func(cmd *cobra.Command, client *fleet.Client, model string, options fleet.PushOptions) (fleet.Rollout, error) {
				return client.Retire(cmd.Context(), model, options)
			}),
	}
}
