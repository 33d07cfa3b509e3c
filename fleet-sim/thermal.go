package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"edged/fleet-sim/internal/thermal"
	"edged/internal/cli"
)

const maxCases = 100_000

func thermalCommand() *cobra.Command {
	var board, scenario, svg string
	var seed uint64
	var vary, cases int
	var compare, tune bool
	cmd := &cobra.Command{
		Use:   "thermal",
		Short: "Run the governor for a simulated hour, beside no governor, a threshold and an oracle",
		Example: `  fleet-sim thermal --board pi5 --scenario fan-failure --svg heat.svg
  fleet-sim thermal --compare`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case !compare && (tune || cmd.Flags().Changed("cases")):
				return cli.Usagef("--cases and --tune need --compare")
			case cases < 1 || cases > maxCases:
				return cli.Usagef("--cases is %d: use 1 to %d", cases, maxCases)
			case vary < 0 || vary > 90:
				return cli.Usagef("--vary is %d: use 0 to 90", vary)
			case compare:
				comparison, err := thermal.Compare(cmd.Context(), cases, tune)
				if err != nil {
					return err
				}
				return comparison.Print(cmd.OutOrStdout())
			}
			tidy := func(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
			c, err := thermal.NewCase(tidy(board), tidy(scenario), seed, float64(vary)/100)
			if err != nil {
				return cli.Usagef("%w", err)
			}
			result := c.Run()
			if err := result.Print(cmd.OutOrStdout()); err != nil || svg == "" {
				return err
			}
			if err := os.WriteFile(svg, result.SVG(), 0o644); err != nil {
				return fmt.Errorf("write the plot: %w", err)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&board, "board", "pi5", strings.Join(thermal.Boards(), ", "))
	flags.StringVar(&scenario, "scenario", "camera", strings.Join(thermal.Scenarios, ", "))
	flags.Uint64Var(&seed, "seed", 1, "of the requests, the noise and any variation")
	flags.IntVar(&vary, "vary", 0, "vary each parameter by up to this `PERCENT`")
	flags.StringVar(&svg, "svg", "", "draw temperature, variant and latency in `FILE`")
	flags.BoolVar(&compare, "compare", false, "print a table over many varied boards and scenarios instead")
	flags.IntVar(&cases, "cases", 540, "how many, for --compare")
	flags.BoolVar(&tune, "tune", false, "tune the threshold afresh, for --compare")
	for _, single := range []string{"board", "scenario", "seed", "vary", "svg"} {
		cmd.MarkFlagsMutuallyExclusive("compare", single)
	}
	return cmd
}
