package main

import (
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"edged/agent"
	"edged/internal/cli"
	"edged/internal/journal"
)

const (
	workerName    = "worker"
	stateDirUsage = "`DIR` for the device's identity and releases (default /var/lib/edged, or ~/.local/state/edged)"
	socketUsage   = "`PATH` of the daemon's socket (default /run/edged/edged.sock, or under $XDG_RUNTIME_DIR)"
)

func serveCommand() *cobra.Command {
	options := agent.Options{WorkerArgs: []string{workerName}, ProbeArgs: []string{probeName}, SelfUpdate: true, OwnsProcess: true}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve this device's models on a Unix socket",
		Example: `  edged serve                        # an enrolled device: serves what the fleet sends
  edged serve --models-dir ./models  # development: serves each subfolder with a model.toml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Backend = strings.ToLower(strings.TrimSpace(options.Backend))
			if !slices.Contains([]string{"auto", "vulkan", "cpu"}, options.Backend) {
				return cli.Usagef("--backend is %q: use auto, vulkan or cpu", options.Backend)
			}
			if options.ModelsDir == "" {
				if err := becomeOwner(options.StateDir); err != nil {
					return err
				}
			}
			keepHeapSmall()
			options.Log = journal.Start(cmd)
			hangUps := make(chan os.Signal, 1)
			signal.Notify(hangUps, syscall.SIGHUP)
			defer signal.Stop(hangUps)
			options.Reload = hangUps
			return agent.Serve(cmd.Context(), options)
		},
	}
	deviceFlags(cmd, &options)
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", "", "also serve on this loopback `ADDRESS`, to callers with the token in api-token in the state folder")
	flags.StringVar(&options.Backend, "backend", "auto", "auto, vulkan or cpu")
	flags.StringVar(&options.ModelsDir, "models-dir", "", "serve the unsigned releases in `DIR`, and reload them on change")
	return cmd
}

// keepHeapSmall halves the 4 MiB of garbage that Go would let gather around an idle daemon's 1 MiB of live data.
func keepHeapSmall() {
	const percent = 50
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// deviceFlags say where a device keeps things.
func deviceFlags(cmd *cobra.Command, options *agent.Options) {
	flags := cmd.Flags()
	flags.StringVar(&options.ConfigFile, "config", "", "settings `FILE` (default /etc/edged/edged.toml, or ~/.config/edged/edged.toml)")
	flags.StringVar(&options.StateDir, "state-dir", "", stateDirUsage)
	flags.StringVar(&options.Socket, "socket", "", socketUsage)
	flags.StringVar(&options.SysfsRoot, "sysfs-root", "", "`DIR` that stands in for /sys")
}

func workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    workerName,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return agent.Work(cmd.Context()) },
	}
}
