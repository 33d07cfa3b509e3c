// Package link is a device's one connection to its fleet: releases come down, reports go up.
package link

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"edged/internal/wire"
)

// Release is a verified release. Dir holds its model.toml and files.
type Release struct{ Name, Version, Digest, Dir string }

// Host is the part of the agent that serves models.
type Host interface {
	// Activate loads r beside the serving release, calls commit to record it
	// durably, and only then switches. On any error the old release keeps serving.
	Activate(ctx context.Context, r Release, commit func() error) error
	// Report lists, with its digest, each release that serves now. It must not
	// wait for an Activate in progress.
	Report() wire.Report
}

// Config sets up a Link.
type Config struct {
	StateDir string
	Host     Host
	Interval time.Duration   // between reports
	Changed  <-chan struct{} // asks for a report now
	Log      *slog.Logger
}

// Update is how far the device has come with one assigned release.
type Update = wire.Update

// Status is the link's state, for people.
type Status struct {
	Name      string   `json:"name"`
	Broker    string   `json:"broker"`
	Connected bool     `json:"connected"`
	Problem   string   `json:"problem,omitempty"`
	Updates   []Update `json:"updates,omitempty"`
}

// Link keeps an enrolled device in touch with its controller.
type Link struct{}

var errPending = errors.New("the fleet link is not built yet")

// Enroll joins a fleet. An empty name means the host name, with a suffix if that is taken.
func Enroll(ctx context.Context, stateDir, token, name string) (string, error) { return "", errPending }

// Enrolled reports whether Enroll has succeeded in stateDir.
func Enrolled(stateDir string) bool { return false }

// Installed verifies the stored releases again. It returns the good ones even with an error.
func Installed(stateDir string) ([]Release, error) { return nil, nil }

// New reads the device's identity.
func New(Config) (*Link, error) { return nil, errPending }

// Run works until ctx ends. Activate what Installed returned before calling it.
func (*Link) Run(ctx context.Context) error { return errPending }

// Status may be called at any time.
func (*Link) Status() Status { return Status{} }
