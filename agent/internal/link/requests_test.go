package link

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"edged/fleet"
	"edged/internal/protocol"
)

// timing starts a board that takes these requests, and returns what times a candidate there.
func (s *site) timing(handlers map[string]Handler) (*fleet.Timer, error) {
	b := s.enrolled("pi")
	l, err := New(Config{StateDir: b.dir, Host: b, Requests: handlers, Log: testLog(s.t, b.name)})
	must(s.t, err)
	background(s.t, l.Run)
	eventually(s.t, "pi online", func() bool { return s.listing("pi").Online })
	return s.Timer(s.t.Context(), "pi", "")
}

func answerPing(context.Context, *Request) (any, error) { return nil, nil }

func timeModel(ctx context.Context, t *testing.T, timer *fleet.Timer) (protocol.Timing, error) {
	const file = "sub/weights.onnx"
	// JSON escapes these characters, and the signature must still hold.
	candidate := protocol.Candidate{File: file, SelfTest: "<a & b>\u2028"}
	return timer.Time(ctx, release(t, "1", 200_000), []string{file}, candidate, nil)
}

func TestADeviceThatTakesNoRequestsIsNamedAtOnce(t *testing.T) {
	t.Parallel()
	_, err := newSite(t).timing(nil)
	wantError(t, err, "pi runs an edged that is too old")
}

func TestACandidateThatWasAlteredOnTheControllerIsNeverRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var alter atomic.Bool
	var runs atomic.Int32
	timer, err := s.timing(map[string]Handler{protocol.RequestPing: answerPing, protocol.RequestTime: func(ctx context.Context, r *Request) (any, error) {
		blobs, _ := filepath.Glob(filepath.Join(s.dir, "attachments", r.ID, "*"))
		for _, blob := range blobs {
			if stored, _ := os.ReadFile(blob); alter.Load() && len(stored) > 10_000 { // a chunk of the model
				stored[9_999] ^= 1
				_ = os.WriteFile(blob, stored, 0o600)
			}
		}
		files, err := r.Files(ctx)
		if err != nil {
			return nil, err
		}
		return protocol.Timing{LatencyMs: 7}, files.Use(ctx, nil, func(context.Context, string) error {
			runs.Add(1)
			return nil
		})
	}})
	must(t, err)
	if timing, err := timeModel(t.Context(), t, timer); err != nil || timing.LatencyMs != 7 {
		t.Fatalf("got %+v, %v", timing, err)
	}
	alter.Store(true)
	_, err = timeModel(t.Context(), t, timer)
	wantError(t, err, "pi refuses", "sub/weights.onnx", "does not match the signed hash")
	if runs.Load() != 1 {
		t.Errorf("the device ran %d candidates", runs.Load())
	}
}

func TestADeviceStopsWhenItsRequestIsWithdrawn(t *testing.T) {
	t.Parallel()
	operator, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var stopped atomic.Bool
	timer, err := newSite(t).timing(map[string]Handler{protocol.RequestPing: answerPing, protocol.RequestTime: func(ctx context.Context, _ *Request) (any, error) {
		interrupt()
		<-ctx.Done()
		stopped.Store(true)
		return nil, ctx.Err()
	}})
	must(t, err)
	_, err = timeModel(operator, t, timer)
	wantError(t, err, "canceled")
	eventually(t, "the device stopping", stopped.Load)
}
