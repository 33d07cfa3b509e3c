// Package fleet runs a fleet's controller, and does an operator's work: on the fleet's folder, and as a client of that controller.
package fleet

import (
	"context"
	"log/slog"

	"edged/fleet/internal/controller"
)

// Serve runs the controller of the fleet in dir until ctx ends. log may be nil.
func Serve(ctx context.Context, dir string, log *slog.Logger) error {
	return controller.Serve(ctx, dir, log)
}
