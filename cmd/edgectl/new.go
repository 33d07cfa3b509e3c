package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/internal/cli"
	"edged/release/draft"
	"edged/release/fetch"
	"edged/release/manifest"
	"edged/release/preflight"
	"edged/task"
	"edged/task/catalog"
	"edged/task/media/picture"
)

// firstCommands show how to try a release, by what its task takes.
var firstCommands = map[catalog.Input]string{
	catalog.Images:        "edged run %s photo.jpg",
	catalog.Texts:         "edged run %s --text 'a sentence'",
	catalog.Conversations: "edged chat %s",
}

func newCommand() *cobra.Command {
	var printOnly, noCompare bool
	var samplesDir, out string
	cmd := &cobra.Command{
		Use:   "new MODEL [LIGHTER ...]",
		Short: "Draft a model.toml beside a model",
		Long: `Draft a commented model.toml from a model's graph and the files beside it, try it on the CPU, and print it.
What the model's outputs mean is settled from trials on photographs: one that is built in, and any in --samples.
Further models become lighter variants. A model.toml that is there already is never replaced.
MODEL may be a folder, in which the model is found, such as one with PP-OCR's finder and reader.
hf://OWNER/REPO is a repository on the Hugging Face hub, and hf://OWNER/REPO/FILE one model there. Either is first downloaded.`,
		Example: `  edgectl new pets/resnet50.onnx pets/resnet18.onnx
  edgectl new hf://Xenova/all-MiniLM-L6-v2 --out minilm`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, models []string) error {
			found, err := fetchModels(cmd, models, fetch.Options{Out: out, Parent: "."})
			if err != nil {
				return err
			}
			models = found.Paths
			if found.Home.Dir == "" {
				home, err := draft.Home(models[0])
				if err != nil {
					return err
				}
				found.Home.Dir = asGiven(home, models[0])
			}
			dir := found.Home.Dir
			path := filepath.Join(dir, manifest.FileName)
			// An empty one is what a shell's "> model.toml" leaves.
			if info, err := os.Stat(path); err == nil && info.Size() > 0 && !printOnly {
				return fmt.Errorf("%s exists: move it away, or add --print to see a draft without saving it", path)
			}
			var samples []picture.Image
			if samplesDir != "" {
				samples, err = draft.ReadSamples(cmd.Context(), samplesDir)
				if err != nil {
					return err
				}
			}
			d, err := draft.In(cmd.Context(), found.Home, models, engine.Options{Backend: "cpu"}, samples...)
			var unsettled *task.UnsettledError
			if err != nil && !errors.As(err, &unsettled) {
				return err
			}
			if len(models) > 1 && d.Chat == nil && !noCompare && unsettled == nil {
				if _, err := preflight.Check(cmd.Context(), d.Dir, []byte(d.Text), preflight.Options{Samples: samples}); err != nil {
					return err
				}
			}
			if _, err := fmt.Fprint(cmd.OutOrStdout(), d.Text); err != nil {
				return err
			}
			if d.Misfit != "" {
				cmd.PrintErrf("\nThis release takes only tensors. %s\n", cli.Cell(d.Misfit))
			}
			if d.Assumed != "" {
				cmd.PrintErrf("\n%s\n", d.Assumed)
			}
			if printOnly {
				return err
			}
			if err := os.WriteFile(path, []byte(d.Text), 0o644); err != nil {
				return err
			}
			if unsettled != nil {
				return fmt.Errorf("saved as %s, but it cannot serve yet: %w", path, unsettled)
			}
			cmd.PrintErrf("\nSaved as %s. Next:\n", cli.Cell(path))
			if try, ok := firstCommands[catalog.Of(d.Manifest).Takes]; ok {
				cmd.PrintErrf("  "+try+"\n", cli.ShellWord(dir))
			}
			cmd.PrintErrf("  edgectl push %s --wait\n", cli.ShellWord(dir))
			return nil
		},
	}
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the draft without saving it")
	cmd.Flags().StringVar(&out, "out", "", "download into `DIR`, which becomes the release's folder (default: one named REPO)")
	cmd.Flags().BoolVar(&noCompare, "no-compare", false, "do not check that the models mean the same")
	cmd.Flags().StringVar(&samplesDir, "samples", "", "also try the model on photographs in `DIR`")
	return cmd
}

// asGiven writes a model's folder as a relative path if the model's was one.
func asGiven(dir, model string) string {
	here, err := os.Getwd()
	if err != nil || filepath.IsAbs(model) {
		return dir
	}
	relative, err := filepath.Rel(here, dir)
	if err != nil || strings.HasPrefix(relative, "-") { // which would pass for a flag
		return dir
	}
	return relative
}
