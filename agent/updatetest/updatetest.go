// Package updatetest gives a device's real updater to tests that also need the controller's insides.
package updatetest

import "edged/agent/internal/update"

// These are as in the updater's own package.
type (
	Updater  = update.Updater
	Config   = update.Config
	Settings = update.Settings
	Release  = update.Release
	Health   = update.Health
)

// StoreDir is under a device's state folder.
const StoreDir = update.StoreDir

// ErrLink is what a source fails with when its connection does.
var ErrLink = update.ErrLink

// New opens a device's store.
func New(config Config) (*Updater, error) { return update.New(config) }
