package link

import (
	"context"
	mathrand "math/rand/v2"
	"path/filepath"
	"time"

	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
	"edged/telemetry/spool"
)

const spoolDir = "spool"

// A batch without a receipt is sent again this often.
var resendDelay = backoff.Delay{First: 8 * time.Second, Longest: time.Minute}

// reporting is the part of a Link that measures the device, connected or not.
type reporting struct {
	spool    *spool.Spool
	sampled  signal // there is a new sample to send
	retimed  signal // the interval may have changed
	settings settings
}

func (l *Link) openReporting() {
	l.sampled, l.retimed = newSignal(), newSignal()
	var err error
	if l.spool, err = spool.Open(filepath.Join(l.config.StateDir, spoolDir), spool.DefaultLimit); err != nil {
		l.config.Log.Warn("some spooled samples cannot be read", "error", err)
	}
	l.restoreSettings()
}

func (l *Link) interval() time.Duration {
	if given := l.settings.interval.Load(); given > 0 {
		return time.Duration(given)
	}
	if l.config.Interval == nil {
		return defaultInterval
	}
	return l.config.Interval()
}

// measure takes a sample and asks for a report at each interval, less up to a fifth.
// The first comes at a random moment, so that devices which start together do not report together.
func (l *Link) measure(ctx context.Context) {
	gauge, hostChanged := l.config.Meter, l.config.Changed
	began, share := time.Now(), mathrand.Float64()
	for gauge.Observe(l.config.Host.Report()); ctx.Err() == nil; {
		ended := true
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(began.Add(time.Duration(share * float64(l.interval()))))):
		case <-l.retimed:
			ended = false
		case _, open := <-hostChanged:
			if ended = false; !open {
				hostChanged = nil
			}
		}
		if gauge.Observe(l.config.Host.Report()); ended {
			l.spoolSample(gauge.Take())
			began, share = time.Now(), 1-mathrand.Float64()/5
			l.sampled.raise()
		}
		l.changed.raise()
	}
	if err := l.spool.Close(); err != nil {
		l.config.Log.Warn("cannot spool the last samples", "error", err)
	}
}

func (l *Link) spoolSample(sample protocol.Sample) {
	err := l.spool.Add(sample)
	switch {
	case err == nil:
		l.problems.Clear(problem.Spool, "")
	case l.problems.Text(problem.Spool, "") == "": // each failure names another file, and is no news
		l.problems.Raise(problem.New(problem.Spool, "", "cannot spool samples, so only the latest are kept: %v", err))
	}
}

// deliver sends the spool one batch at a time. It waits to be invited, so that the spool stays on disk until a controller takes it.
func (s *session) deliver(online context.Context) {
	select {
	case <-online.Done():
		return
	case <-s.receipts:
	}
	s.invited.Store(true)
	// Add reports a disk that fails.
	_ = s.spool.SetLinked(true)
	defer func() { _ = s.spool.SetLinked(false) }()
	for delay := resendDelay; online.Err() == nil; {
		payload, wanted := s.spool.Batch()
		switch {
		case payload == nil:
			select {
			case <-online.Done():
			case <-s.sampled:
			}
		case s.conn.Publish(online, protocol.Up(s.who.id, protocol.KindSamples), payload) != nil:
			delay.Sleep(online)
		case s.awaitReceipt(online, wanted, delay.Next()):
			s.spool.Acknowledge(wanted)
			delay.Reset()
		}
	}
}

func (s *session) awaitReceipt(online context.Context, wanted protocol.Receipt, patience time.Duration) bool {
	for timeout := time.After(patience); ; {
		select {
		case <-online.Done():
			return false
		case <-timeout:
			return false
		case got := <-s.receipts:
			if got.Run == wanted.Run && got.Through >= wanted.Through {
				return true
			}
		}
	}
}
