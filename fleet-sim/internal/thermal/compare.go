package thermal

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"

	"golang.org/x/sync/errgroup"

	"edged/agent/governor"
)

const (
	// Tuning uses the first seeds and the usual parameters. Evaluation uses neither.
	tuningCases      = 54
	evaluationSeed   = 3_000_000
	evaluationSpread = 0.5

	// What a governor must achieve wherever the oracle avoids throttling.
	mostThrottled, leastInBudget, leastOfOracle = 0.001, 0.99, 0.95
	// The oracle also runs this far under the limit, to show what even a slight margin costs.
	slightMarginC = 0.1
)

// The contenders, as indexes into a trial's outcomes.
const (
	none = iota
	fixed
	ours
	contenders
	// Where another process heats the board, edged also runs without the accounts that show it.
	unaware        = contenders
	cautiousOracle = contenders + 1
	outcomes       = contenders + 2
)

var contenderNames = [contenders]string{"no governor", "threshold", "edged"}

// drawn is the case of one seed. Boards and scenarios take turns.
func drawn(seed uint64, spread float64) *Case {
	n := uint64(len(boards))
	return newCase(boards[seed%n], Scenarios[seed/n%uint64(len(Scenarios))], seed, spread)
}

// trial is one case's results. The case itself is large, and is drawn again when needed.
type trial struct {
	seed            uint64
	draw            func(seed uint64) *Case
	board, scenario string
	verdict
	outcomes [outcomes]Outcome
}

func (t *trial) contested() bool { return t.avoidable && !t.needless }

func each(ctx context.Context, trials []*trial, do func(*trial, *Case)) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, t := range trials {
		group.Go(func() error {
			if ctx.Err() == nil {
				do(t, t.draw(t.seed))
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func judged(ctx context.Context, draw func(seed uint64) *Case, first uint64, count int) ([]*trial, error) {
	trials := make([]*trial, count)
	for i := range trials {
		trials[i] = &trial{seed: first + uint64(i), draw: draw}
	}
	return trials, each(ctx, trials, func(t *trial, c *Case) { t.board, t.scenario, t.verdict = c.Board(), c.Scenario, c.judge() })
}

func where(trials []*trial, keep func(*trial) bool) []*trial {
	return slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return !keep(t) })
}

// Comparison is every contender's results on the evaluation cases.
type Comparison struct {
	trials []*trial
	tuned  map[string]tuning // for each board
}

// Compare evaluates that many cases. With tune it searches for the threshold's settings again.
func Compare(ctx context.Context, cases int, tune bool) (c *Comparison, err error) {
	c = &Comparison{tuned: tuned}
	if tune {
		trials, err := judged(ctx, func(seed uint64) *Case { return drawn(seed, 0) }, 0, tuningCases)
		if err != nil {
			return nil, err
		}
		if c.tuned, err = tuneThresholds(ctx, trials, Boards()); err != nil {
			return nil, err
		}
	}
	varied := func(seed uint64) *Case { return drawn(seed, evaluationSpread) }
	if c.trials, err = judged(ctx, varied, evaluationSeed, cases); err != nil {
		return nil, err
	}
	return c, each(ctx, c.trials, func(t *trial, of *Case) {
		t.outcomes[none], _ = of.run(ungoverned{}, false)
		t.outcomes[fixed], _ = of.run(newThreshold(c.tuned[t.board]), false)
		t.outcomes[ours], _ = of.run(new(governor.Policy), false)
		if t.contested() && t.scenario == "other-process" {
			of.uncounted = true
			t.outcomes[unaware], _ = of.run(new(governor.Policy), false)
		}
		if t.contested() {
			of.board.throttleC -= slightMarginC
			t.outcomes[cautiousOracle] = Outcome{InBudget: 1, Quality: of.judge().bound}
		}
	})
}

// summary averages over cases. Its Quality is a share of the oracle's.
type summary struct {
	Outcome
	cool, prompt, good int // cases that meet each target on their own
}

func summarise(trials []*trial, contender int) (s summary) {
	bound, n := 0.0, float64(len(trials))
	for _, t := range trials {
		o := t.outcomes[contender]
		bound, s.Quality = bound+t.bound, s.Quality+o.Quality
		s.Throttled, s.InBudget, s.Switches = s.Throttled+o.Throttled/n, s.InBudget+o.InBudget/n, s.Switches+o.Switches/n
		count(&s.cool, o.Throttled < mostThrottled)
		count(&s.prompt, o.InBudget >= leastInBudget)
		count(&s.good, o.Quality >= leastOfOracle*t.bound)
	}
	s.Quality /= bound
	return s
}

func count(counter *int, met bool) {
	if met {
		*counter++
	}
}

// Print writes the comparison as tables.
func (c *Comparison) Print(out io.Writer) error {
	contested := where(c.trials, (*trial).contested)
	fmt.Fprintf(out, "%d simulated hours, with parameters varied ±%.0f%%. In %d, the best variants would throttle and the oracle can avoid it.\n",
		len(c.trials), 100*evaluationSpread, len(contested))
	if len(contested) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nPOLICY\tTHROTTLED\tIN BUDGET\tQUALITY\tSWITCHES/MIN\tCASES <0.1%\t≥99%\t≥95%")
	for contender, name := range contenderNames {
		s := summarise(contested, contender)
		fmt.Fprintf(table, "%s\t%.3f%%\t%.2f%%\t%.1f%%\t%.1f\t%d\t%d\t%d\n", name,
			100*s.Throttled, 100*s.InBudget, 100*s.Quality, s.Switches, s.cool, s.prompt, s.good)
	}
	cautious := summarise(contested, cautiousOracle)
	fmt.Fprintf(table, "oracle, %g °C under\t0%%\t100%%\t%.1f%%\t-\t%d\t%d\t%d\n", slightMarginC, 100*cautious.Quality, cautious.cool, cautious.prompt, cautious.good)
	fmt.Fprintf(table, "oracle\t0%%\t100%%\t100%%\t-\t%d\t%[1]d\t%[1]d\n", len(contested))

	fmt.Fprintln(table, "\nGROUP\tCASES\tEDGED THROTTLED\tIN BUDGET\tQUALITY\tCASES <0.1%\t≥99%\t≥95%\tTHRESHOLD THROTTLED\tQUALITY")
	row := func(label, name string, contender int) {
		if group := where(contested, func(t *trial) bool { return t.board == name || t.scenario == name }); len(group) > 0 {
			s, rival := summarise(group, contender), summarise(group, fixed)
			fmt.Fprintf(table, "%s\t%d\t%.3f%%\t%.2f%%\t%.1f%%\t%d\t%d\t%d\t%.3f%%\t%.1f%%\n", label, len(group),
				100*s.Throttled, 100*s.InBudget, 100*s.Quality, s.cool, s.prompt, s.good, 100*rival.Throttled, 100*rival.Quality)
		}
	}
	for _, name := range slices.Concat(Boards(), Scenarios) {
		row(name, name, ours)
	}
	row("other-process, unseen", "other-process", unaware)
	fmt.Fprintln(table)
	if err := table.Flush(); err != nil {
		return err
	}
	worstThrottled, worstQuality := 0.0, 1.0
	for _, t := range contested {
		worstThrottled, worstQuality = max(worstThrottled, t.outcomes[ours].Throttled), min(worstQuality, t.outcomes[ours].Quality/t.bound)
	}
	fmt.Fprintf(out, "At worst, edged is throttled %.2f%% of the time, or has %.0f%% of the oracle's quality.\n", 100*worstThrottled, 100*worstQuality)
	if cool := where(c.trials, func(t *trial) bool { return t.needless }); len(cool) > 0 {
		fmt.Fprintf(out, "In the %d cases that need no governor, edged keeps %.1f%% of the quality and the threshold %.1f%%.\n",
			len(cool), 100*summarise(cool, ours).Quality, 100*summarise(cool, fixed).Quality)
	}
	if hot := where(c.trials, func(t *trial) bool { return !t.avoidable }); len(hot) > 0 {
		s, rival := summarise(hot, ours), summarise(hot, fixed)
		fmt.Fprintf(out, "In the %d that throttle even on the lightest variants, edged is throttled %.0f%% of the time with %.0f%% in budget, and the threshold %.0f%% with %.0f%%.\n",
			len(hot), 100*s.Throttled, 100*s.InBudget, 100*rival.Throttled, 100*rival.InBudget)
	}
	for _, name := range Boards() {
		fmt.Fprintf(out, "Threshold on %s: %s.\n", name, c.tuned[name])
	}
	return nil
}
