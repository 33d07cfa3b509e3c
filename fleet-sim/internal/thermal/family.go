package thermal

import (
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"edged/agent/governor"
)

// What a governor must keep of the oracle's quality on a board that it has not met.
const leastOfOracleWhenRandom = 0.9

// The runs on each random board, as indexes into its outcomes.
const (
	takingTurn = contenders + iota // edged with step_up_every set, as for a chat model
	restarted                      // with what it learned in the first run
	misled                         // with what it learned on another board
	familyRuns
)

// member is one random board's results.
type member struct {
	seed     uint64
	groups   []string
	bound    float64
	outcomes [familyRuns]Outcome
}

func (m *member) quality(run int) float64 { return m.outcomes[run].Quality / m.bound }

// Family is every contender's results on random boards.
type Family struct {
	members []*member
	tuned   tuning
}

// CompareRandom evaluates that many random boards, on seeds that nothing was tuned on.
// With tune it searches for the threshold's settings again.
func CompareRandom(ctx context.Context, cases int, tune bool) (*Family, error) {
	f := &Family{tuned: tuned[Random]}
	if tune {
		trials, err := judged(ctx, randomCase, 0, tuningCases)
		if err != nil {
			return nil, err
		}
		found, err := tuneThresholds(ctx, trials, []string{Random})
		if err != nil {
			return nil, err
		}
		f.tuned = found[Random]
	}
	trials, err := judged(ctx, randomCase, evaluationSeed, cases)
	if err != nil {
		return nil, err
	}
	f.members = make([]*member, cases)
	return f, each(ctx, trials, func(t *trial, c *Case) {
		f.members[t.seed-evaluationSeed] = f.try(c, t.bound)
	})
}

func (f *Family) try(c *Case, bound float64) *member {
	m := &member{seed: c.Seed, groups: c.groups(), bound: bound}
	policy := new(governor.Policy)
	m.outcomes[none], _ = c.run(ungoverned{}, false)
	m.outcomes[fixed], _ = c.run(newThreshold(f.tuned), false)
	m.outcomes[ours], _ = c.run(policy, false)
	m.outcomes[takingTurn], _ = c.run(&turnTaker{}, false)
	if c.seconds == shortRun {
		other := new(governor.Policy)
		randomCase(c.Seed+2).run(other, false)
		m.outcomes[restarted], _ = c.run(remembering(policy), false)
		m.outcomes[misled], _ = c.run(remembering(other), false)
	}
	return m
}

// remembering is the policy of a daemon that starts where that one stopped.
func remembering(earlier *governor.Policy) *governor.Policy {
	p := new(governor.Policy)
	p.Remember(earlier.Knowledge())
	return p
}

const firstMinutes, halfHour, twoVariants, hardBoards = "first 5 minutes", "30 minutes", "two variants", "3 or 4 parts, leakage, fan"

func (c *Case) groups() []string {
	groups := []string{c.Scenario, halfHour}
	if c.seconds == shortRun {
		groups[1] = firstMinutes
	}
	if len(c.models) == 1 && len(c.models[0].variants) == 2 {
		groups = append(groups, twoVariants)
	}
	if b := &c.board; len(b.parts) >= 3 && b.leakage > 0 && len(b.fan) > 0 {
		groups = append(groups, hardBoards)
	}
	return groups
}

// tally sums up one run over some boards. Quality is a share of the oracle's on each.
type tally struct {
	boards, cool, good, both int
	over, mostOver           float64
	quality, leastQuality    float64
}

// tally takes all the boards for an empty group.
func (f *Family) tally(run int, group string) tally {
	t := tally{leastQuality: 1}
	for _, m := range f.members {
		if group != "" && !slices.Contains(m.groups, group) {
			continue
		}
		over, quality := m.outcomes[run].Throttled, m.quality(run)
		cool, good := over <= mostThrottled, quality >= leastOfOracleWhenRandom
		t.boards++
		t.over += (over - t.over) / float64(t.boards)
		t.quality += (quality - t.quality) / float64(t.boards)
		t.mostOver, t.leastQuality = max(t.mostOver, over), min(t.leastQuality, quality)
		count(&t.cool, cool)
		count(&t.good, good)
		count(&t.both, cool && good)
	}
	return t
}

// Print writes the comparison as a table.
func (f *Family) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d simulated boards, drawn at random. Quality is a share of the oracle's.\n\n", len(f.members))
	fmt.Fprintln(table, "POLICY\tBOARDS\tOVER THE LIMIT\tAT WORST\tQUALITY\tAT WORST\tBOARDS ≤0.1%\t≥90%\tBOTH")
	row := func(label string, run int, group string) {
		if t := f.tally(run, group); t.boards > 0 {
			fmt.Fprintf(table, "%s\t%d\t%.3f%%\t%.2f%%\t%.1f%%\t%.0f%%\t%d\t%d\t%d\n", label, t.boards,
				100*t.over, 100*t.mostOver, 100*t.quality, 100*t.leastQuality, t.cool, t.good, t.both)
		}
	}
	for run, name := range contenderNames {
		row(name, run, "")
	}
	row("edged, taking turns", takingTurn, "")
	for _, group := range slices.Concat([]string{firstMinutes, halfHour, twoVariants, hardBoards}, randomLoads) {
		row("edged: "+group, ours, group)
	}
	row("edged: "+firstMinutes+" after a restart", restarted, firstMinutes)
	row("edged: the same, with another board's file", misled, firstMinutes)
	fmt.Fprintf(table, "\nThreshold: %s.\n", f.tuned)
	return table.Flush()
}
