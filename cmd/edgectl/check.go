package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/internal/cli"
	"edged/release"
	"edged/release/check/accuracy"
	"edged/release/draft"
)

func checkCommand() *cobra.Command {
	var options accuracy.Options
	var page string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check RELEASE --samples DIR",
		Short: "Measure each variant's accuracy on labelled images",
		Long: `Run each of a release's variants on labelled images, as a device would, and print how right it is: top-1 accuracy,
mAP of boxes, masks or key points, mean IoU, or character errors. A page shows the worst mistakes as pictures.

The labels may be class folders, CSV, COCO JSON, YOLO text, Pascal VOC XML, PNG masks or transcripts, laid out as
Ultralytics, Roboflow or CVAT saves them. Labels that the model has no class for are listed, and count in no figure.`,
		Example: `  edgectl check yolox --samples labelled
  edgectl check yolox --samples labelled --map sofa=couch --map tvmonitor=tv`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Samples == "" {
				return cli.Usagef("give --samples, a folder of labelled images")
			}
			if options.Engine.Backend != "cpu" && options.Engine.Backend != "vulkan" {
				return cli.Usagef("--backend is %.40q: use cpu or vulkan", options.Engine.Backend)
			}
			found, err := findOrDraft(cmd, args[0])
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("page") {
				page = found.Manifest.Name + "-mistakes.html"
			}
			if err := mayWritePage(page); err != nil {
				return err
			}
			var bar progress
			options.Progress = func(doing string, done, total int) { bar.show(doing, int64(done), int64(total)) }
			report, err := accuracy.Run(cmd.Context(), found, options)
			bar.clear()
			if err != nil {
				return err
			}
			if asJSON {
				err = writeJSON(cmd.OutOrStdout(), report)
			} else {
				err = printAccuracy(cmd.OutOrStdout(), report)
			}
			return errors.Join(err, writePage(cmd, report, page))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Samples, "samples", "", "the `DIR` of labelled images")
	addLabelFlags(cmd, &options.File, &options.Map)
	flags.StringVar(&options.Variant, "variant", "", "check only the variant with this `NAME`")
	flags.StringVar(&options.Engine.Backend, "backend", "cpu", "run on cpu or vulkan")
	flags.StringVar(&page, "page", "", "the `FILE` for the page of mistakes, or '' for none (default NAME-mistakes.html)")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

func addLabelFlags(cmd *cobra.Command, labels *string, mappings *[]string) {
	cmd.Flags().StringVar(labels, "labels", "", "the `PATH` of the labels' file or folder, if they are not found with the images")
	cmd.Flags().StringArrayVar(mappings, "map", nil, "count a label as one of the model's classes, given as `LABEL=CLASS`; may be repeated")
}

// findOrDraft guesses the settings of a model that no model.toml names.
func findOrDraft(cmd *cobra.Command, path string) (release.Found, error) {
	found, err := release.Find(path)
	if err != nil || found.Manifest != nil {
		return found, err
	}
	d, err := draft.For(cmd.Context(), []string{path}, engine.Options{Backend: "cpu"})
	if err != nil {
		return found, err
	}
	cmd.PrintErrf("Drafted settings for the task %q. If they are wrong, so is what follows: run 'edgectl new' and edit them first.\n", d.Task)
	return release.Found{Manifest: d.Manifest, Dir: d.Dir}, nil
}

// mayWritePage lets a page replace only an earlier one.
func mayWritePage(path string) error {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil // writing says what else is wrong
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 1024))
	if err == nil && !bytes.Contains(head, []byte(accuracy.PageMark)) {
		return fmt.Errorf("%s exists, and is not an earlier page of mistakes: give --page another name", path)
	}
	return err
}

func writePage(cmd *cobra.Command, report *accuracy.Report, path string) error {
	if path == "" {
		return nil
	}
	var page bytes.Buffer
	err := report.WritePage(cmd.Context(), &page)
	if err == nil {
		err = os.WriteFile(path, page.Bytes(), 0o644)
	}
	if err != nil {
		return fmt.Errorf("the page of mistakes was not written: %w", err)
	}
	cmd.PrintErrf("%s shows the worst mistakes.\n", cli.Cell(path))
	return nil
}

func printAccuracy(to io.Writer, r *accuracy.Report) error {
	var text strings.Builder
	fmt.Fprintln(&text, cli.Cell(r.Opening()))
	tables := r.Tables()
	for _, table := range tables[1:] {
		fmt.Fprintf(&text, "\n%s:\n", cli.Cell(table.Caption))
		printTable(&text, table)
	}
	if r.Notes != nil {
		fmt.Fprintln(&text)
	}
	for _, note := range r.Notes {
		fmt.Fprintln(&text, cli.Cell(note))
	}
	for _, s := range r.Suggestions {
		fmt.Fprintln(&text, cli.Cell(fmt.Sprintf("The model answers %.40q for %d of the %d labelled %.40q. If they are the same, add --map %s",
			s.Class, s.Agreeing, s.Count, s.Label, cli.ShellWord(s.Label+"="+s.Class))))
	}
	// The figures come last, where they stay on the screen.
	fmt.Fprintln(&text)
	printTable(&text, tables[0])
	if tables[0].Caption != "" {
		fmt.Fprintln(&text, tables[0].Caption)
	}
	_, err := io.WriteString(to, text.String())
	return err
}

func printTable(to *strings.Builder, table accuracy.Table) {
	var heading []string
	for _, cell := range table.Rows[0] {
		heading = append(heading, cli.Cell(cell))
	}
	// A strings.Builder takes every write.
	_ = writeTable(to, table.Rows[1:], "", strings.Join(heading, "\t"), func(row []string) []any {
		var cells []any
		for _, cell := range row {
			cells = append(cells, cmp.Or(cell, "-"))
		}
		return cells
	})
}
