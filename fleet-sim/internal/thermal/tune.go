package thermal

import (
	"context"
	"sync"
)

// tuned is what tuneThresholds finds on the tuning cases.
var tuned = map[string]tuning{
	"pi4":       {0.5, 0.05, 3, 1},
	"pi5":       {0.8125, 0.05, 3, 1},
	"orin-nano": {0.0625, 0.75, 20, 0.4},
	Random:      {5, 0.25, 3, 1},
}

// tuneThresholds finds, for each board model, the threshold with the best quality among those that
// throttle no more than is allowed. Unlike edged, it is thus told which board it has.
func tuneThresholds(ctx context.Context, trials []*trial, boardNames []string) (map[string]tuning, error) {
	var searches []*search
	for _, hysteresis := range []float64{0.05, 0.25, 0.75} {
		for _, settle := range []float64{1, 3, 8, 20} {
			for _, smoothing := range []float64{1, 0.4, 0.12} {
				searches = append(searches, &search{tuning: tuning{0, hysteresis, settle, smoothing}})
			}
		}
	}
	found := map[string]tuning{}
	for _, name := range boardNames {
		group := where(trials, func(t *trial) bool { return t.board == name && t.contested() })
		for _, s := range searches {
			s.hot, s.safe, s.quality = -1, 7, 0
		}
		for range 7 { // halvings, to a sixteenth of a degree
			if err := halve(ctx, group, searches); err != nil {
				return nil, err
			}
		}
		best := searches[0]
		for _, s := range searches {
			if s.quality > best.quality {
				best = s
			}
		}
		best.below = best.safe
		found[name] = best.tuning
	}
	return found, nil
}

// search looks for how near the limit a threshold with the other settings fixed may go.
type search struct {
	tuning
	hot, safe float64 // values of below
	quality   float64 // at safe
}

func halve(ctx context.Context, trials []*trial, searches []*search) error {
	for _, s := range searches {
		s.below = (s.hot + s.safe) / 2
	}
	var mu sync.Mutex
	sums := make([]Outcome, len(searches))
	err := each(ctx, trials, func(_ *trial, c *Case) {
		for i, s := range searches {
			o, _ := c.run(newThreshold(s.tuning), false)
			mu.Lock()
			sums[i].Throttled, sums[i].Quality = sums[i].Throttled+o.Throttled, sums[i].Quality+o.Quality
			mu.Unlock()
		}
	})
	for i, s := range searches {
		if sums[i].Throttled <= mostThrottled*float64(len(trials)) {
			s.safe, s.quality = s.below, sums[i].Quality
		} else {
			s.hot = s.below
		}
	}
	return err
}
