package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"edged/fleet-sim/internal/board"
	"edged/internal/cli"
)

const (
	maxDevices         = 10_000
	parallelEnrolments = 8
)

func joinCommand() *cobra.Command {
	var token string
	var devices int
	var settings board.Settings
	cmd := &cobra.Command{
		Use:     "join --token TOKEN --devices N",
		Short:   "Enrol simulated devices in a fleet, and run them until interrupted",
		Example: `  fleet-sim join --token "$(edgectl token --uses 20)" --devices 20`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			settings.Backend = strings.ToLower(settings.Backend)
			switch {
			case strings.TrimSpace(token) == "":
				return cli.Usagef("--token is missing: 'edgectl token --uses %d' prints one", devices)
			case devices < 1 || devices > maxDevices:
				return cli.Usagef("--devices is %d: use 1 to %d", devices, maxDevices)
			case !slices.Contains([]string{"auto", "vulkan", "cpu"}, settings.Backend):
				return cli.Usagef("--backend is %q: use auto, vulkan or cpu", settings.Backend)
			case settings.Interval < 100*time.Millisecond || settings.Interval > 24*time.Hour:
				return cli.Usagef("--interval is %s: use 100ms to 24h", settings.Interval)
			}
			if settings.Dir, err = board.TempDir(); err != nil {
				return err
			}
			defer os.RemoveAll(settings.Dir)
			settings.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
			return join(cmd.Context(), cmd.OutOrStdout(), token, devices, settings)
		},
	}
	cmd.Flags().StringVar(&token, "token", "", "an enrolment `TOKEN` with a use for each device")
	cmd.Flags().IntVar(&devices, "devices", 1, "how many devices")
	cmd.Flags().StringVar(&settings.Backend, "backend", "cpu", "auto, vulkan or cpu")
	cmd.Flags().DurationVar(&settings.Interval, "interval", 10*time.Second, "between each device's reports")
	return cmd
}

func join(interrupted context.Context, out io.Writer, token string, devices int, settings board.Settings) error {
	// The random part lets several simulations join one fleet.
	prefix := "sim-" + strings.ToLower(rand.Text()[:4])
	name := func(n int) string { return fmt.Sprintf("%s-%0*d", prefix, len(fmt.Sprint(devices)), n) }

	ctx, stop := context.WithCancel(interrupted)
	defer stop()
	running, ctx := errgroup.WithContext(ctx)
	enrolling, enrolCtx := errgroup.WithContext(ctx)
	enrolling.SetLimit(parallelEnrolments)
	for n := 1; n <= devices && enrolCtx.Err() == nil; n++ {
		enrolling.Go(func() error {
			b, err := board.New(name(n), settings)
			if err == nil {
				err = b.Enroll(enrolCtx, token)
			}
			if err == nil {
				running.Go(func() error { return b.Run(ctx) })
			}
			return err
		})
	}
	refusal := enrolling.Wait()
	if refusal != nil {
		stop()
	} else if ctx.Err() == nil {
		fmt.Fprintf(out, "Simulated devices enrolled: %d, from %s. They run until interrupted. To look at one:\n  edged status --socket %s\n",
			devices, name(1), filepath.Join(settings.Dir, name(1), "edged.sock"))
	}
	if err := running.Wait(); err != nil || interrupted.Err() != nil {
		return err
	}
	return refusal
}
