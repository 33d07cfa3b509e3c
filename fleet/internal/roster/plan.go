package roster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/fleet/internal/selector"
	"edged/internal/protocol"
)

const (
	maxWaves = 20
	maxSoak  = 30 * 24 * time.Hour
	// A smaller fleet cannot spare canaries and controls both, so by default its waves do not soak.
	leastForSoak = 10
	defaultSoak  = 5 * time.Minute
	// A default soak also lasts this many reports.
	soakReports   = 5
	leastCanaries = 3
	everyone      = "100%"
)

// plan is a checked api.Plan.
type plan struct {
	where  selector.Selector
	waves  []wave
	soak   time.Duration
	limits gate.Limits
}

// wave is a running total of devices: a count, or else a percentage.
type wave struct {
	count   int
	percent float64
}

func (w wave) size(targets int) int {
	return min(max(w.count, int(math.Ceil(w.percent*float64(targets)/100)), 1), targets)
}

func tidy(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), "")) }

// parsePlan also returns the plan in the one spelling in which it is stored and compared.
func parsePlan(given api.Plan) (p plan, clean api.Plan, err error) {
	if p.where, err = selector.Parse(given.Where); err != nil {
		return p, clean, err
	}
	clean.Where = p.where.String()
	if p.waves, clean.Waves, err = parseWaves(given.Waves); err != nil {
		return p, clean, err
	}
	if given.Soak != "" {
		if p.soak, err = time.ParseDuration(tidy(given.Soak)); err != nil || p.soak < 0 || p.soak > maxSoak {
			return p, clean, fmt.Errorf("a soak cannot last %.40q: give a time such as 5m, from 0 to %.0fh", given.Soak, maxSoak.Hours())
		}
		clean.Soak = brief(p.soak)
	}
	clean.Gates = map[string]string{}
	for name, limit := range given.Gates {
		clean.Gates[tidy(name)] = tidy(limit)
	}
	p.limits, err = gate.ParseLimits(clean.Gates)
	return p, clean, err
}

// CheckPlan fails for a plan that Start would refuse.
func CheckPlan(given api.Plan, allAtOnce bool) error {
	if allAtOnce && len(given.Waves) > 0 {
		return errors.New("a rollout cannot go both all at once and in waves: choose one")
	}
	_, _, err := parsePlan(given)
	return err
}

// brief writes 5m rather than 5m0s.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func parseWaves(given []string) (waves []wave, clean []string, err error) {
	if len(given) > maxWaves {
		return nil, nil, fmt.Errorf("a rollout has at most %d waves", maxWaves)
	}
	var highest wave
	for _, text := range given {
		var w wave
		if digits, isShare := strings.CutSuffix(tidy(text), "%"); isShare {
			w.percent, err = strconv.ParseFloat(digits, 64)
		} else {
			w.count, err = strconv.Atoi(digits)
		}
		if err != nil || !(w.count > 0 || w.percent > 0 && w.percent <= 100) {
			return nil, nil, fmt.Errorf("%.40q is not a wave: give a number of devices such as 3, or a share such as 10%%", text)
		}
		if w.count <= highest.count && w.percent <= highest.percent || highest.percent == 100 {
			return nil, nil, fmt.Errorf("each wave is a running total, so %s must be more than those before it: write, say, 3,10%%,50%%", tidy(text))
		}
		highest = wave{max(w.count, highest.count), max(w.percent, highest.percent)}
		if waves, clean = append(waves, w), append(clean, tidy(text)); w.percent == 100 {
			clean[len(clean)-1] = everyone
		}
	}
	if len(waves) > 0 && highest.percent < 100 {
		waves, clean = append(waves, wave{percent: 100}), append(clean, everyone)
	}
	return waves, clean, nil
}

// subject is the model whose figures the gates read. It is empty when the change bears on all of them.
func (ro *rollout) subject() string {
	if pinned, isPin := strings.CutPrefix(ro.Model, protocol.SettingPin); ro.Kind == api.KindSetting && isPin {
		return pinned
	}
	if ro.Kind != api.KindRelease || protocol.AgentArch(ro.Model) != "" {
		return ""
	}
	return ro.Model
}

// withDefaults completes a plan. Waves soak only where there are figures to compare, so idle and small fleets finish at once.
func (ro *rollout) withDefaults(targets []*device) api.Plan {
	p, n := ro.Plan, len(targets)
	var intervals []time.Duration
	for _, d := range targets {
		if d.online && d.isBusy(ro.subject()) && !d.has(ro) {
			intervals = append(intervals, d.interval())
		}
	}
	slices.Sort(intervals)
	if p.Soak == "" && len(p.Waves) != 1 && n >= leastForSoak && len(intervals) >= leastCanaries {
		p.Soak = brief(max(defaultSoak, soakReports*intervals[len(intervals)/2]))
	}
	p.Soak = cmp.Or(p.Soak, "0s")
	if len(p.Waves) == 0 {
		first := 1
		if p.Watched() {
			first = max(min(leastCanaries, n/2), (n+99)/100, 1)
		}
		p.Waves = []string{strconv.Itoa(first)}
		for _, percent := range []int{10, 50} {
			if n >= leastForSoak && n*percent/100 > first && (percent == 10 || p.Watched()) {
				p.Waves = append(p.Waves, fmt.Sprint(percent, "%"))
			}
		}
		p.Waves = append(p.Waves, everyone)
	}
	// A limit or a pin is meant to move devices between variants, and a model's first release to make them work.
	var expected []string
	if ro.Kind == api.KindSetting {
		expected = []string{gate.Fallback}
	} else if ro.subject() != "" && !slices.ContainsFunc(targets, func(d *device) bool {
		return slices.ContainsFunc(d.Status.Models, func(m protocol.ModelReport) bool { return m.Name == ro.Model })
	}) {
		expected = []string{gate.Temperature}
	}
	p.Gates = maps.Clone(p.Gates)
	for _, name := range expected {
		p.Gates[name] = cmp.Or(p.Gates[name], gate.Off)
	}
	return p
}
