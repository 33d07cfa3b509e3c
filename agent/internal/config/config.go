// Package config reads edged.toml and knows where edged keeps things by default.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"edged/internal/plaintext"
	"edged/internal/tomlfile"
)

// Config is a checked edged.toml.
type Config struct {
	LimitC            float64 // zero leaves the board's own
	TelemetryInterval time.Duration
	SendAnswers       bool // whether samples carry summaries of answers
	Governor          Governor
	API               API
	Updates           Updates
	SelfUpdate        SelfUpdate
	RefuseDiagnosis   bool // keeps the log, the doctor, reports and support bundles from the controller
}

// load reads the file at path, and also returns its content. With no path it reads the default file, which need not exist.
func load(path string) (Config, []byte, error) {
	optional := path == ""
	if optional {
		path = defaultFile()
	}
	data, err := plaintext.ReadFile(path, tomlfile.MaxBytes)
	if absent := errors.Is(err, fs.ErrNotExist); err != nil && (!optional || !absent) {
		return Config{}, nil, fmt.Errorf("read the configuration: %w", err)
	}
	c, err := parse(data)
	if err != nil {
		return Config{}, nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, data, nil
}

// parse gives errors that go to the log and the controller, so they quote no address or path: either may hold a secret.
func parse(data []byte) (Config, error) {
	top, err := tomlfile.ParsePrivate(data)
	if err != nil {
		return Config{}, err
	}
	thermal := top.Table("thermal")
	telemetry := top.Table("telemetry")
	c := Config{
		LimitC:            thermal.Number("limit_c", 0, 1, 150),
		Governor:          readGovernor(top, thermal),
		TelemetryInterval: telemetry.Duration("interval", 10*time.Second, 100*time.Millisecond, 24*time.Hour),
		SendAnswers:       telemetry.Bool("answers", true),
		API:               readAPI(top.Table("api")),
		Updates:           readUpdates(top.Table("updates")),
		SelfUpdate:        readSelfUpdate(top.Table("self_update")),
		RefuseDiagnosis:   !top.Table("diagnosis").Bool("remote", true),
	}
	return c, top.Err()
}
