package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"edged/fleet"
	"edged/internal/cli"
)

func bundleCommand(dir *fleetDir) *cobra.Command {
	var options fleet.BundleOptions
	cmd := &cobra.Command{
		Use:   "bundle FOLDER|FILE",
		Short: "Sign a release, and write it as one file for devices without a network",
		Long: `Sign a release, and write it as one file for devices without a network. On the device, run
'edged import' on the file, or copy it into the drop folder. Nothing is rolled out.`,
		Args: cobra.ExactArgs(1),
		RunE: dir.withClient(func(cmd *cobra.Command, client *fleet.Client, args []string) error {
			if options.Lifetime < time.Second {
				return cli.Usagef("--expires must be at least 1s")
			}
			if err := dir.prepareSigning(cmd, &options.Push); err != nil {
				return err
			}
			options.Push.Uploaded, options.Written = byteBar("Uploading"), byteBar("Writing")
			file, err := client.Bundle(cmd.Context(), args[0], options)
			if err != nil {
				return asUsage(err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Devices take it until %s.\n", cli.Cell(file), time.Now().Add(options.Lifetime).UTC().Format(time.DateOnly))
			return err
		}),
	}
	cmd.Flags().StringVarP(&options.File, "out", "o", "", "the `FILE`, or folder, to write (default NAME-VERSION.edged)")
	cmd.Flags().StringArrayVar(&options.Devices, "device", nil, "only the device with this `NAME` takes it; may be repeated")
	cmd.Flags().DurationVar(&options.Lifetime, "expires", 90*24*time.Hour, "how long devices take it")
	addSigningFlags(cmd, &options.Push)
	return cmd
}

func addSigningFlags(cmd *cobra.Command, options *fleet.PushOptions) {
	cmd.Flags().BoolVar(&options.ChangeTask, "change-task", false, "let it have another task than the release that it replaces")
	cmd.Flags().BoolVar(&options.NoCompare, "no-compare", false, "do not check that its variants mean the same")
	cmd.Flags().BoolVar(&options.NoSelfTest, "no-self-test", false, "give devices no answers to test theirs against")
	cmd.Flags().StringVar(&options.Samples, "samples", "", "sign up to four images from `DIR` into the self-test; every device gets them")
}

// prepareSigning fills in what every command that signs a release needs.
func (d *fleetDir) prepareSigning(cmd *cobra.Command, options *fleet.PushOptions) (err error) {
	options.Warn = warnOn(cmd)
	options.Chose = func(files []string) {
		cmd.PrintErrln(cli.Cell("The self-test has these images, which every device gets: " + strings.Join(files, ", ")))
	}
	options.Passphrase, err = d.passphrase()
	return err
}
