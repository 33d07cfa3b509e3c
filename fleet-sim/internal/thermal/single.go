package thermal

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"edged/agent/governor"
)

// Result is every contender's run on one case.
type Result struct {
	*Case
	verdict
	outcomes [contenders]Outcome
	traces   [contenders][]sample
	insight  governor.Insight
}

// Run gives each contender the case.
func (c *Case) Run() *Result {
	r, policy := &Result{Case: c, verdict: c.judge()}, new(governor.Policy)
	for i, control := range []controller{none: ungoverned{}, fixed: newThreshold(cmp.Or(tuned[c.Board()], tuned[Random])), ours: policy} {
		r.outcomes[i], r.traces[i] = c.run(control, true)
	}
	r.insight = policy.Explain()
	return r
}

func (r *Result) title() string {
	return fmt.Sprintf("Simulated %s, %s, seed %d", r.Board(), r.Scenario, r.Seed)
}

// Print writes the result as a table.
func (r *Result) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s: %.0f minutes. Quality is 100%% on the best variant, and 0%% on the lightest or when late.\n\n", r.title(), r.seconds/60)
	fmt.Fprintln(table, "POLICY\tTHROTTLED\tIN BUDGET\tQUALITY\tSWITCHES/MIN")
	for i, o := range r.outcomes {
		fmt.Fprintf(table, "%s\t%.3f%%\t%.2f%%\t%.1f%%\t%.1f\n", contenderNames[i], 100*o.Throttled, 100*o.InBudget, 100*o.Quality, o.Switches)
	}
	if r.needless {
		fmt.Fprintln(table, "\nThe best variants never take this board to its limit.")
	} else if r.avoidable {
		fmt.Fprintf(table, "oracle\t0%%\t100%%\t%.1f%%\t-\n", 100*r.bound)
	} else {
		fmt.Fprintln(table, "\nEven the lightest variants throttle this board.")
	}
	if in := r.insight; in.RiseC > 0 {
		fmt.Fprintf(table, "\nedged learned time constants of %.1f s and %.0f s. The board has %s.\n",
			in.FastTau.Seconds(), in.SlowTau.Seconds(), r.board.timeConstants())
	}
	return table.Flush()
}

func (b *board) timeConstants() string {
	var taus []string
	for _, p := range b.parts {
		taus = append(taus, fmt.Sprintf("%.3g s", p.tau))
	}
	return strings.Join(taus, ", ")
}
