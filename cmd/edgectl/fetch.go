package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"edged/internal/cli"
	"edged/release/fetch"
)

// fetchModels finds the models that the arguments name, and downloads those that are on the hub.
func fetchModels(cmd *cobra.Command, named []string, options fetch.Options) (fetch.Models, error) {
	bar := progress{inBytes: true}
	defer bar.clear()
	options.Progress = bar.show
	options.Say = func(format string, args ...any) {
		bar.clear()
		cmd.PrintErrln(cli.Cell(fmt.Sprintf(format, args...)))
	}
	return fetch.Resolve(cmd.Context(), named, options)
}
