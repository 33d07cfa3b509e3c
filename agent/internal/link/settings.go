package link

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"sync/atomic"

	"edged/internal/durable"
	"edged/internal/format"
	"edged/internal/protocol"
)

const (
	settingsFile    = "settings.json"
	settingsReserve = "settings.reserve"
	settingsVersion = 1
)

// settings are those of the latest assignment. They are stored, so that they hold without the controller.
type settings struct {
	report   atomic.Pointer[protocol.SettingsReport]
	interval atomic.Int64
	stored   storedSettings
}

type storedSettings struct {
	Settings map[string]string `json:"settings"`
}

func (l *Link) restoreSettings() {
	err := format.Load(filepath.Join(l.config.StateDir, settingsFile), settingsVersion, &l.settings.stored)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.config.Log.Warn("cannot read the fleet's settings; the controller will send them again", "error", err)
	}
	l.applySettings(l.settings.stored.Settings)
}

// storeSettings works on a full disk, so that a restart does not bring back a setting that was rolled back.
func (l *Link) storeSettings(given map[string]string) error {
	data, err := format.Marshal(settingsVersion, storedSettings{given})
	if err != nil {
		return err
	}
	return durable.WriteReserved(filepath.Join(l.config.StateDir, settingsFile), filepath.Join(l.config.StateDir, settingsReserve), data)
}

// applySettings must be given only what a verified assignment holds.
func (l *Link) applySettings(given map[string]string) {
	var parsed protocol.Settings
	report := protocol.SettingsReport{Applied: map[string]string{}, Refused: map[string]string{}}
	for key, value := range given {
		if err := parsed.Set(key, value); err != nil {
			report.Refused[key] = err.Error()
		} else {
			report.Applied[key] = value
		}
	}
	if !maps.Equal(given, l.settings.stored.Settings) {
		if err := l.storeSettings(given); err != nil {
			l.config.Log.Warn("cannot store the fleet's settings, so a restart without the controller would lose them", "error", err)
		} else {
			l.settings.stored.Settings = given
		}
	}
	if before := l.settings.report.Load(); before == nil || !maps.Equal(before.Applied, report.Applied) {
		if l.config.Apply != nil {
			l.config.Apply(parsed)
		}
		l.settings.interval.Store(int64(parsed.Interval))
		l.retimed.raise()
	}
	l.settings.report.Store(&report)
}
