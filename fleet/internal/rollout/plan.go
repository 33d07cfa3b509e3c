package rollout

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/fleet/internal/selector"
)

const (
	maxWaves = 20
	maxSoak  = 30 * 24 * time.Hour
	everyone = "100%"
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
	share := int(math.Ceil(w.percent * float64(targets) / 100))
	return min(max(w.count, share, 1), targets)
}

// CheckPlan fails for a plan that Start would refuse.
func CheckPlan(given api.Plan, allAtOnce bool) error {
	if allAtOnce && len(given.Waves) > 0 {
		return errors.New("a rollout cannot go both all at once and in waves: choose one")
	}
	_, _, err := parsePlan(given)
	return err
}

// parsePlan also returns the plan in the one spelling in which it is stored and compared.
func parsePlan(given api.Plan) (p plan, clean api.Plan, err error) {
	p.where, err = selector.Parse(given.Where)
	if err != nil {
		return p, clean, err
	}
	clean.Where = p.where.String()
	p.waves, clean.Waves, err = parseWaves(given.Waves)
	if err != nil {
		return p, clean, err
	}
	if given.Soak != "" {
		p.soak, err = time.ParseDuration(tidy(given.Soak))
		if err != nil || p.soak < 0 || p.soak > maxSoak {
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

func parseWaves(given []string) (waves []wave, clean []string, err error) {
	if len(given) > maxWaves {
		return nil, nil, fmt.Errorf("a rollout has at most %d waves", maxWaves)
	}
	var highest wave
	for _, text := range given {
		spelling := tidy(text)
		w, valid := parseWave(spelling)
		if !valid {
			return nil, nil, fmt.Errorf("%.40q is not a wave: give a number of devices such as 3, or a share such as 10%%", text)
		}
		if w.count <= highest.count && w.percent <= highest.percent || highest.percent == 100 {
			return nil, nil, fmt.Errorf("each wave is a running total, so %s must be more than those before it: write, say, 3,10%%,50%%", spelling)
		}
		highest = wave{max(w.count, highest.count), max(w.percent, highest.percent)}
		if w.percent == 100 {
			spelling = everyone
		}
		waves = append(waves, w)
		clean = append(clean, spelling)
	}
	if len(waves) > 0 && highest.percent < 100 {
		waves = append(waves, wave{percent: 100})
		clean = append(clean, everyone)
	}
	return waves, clean, nil
}

func parseWave(text string) (w wave, valid bool) {
	digits, isShare := strings.CutSuffix(text, "%")
	if isShare {
		percent, err := strconv.ParseFloat(digits, 64)
		return wave{percent: percent}, err == nil && percent > 0 && percent <= 100
	}
	count, err := strconv.Atoi(digits)
	return wave{count: count}, err == nil && count > 0
}

func tidy(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), "")) }

// brief writes 5m rather than 5m0s.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
