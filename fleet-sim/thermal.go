package main

import (
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"edged/fleet-sim/internal/thermal"
	"edged/internal/cli"
	"edged/internal/protocol/boardreport"
)

const maxCases, maxWarmer = 100_000, 60

func thermalCommand() *cobra.Command {
	var board, scenario, svg, report string
	var warmer float64
	var seed uint64
	var vary, cases int
	var compare, tune bool
	cmd := &cobra.Command{
		Use:   "thermal",
		Short: "Run the governor on a simulated board, beside no governor, a threshold and an oracle",
		Example: `  fleet-sim thermal --board pi5 --scenario fan-failure --svg heat.svg
  fleet-sim thermal --report report.json --warmer 15
  fleet-sim thermal --compare
  fleet-sim thermal --compare --board random`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			board, scenario = tidy(board), tidy(scenario)
			given := cmd.Flags().Changed
			switch {
			case !compare && (tune || given("cases")):
				return cli.Usagef("--cases and --tune need --compare")
			case cases < 1 || cases > maxCases:
				return cli.Usagef("--cases is %d: use 1 to %d", cases, maxCases)
			case vary < 0 || vary > 90:
				return cli.Usagef("--vary is %d: use 0 to 90", vary)
			case given("warmer") && report == "":
				return cli.Usagef("--warmer needs --report")
			case !(math.Abs(warmer) <= maxWarmer):
				return cli.Usagef("--warmer is %g: use -%d to %[2]d", warmer, maxWarmer)
			case board == thermal.Random && (given("scenario") || given("vary")):
				return cli.Usagef("--board %s draws everything from --seed: leave out --scenario and --vary", board)
			case compare && board == thermal.Random:
				family, err := thermal.CompareRandom(cmd.Context(), cases, tune)
				if err != nil {
					return err
				}
				return family.Print(cmd.OutOrStdout())
			case compare && given("board"):
				return cli.Usagef("--compare takes all the named boards, or --board %s", thermal.Random)
			case compare:
				comparison, err := thermal.Compare(cmd.Context(), cases, tune)
				if err != nil {
					return err
				}
				return comparison.Print(cmd.OutOrStdout())
			}
			c, err := thermal.NewCase(board, scenario, seed, float64(vary)/100)
			if err != nil {
				return cli.Usagef("%w", err)
			}
			if given("report") {
				if c, err = replay(cmd, report, scenario, seed, float64(vary)/100, warmer); err != nil {
					return err
				}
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
	flags.StringVar(&board, "board", "pi5", strings.Join(thermal.Boards(), ", ")+", or "+thermal.Random)
	flags.StringVar(&report, "report", "", "replay the board in this `FILE` from 'edged report --json'")
	flags.Float64Var(&warmer, "warmer", 0, "make the reported board's room this many `DEGREES` warmer")
	flags.StringVar(&scenario, "scenario", "camera", strings.Join(thermal.Scenarios, ", "))
	flags.Uint64Var(&seed, "seed", 1, "of the requests, the noise and any variation")
	flags.IntVar(&vary, "vary", 0, "vary each parameter by up to this `PERCENT`")
	flags.StringVar(&svg, "svg", "", "draw temperature, variant and latency in `FILE`")
	flags.BoolVar(&compare, "compare", false, "print a table over many varied boards and scenarios instead")
	flags.IntVar(&cases, "cases", 540, "how many, for --compare")
	flags.BoolVar(&tune, "tune", false, "tune the threshold afresh, for --compare")
	for _, single := range []string{"report", "scenario", "seed", "vary", "svg"} {
		cmd.MarkFlagsMutuallyExclusive("compare", single)
	}
	cmd.MarkFlagsMutuallyExclusive("board", "report")
	return cmd
}

func tidy(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func replay(cmd *cobra.Command, path, scenario string, seed uint64, spread, warmerC float64) (*thermal.Case, error) {
	report, err := boardreport.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, err := thermal.Replay(report, scenario, seed, spread, warmerC)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if thermal.Rough(report) {
		fmt.Fprintln(cmd.ErrOrStderr(), "The report's heat run was too short to bound all of the board's figures, so this takes the likeliest.")
	}
	return c, nil
}
