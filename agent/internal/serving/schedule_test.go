package serving

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/schedule"
	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
	"edged/task"
	"edged/task/media/picture"
)

func TestADeadlineGoesFirstAndASupersededFrameIsNoEvidence(t *testing.T) {
	onBench(t, func(b *bench) {
		b.release("1", 10*time.Millisecond)
		ended := make(chan string, 5)
		for _, w := range []Wishes{{}, {Stream: "door", Frame: 1}, {}, {Stream: "door", Frame: 2}, {Frame: 3, Deadline: time.Now().Add(90 * time.Millisecond)}} {
			go func() { ended <- fmt.Sprint(w.Frame, " ", b.ask(w)) }()
			synctest.Wait()
		}
		for _, want := range []string{"1 " + schedule.ErrSuperseded.Error(), "0 by a", "3 by a", "2 by a", "0 by a"} {
			if got := <-ended; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		b.expect(0, 4, 10*time.Millisecond)
	})
}

func TestAnImageIsDecodedOnlyOnceTheSchedulerHasRoom(t *testing.T) {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, 4, 4))); err != nil {
		t.Fatal(err)
	}
	onBench(t, func(b *bench) {
		b.start = worker.InProcess
		b.activate(b.source("version = '1'\ntask = 'classify'\nclassify = { labels = ['r', 'g', 'b'], scores = 'softmax' }", testmodel.Colour(4)))
		scheduler := b.Registry.release("m").scheduler
		expect := func(want error) {
			lease := b.lease()
			defer lease.Done()
			ctx, stop := context.WithTimeout(b.t.Context(), time.Second)
			defer stop()
			_, _, err := lease.Predict(ctx, task.Request{Image: picture.Image{Data: file.Bytes()}})
			if !errors.Is(err, want) {
				b.t.Errorf("got %v, want %v", err, want)
			}
		}
		decoded, _ := scheduler.AdmitPixels(b.t.Context(), picture.MaxPixels)
		expect(errDeadline)
		decoded()
		expect(nil)
		for range maxFramed {
			_ = scheduler.Prepare(b.t.Context(), schedule.Job{})
		}
		expect(errDeadline)
		scheduler.Prepared()
		expect(nil)
	})
}
