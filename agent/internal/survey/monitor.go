package survey

import (
	"cmp"
	"context"
	"errors"
	"time"

	"edged/telemetry"
)

const (
	tick = 100 * time.Millisecond
	// nextTick is the work that one look at the sensors must answer for, since a tick can be late.
	nextTick = 0.15
	// A rest goes on until the guard permits a stretch of work that is worth timing, or the sensors have caught up.
	usefulStretch = 1.0
	longestRest   = 30.0
)

var (
	errTooHot     = errors.New("the board is too near its limit")
	errSensorLost = errors.New("a temperature sensor stopped answering")
	errOutOfTime  = errors.New("there was no time left")
)

// sensors is what a report needs of a telemetry.Board.
type sensors interface {
	Read(now time.Time, limitC float64) telemetry.Reading
	Sensors(now time.Time) []telemetry.Temperature
}

// monitor reads the sensors at each tick, for the guard.
type monitor struct {
	*guard
	board   sensors
	options Options
	began   time.Time
	ticker  *time.Ticker

	reading telemetry.Reading
	// onSample, if set, is called after each reading.
	onSample func()
	// alwaysThrottled reports that the board has said so from the start, so that its flag tells nothing of our load.
	alwaysThrottled bool
	// gaveUp reports that the latest rest was in vain, so that later ones need not last as long.
	gaveUp bool

	// restedSeconds is how long the guard has held work back.
	restedSeconds float64

	sawThrottling, sawUnderVoltage bool
}

func newMonitor(board sensors, options Options) *monitor {
	marginC := 3.0
	if options.Daemon != nil {
		marginC = 5 // beyond the reach of its governor, which would otherwise step its models down
	}
	m := &monitor{guard: newGuard(marginC), board: board, options: options, began: time.Now(), ticker: time.NewTicker(tick), alwaysThrottled: true}
	m.sample()
	return m
}

func (m *monitor) now() float64 { return time.Since(m.began).Seconds() }

func (m *monitor) sample() {
	at := time.Now()
	m.reading = m.board.Read(at, m.options.LimitC)
	m.sawThrottling = m.sawThrottling || m.reading.Throttled
	m.sawUnderVoltage = m.sawUnderVoltage || m.reading.UnderVoltage
	m.alwaysThrottled = m.alwaysThrottled && m.reading.Throttled
	m.throttled = m.reading.Throttled && !m.alwaysThrottled && !m.reading.UnderVoltage

	// Sensors can share a name, and the one nearest its limit then stands for them all.
	byName := map[string]telemetry.Temperature{}
	for _, t := range m.board.Sensors(at) {
		t.LimitC = cmp.Or(m.options.LimitC, t.LimitC)
		if other, seen := byName[t.Sensor]; !seen || headroom(t) < headroom(other) {
			byName[t.Sensor] = t
		}
	}
	for _, t := range byName {
		nearest := m.reading.Temperature
		setAside := nearest == nil || headroom(t) < headroom(*nearest)
		if daemon := m.options.Daemon; daemon != nil && daemon.Sensor == t.Sensor {
			t.LimitC = min(t.LimitC, daemon.LimitC)
		}
		m.observe(m.now(), t, !setAside && t.Sensor == nearest.Sensor, setAside)
	}
	if m.onSample != nil {
		m.onSample()
	}
}

func headroom(t telemetry.Temperature) float64 { return t.LimitC - t.Celsius }

// idle watches the sensors until the given time.
func (m *monitor) idle(ctx context.Context, until float64) error {
	for m.now() < until {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-m.ticker.C:
			m.sample()
		}
	}
	return nil
}

// rest waits until the guard permits work again.
func (m *monitor) rest(ctx context.Context, deadline float64) error {
	began := m.now()
	defer func() { m.restedSeconds += m.now() - began }()
	for {
		now := m.now()
		caughtUp := m.work.between(now-lagSeconds, now) == 0
		switch {
		case m.permits(now, usefulStretch), caughtUp && m.permits(now, nextTick):
			m.gaveUp = false
			return nil
		case m.gaveUp, now-began > longestRest:
			m.gaveUp = true
			if m.hasLostSensor(now) {
				return errSensorLost
			}
			return errTooHot
		case now >= deadline:
			return errOutOfTime
		}
		if err := m.idle(ctx, now+tick.Seconds()/2); err != nil {
			return err
		}
	}
}
