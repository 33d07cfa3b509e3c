// Package fleet is the controller, and the client with which operators drive it.
// The rest of what edgectl does is open to programs through the controller's HTTP API.
package fleet

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"edged/fleet/internal/command"
	"edged/fleet/internal/controller"
	"edged/fleet/internal/operator"
)

// InitOptions describes a new fleet. The zero value listens on ports 8883 and 8443 of every interface.
type InitOptions struct {
	MQTT, HTTP string   // HOST:PORT to listen on; port 0 picks a free one for good
	Advertise  []string // hosts by which devices reach the controller
	Passphrase string   // encrypts the operator's keys, if set
}

// Init creates a fleet's folder. It never replaces one.
func Init(dir string, options InitOptions) error {
	return operator.Init(dir, operator.InitOptions(options))
}

// Serve runs the controller of the fleet in dir until ctx ends. log may be nil.
func Serve(ctx context.Context, dir string, log *slog.Logger) error {
	return controller.Serve(ctx, dir, log)
}

// AddCommands gives root edgectl's commands for a fleet. Before a release is signed,
// check vets each variant's file, selfTest records its answers, and load checks the whole release
// and adds what it finds to the draft. Any of them may be nil.
func AddCommands(root *cobra.Command, check func(file string) error, selfTest func(file string) ([]byte, error), load operator.Load) {
	command.Add(root, command.Engine{Check: check, SelfTest: selfTest, Load: load})
}
