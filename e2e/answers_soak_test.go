//go:build soak

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edged/internal/stats"
)

// What a device is doing while a request is timed.
const (
	unmeasured = iota
	alone
	shadowing
)

// TestBenchShadowRuns times callers while a device makes shadow runs, and in turns with that while it does not.
// The shadowed release is blind, so that it costs as much as the one that serves, and never takes its place.
func TestBenchShadowRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, load := range []struct {
		name    string
		callers int
		pause   func() time.Duration
	}{
		{"a camera at 30 frames a second", 1, func() time.Duration { return time.Until(time.Now().Truncate(time.Second / 30).Add(time.Second / 30)) }},
		{"random arrivals", 1, func() time.Duration { return time.Duration(random.ExpFloat64() * float64(10*time.Millisecond)) }},
		{"one caller without a pause", 1, func() time.Duration { return 0 }},
		{"four callers without a pause", 4, func() time.Duration { return 0 }},
	} {
		t.Run(load.name, func(t *testing.T) { timeShadowRuns(t, load.callers, load.pause) })
	}
}

func timeShadowRuns(t *testing.T, callers int, pause func() time.Duration) {
	const measured = 40 * time.Second
	c := newController(t)
	b := newBoard(t, c, "door")
	c.ctl("push", faceDetector(t, "0", 128), "--wait").want(0)

	var phase atomic.Int32
	var mu sync.Mutex
	var took [shadowing + 1][]time.Duration
	frames := portraits(t, movingFace) // which is settled in seconds, so that the turns are short beside the host's changes of pace
	for range callers {
		app := b.client()
		keepCalling(t, 0, func(ctx context.Context) error {
			time.Sleep(pause())
			during, began := phase.Load(), time.Now()
			_, err := app.Predict(ctx, "faces", frameNow(frames))
			elapsed := time.Since(began)
			mu.Lock()
			defer mu.Unlock()
			if phase.Load() == during {
				took[during] = append(took[during], elapsed)
			}
			return err
		})
	}
	failures := make(chan string, 1)
	go func() {
		for event, err := range b.client().Events(t.Context(), 0) {
			if err == nil && event.Kind == "update" && event.State == "failed" {
				phase.Store(unmeasured)
				failures <- event.Message
			}
		}
	}()

	var reason string
	for round, spent := 1, time.Duration(0); spent < measured; round++ {
		time.Sleep(time.Second)
		c.ctl("push", faceDetector(t, fmt.Sprint(round), 12800)).want(0)
		within(t, patience, "shadow runs", func() bool {
			status, err := b.client().Status(t.Context())
			must(t, err)
			return strings.Contains(fmt.Sprint(status.Fleet.Updates), "comparing")
		})
		began := time.Now()
		phase.Store(shadowing)
		reason = <-failures
		lasted := time.Since(began)
		spent += lasted

		time.Sleep(time.Second)
		phase.Store(alone)
		time.Sleep(lasted)
		phase.Store(unmeasured)
	}
	mu.Lock()
	defer mu.Unlock()
	for _, q := range []float64{0.5, 0.99} {
		without, with := stats.Quantile(took[alone], q), stats.Quantile(took[shadowing], q)
		t.Logf("RESULT p%.0f of %d and %d requests: %s alone, %s with shadow runs (%+.1f%%)",
			100*q, len(took[alone]), len(took[shadowing]), without, with, 100*(float64(with)/float64(without)-1))
	}
	t.Log("RESULT", reason)
}
