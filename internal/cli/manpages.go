//go:build manpages

package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// Only the packaging builds with this tag, so that no released program carries a Markdown converter.
func init() {
	buildCommands = append(buildCommands, &cobra.Command{
		Use:    "manpages DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root := cmd.Root()
			root.DisableAutoGenTag = true
			return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "edged " + Version, Manual: "edged manual"}, args[0])
		},
	})
}
