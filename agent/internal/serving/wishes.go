package serving

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
)

// Wishes are what a caller asks of one request beyond an answer.
type Wishes struct {
	Deadline time.Time // zero if there is none
	Lowest   string    // the lightest variant that it accepts; empty for any
	// Stream and Frame are as in schedule.Job. A request that a later frame supersedes ends with schedule.ErrSuperseded.
	Stream string
	Frame  uint64
}

// The headers that carry Wishes.
const (
	DeadlineHeader = "Edged-Deadline"
	LowestHeader   = "Edged-Lowest-Variant"
)

// ParseDeadline reads how long a caller allows, such as "50ms". A bare number is milliseconds, and empty is zero.
func ParseDeadline(header string) (time.Duration, error) {
	if header == "" {
		return 0, nil
	}
	text := strings.ToLower(strings.ReplaceAll(header, " ", ""))
	if strings.Trim(text, "0123456789.") == "" {
		text += "ms"
	}
	allowed, err := time.ParseDuration(text)
	if err != nil || allowed <= 0 || allowed > 24*time.Hour {
		return 0, BadInput(`%s is %.40q: give the time allowed, such as "50ms" or "2s", up to 24h`, DeadlineHeader, header)
	}
	return allowed, nil
}

type wishesKey struct{}

// WithWishes attaches them to the context that goes to Registry.Lease.
func WithWishes(ctx context.Context, w Wishes) context.Context {
	return context.WithValue(ctx, wishesKey{}, w)
}

func wishesOf(ctx context.Context) Wishes {
	w, _ := ctx.Value(wishesKey{}).(Wishes)
	return w
}

// How long a caller should wait for memory to return, or for an operator to change a pin.
const slowRetry = 10 * time.Second

func (l *Lease) heed(w Wishes) error {
	r := l.release
	l.job = schedule.Job{Deadline: w.Deadline, Stream: w.Stream, Frame: w.Frame}
	l.lowest = len(r.variants) - 1
	if w.Lowest == "" {
		return nil
	}
	lowest := r.index(w.Lowest)
	if lowest < 0 {
		lowest = slices.IndexFunc(r.variantNames(), func(name string) bool { return strings.EqualFold(name, w.Lowest) })
	}
	refuse := func(format string, args ...any) error {
		return worker.Unavailable{Cause: fmt.Errorf("the request needs %s or better, but "+format, append([]any{w.Lowest}, args...)...), Retry: slowRetry}
	}
	switch serving, pinned := r.serving(l.pin); {
	case lowest < 0 && slices.Contains(r.source.Without, w.Lowest):
		return refuse("this device is too small to have fetched it")
	case lowest < 0:
		return BadInput("%s has no variant %.80q: its variants are %s", r.Name, w.Lowest, strings.Join(r.variantNames(), ", "))
	case lowest < r.first():
		return refuse("memory is short and it is not loaded")
	case pinned && serving > lowest:
		return refuse("an operator has pinned %s", l.pin)
	}
	l.lowest = lowest - r.skipped
	return nil
}
