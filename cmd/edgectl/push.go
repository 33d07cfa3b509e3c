package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/fleet"
	"edged/internal/cli"
	"edged/internal/wire"
)

// maxNamed bounds the offline devices named in a progress line.
const maxNamed = 5

func pushCommand(dir *fleetDir) *cobra.Command {
	options := fleet.PushOptions{Check: checkModel}
	cmd := &cobra.Command{
		Use:   "push FOLDER|FILE",
		Short: "Sign a release, upload it and roll it out",
		Long: `Sign a release, upload it and roll it out: first to one online device, then, once that
serves it, to the rest. Devices that are offline or enrol later get it when they connect.
A release is a folder with a model.toml, or a bare .onnx file. Pushing an earlier release
again goes back to it.`,
		Args: cobra.ExactArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			if options.Timeout < 0 {
				return cli.Usagef("--timeout cannot be negative")
			}
			if !options.Wait && (options.SkipOffline || cmd.Flags().Changed("timeout")) {
				return cli.Usagef("--timeout and --skip-offline adjust --wait: add it")
			}
			narrator := narrator{out: cmd.OutOrStdout()}
			options.Progress, options.Uploaded = narrator.tell, byteBar("Uploading")
			if err := dir.prepareSigning(cmd, &options); err != nil {
				return err
			}
			rollout, err := client.Push(cmd.Context(), args[0], options)
			if err == nil && !options.Wait && len(rollout.Targets) > 0 {
				fmt.Fprintln(narrator.out, "Follow it with 'edgectl devices'.")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&options.AllAtOnce, "all-at-once", false, "send it to every device without trying it on one first")
	cmd.Flags().BoolVar(&options.Wait, "wait", false, "exit 0 only once every enrolled device serves it, and 1 if one refuses it")
	cmd.Flags().BoolVar(&options.SkipOffline, "skip-offline", false, "with --wait, do not wait for offline devices")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 10*time.Minute, "with --wait, how long to wait; 0 means for ever")
	return cmd
}

func checkModel(file string) error {
	_, _, err := engine.Check(file)
	return err
}

// narrator prints a line whenever there is something new to say about a rollout.
type narrator struct {
	out  io.Writer
	last string
}

func (n *narrator) tell(r fleet.Rollout) {
	if n.last == "" {
		fmt.Fprintf(n.out, "Signed and uploaded %s %s (%.12s).\n", cli.Cell(r.Model), cli.Cell(r.Version), cli.Cell(r.Digest))
	}
	if line := summarize(r); line != n.last {
		n.last = line
		fmt.Fprintln(n.out, cli.Cell(line))
	}
}

func summarize(r fleet.Rollout) string {
	if len(r.Targets) == 0 {
		return "No device is enrolled yet; each gets it when it joins."
	}
	var serving, refused int
	var offline []string
	for _, t := range r.Targets {
		switch {
		case t.State == wire.Serving:
			serving++
		case t.Rejected():
			refused++
		case !t.Online:
			offline = append(offline, t.Device)
		}
	}
	line := fmt.Sprintf("Serving on %d of %d devices", serving, len(r.Targets))
	if refused > 0 {
		line += fmt.Sprintf("; refused by %d", refused)
	} else if r.State == "canary" && len(offline) < len(r.Targets) {
		line += "; one tries it first"
	}
	if len(offline) > maxNamed {
		offline = append(offline[:maxNamed], fmt.Sprintf("and %d more", len(offline)-maxNamed))
	}
	if len(offline) > 0 {
		line += "; offline, to get it on connecting: " + strings.Join(offline, ", ")
	}
	return line + "."
}
