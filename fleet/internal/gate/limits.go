package gate

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
)

// The gates, and the limits that turn one on or off.
const (
	Errors      = "errors"
	Crashes     = "crashes"
	Latency     = "latency"
	Temperature = "temperature"
	Fallback    = "fallback"
	Answers     = "answers"  // it has no limit, and is only on or off
	Silence     = "silence"  // how long canaries may stay offline
	Deadline    = "deadline" // how long a wave may take to reach its devices
	On          = "on"
	Off         = "off"
)

// Limits holds the limit of each gate that is on, in its unit or else in seconds.
type Limits map[string]float64

var (
	defaults = Limits{Errors: 1, Crashes: 0, Latency: 20, Temperature: 4, Fallback: 20, Answers: 0, Silence: 120, Deadline: 6 * 60 * 60}
	units    = map[string]string{Errors: " points", Crashes: "", Latency: "%", Temperature: " °C", Fallback: " points"}
)

// ParseLimits applies an operator's limits, in lower case, to the defaults.
func ParseLimits(given map[string]string) (Limits, error) {
	limits := maps.Clone(defaults)
	for name, text := range given {
		if _, known := defaults[name]; !known {
			return nil, fmt.Errorf("there is no gate %.40q: use errors, crashes, latency, temperature, fallback, answers, silence or deadline", name)
		}
		if _, isNumber := units[name]; text == Off {
			delete(limits, name)
		} else if name == Answers {
			if text != On {
				return nil, fmt.Errorf("the answers gate cannot have the limit %.40q: it is either on or off", text)
			}
		} else if isNumber {
			limit, err := strconv.ParseFloat(strings.TrimRight(text, "%°c"), 64)
			if limits[name] = limit; err != nil || !(limit >= 0 && limit <= 1e6) {
				return nil, fmt.Errorf("the %s gate cannot have the limit %.40q: give a number such as %g, or off", name, text, defaults[name])
			}
		} else {
			limit, err := time.ParseDuration(text)
			if limits[name] = limit.Seconds(); err != nil || limit < time.Second {
				return nil, fmt.Errorf("the %s gate cannot have the limit %.40q: give a time such as 5m, of at least 1s, or off", name, text)
			}
		}
	}
	return limits, nil
}

// Passed reports whether the gate is on, and its time has gone by between two moments.
func (l Limits) Passed(name string, since, now time.Time) bool {
	seconds, on := l[name]
	return on && now.Sub(since).Seconds() > seconds
}

// Time returns the limit of a gate that counts time.
func (l Limits) Time(name string) time.Duration { return time.Duration(l[name] * float64(time.Second)) }
