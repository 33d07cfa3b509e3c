package protocol

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxSettings leaves room for a pin on every model.
const MaxSettings = MaxModels + 8

// The keys of the settings that a fleet can give its devices.
const (
	SettingLimit    = "limit_c"
	SettingPower    = "limit_w"
	SettingInterval = "interval"
	SettingPin      = "pin." // followed by a model's name
)

// The bounds of a power budget, in watts.
const LeastLimitW, MostLimitW = 0.5, 1000

// Settings override a device's own configuration. Each zero value leaves it alone.
type Settings struct {
	LimitC   float64
	LimitW   float64
	Interval time.Duration     // between reports
	Pins     map[string]string // a variant, by model
}

// Set takes one setting as it is written in an assignment.
func (s *Settings) Set(key, value string) error {
	switch model, isPin := strings.CutPrefix(key, SettingPin); {
	case key == SettingLimit:
		limit, err := strconv.ParseFloat(value, 64)
		if err != nil || !(limit >= 1 && limit <= 150) {
			return fmt.Errorf("%s is %.40q: give 1 to 150 degrees Celsius", key, value)
		}
		s.LimitC = limit
	case key == SettingPower:
		limit, err := strconv.ParseFloat(value, 64)
		if err != nil || !(limit >= LeastLimitW && limit <= MostLimitW) {
			return fmt.Errorf("%s is %.40q: give %v to %v watts", key, value, LeastLimitW, MostLimitW)
		}
		s.LimitW = limit
	case key == SettingInterval:
		interval, err := time.ParseDuration(value)
		if err != nil || interval < 100*time.Millisecond || interval > 24*time.Hour {
			return fmt.Errorf("%s is %.40q: give 100ms to 24h", key, value)
		}
		s.Interval = interval
	case isPin && model != "" && len(model) <= 128:
		if value == "" || len(value) > 128 {
			return fmt.Errorf("%s needs the name of a variant", key)
		}
		if s.Pins == nil {
			s.Pins = map[string]string{}
		}
		s.Pins[model] = value
	default:
		return fmt.Errorf("there is no setting %.40q: use %s, %s, %s or %sMODEL", key, SettingLimit, SettingPower, SettingInterval, SettingPin)
	}
	return nil
}
