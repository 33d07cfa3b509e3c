package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"edged/internal/cli"
	"edged/internal/human"
	"edged/release/check"
	"edged/release/fetch"
	"edged/release/hub"
	"edged/release/optimize"
)

func optimizeCommand(dir *fleetDir) *cobra.Command {
	var options optimize.Options
	var minQuality float64
	var asJSON bool
	var board boardFlags
	cmd := &cobra.Command{
		Use:   "optimize MODEL --samples DIR --out FOLDER",
		Short: "Make a measured ladder of lighter variants from one model",
		Long: `Make lighter candidates from a model, measure each on samples, and write the worthwhile ones as a release.

MODEL is an ONNX or GGUF file, a release's folder, or hf://OWNER/REPO/FILE. The samples are a few hundred images,
texts or .npy tensors like those that the model will meet. Images with labels are measured as 'edgectl check' does.

Latency is measured on this machine, unless --on names an enrolled device to time the candidates, or --for gives
a board's report to estimate from. Either can also rank again, without --samples, a FOLDER made with --keep-dropped.`,
		Example: `  edgectl optimize resnet50.onnx --samples photos --out ladder
  edgectl optimize resnet50.onnx --samples photos --out ladder --on pi-7
  edgectl push ladder --wait`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("min-quality") {
				options.MinQuality = &minQuality
			}
			if err := cmp.Or(board.check(cmd, options), checkOptimize(&options)); err != nil {
				return err
			}
			if err := board.open(cmd, dir, &options); err != nil {
				return err
			}
			report, err := runOptimize(cmd, args[0], options)
			if errors.Is(err, optimize.ErrUnranked) {
				return board.howToGoOn(cmd, err, options.Out)
			}
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			}
			return printReport(cmd.OutOrStdout(), report, options.Out)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Samples, "samples", "", "the `DIR` of images, texts or .npy tensors to calibrate and measure on")
	addLabelFlags(cmd, &options.Labels, &options.Map)
	flags.StringVarP(&options.Out, "out", "o", "", "the new `FOLDER` for the release")
	flags.Float64Var(&minQuality, "min-quality", 0, "drop what is not shown to keep this share of the original's quality (default 0.6 to 0.9, by the measure)")
	flags.StringVar(&options.Cost, "cost", optimize.Costs[0], "what each step down must save: "+strings.Join(optimize.Costs, ", "))
	flags.StringSliceVar(&options.Try, "try", nil, "make only these `KINDS`: "+strings.Join(optimize.Kinds, ", "))
	flags.StringVar(&options.Backend, "backend", "cpu", "measure on cpu or vulkan")
	flags.StringVar(&board.device, "on", "", "time the candidates on this enrolled `DEVICE`, beside what it serves")
	flags.StringVar(&board.report, "for", "", "estimate their times from a board's `REPORT`, as 'edged report --json' writes it")
	flags.BoolVar(&options.KeepDropped, "keep-dropped", false, "leave the dropped candidates in FOLDER/dropped")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

var errNoFolders = cli.Usagef("give --samples, a folder of inputs like those that the model will meet, and --out, a new folder for the release")

func checkOptimize(o *optimize.Options) error {
	choose := func(flag string, given *string, choices ...string) error {
		if *given = strings.ToLower(strings.TrimSpace(*given)); !slices.Contains(choices, *given) {
			return cli.Usagef("--%s is %.40q: use one of %s", flag, *given, strings.Join(choices, ", "))
		}
		return nil
	}
	switch {
	case o.Out == "":
		return errNoFolders
	case o.MinQuality != nil && !(*o.MinQuality >= 0 && *o.MinQuality <= 1):
		return cli.Usagef("--min-quality is %g: give a share from 0 to 1, such as 0.9", *o.MinQuality)
	}
	for i := range o.Try {
		if err := choose("try", &o.Try[i], optimize.Kinds...); err != nil {
			return err
		}
	}
	if err := choose("cost", &o.Cost, optimize.Costs...); err != nil {
		return err
	}
	return choose("backend", &o.Backend, "cpu", "vulkan")
}

func runOptimize(cmd *cobra.Command, model string, options optimize.Options) (*optimize.Report, error) {
	downloads, err := os.MkdirTemp("", "edgectl-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(downloads)
	if hub.IsAddress(model) {
		found, err := fetchModels(cmd, []string{model}, fetch.Options{Parent: downloads})
		if err != nil {
			return nil, err
		}
		model = found.Paths[0]
	}
	var bar progress
	defer bar.clear()
	options.Model = model
	options.Progress = func(doing string, done, total int) { bar.show(doing, int64(done), int64(total)) }
	options.Say = func(format string, args ...any) {
		bar.clear()
		cmd.PrintErrln(cli.Cell(fmt.Sprintf(format, args...)))
	}
	return optimize.Run(cmd.Context(), options)
}

func printReport(to io.Writer, r *optimize.Report, out string) error {
	figure := func(number *float64) string {
		if number == nil {
			return "-"
		}
		return fmt.Sprintf("%.3f", *number)
	}
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	lines := []string{"", "VARIANT\tQUALITY\tESTIMATE\t" + headingOf(r.Measure) + "\tLATENCY\tMEMORY\tSIZE\t"}
	for _, c := range r.Candidates {
		costs := "-\t-\t-"
		if c.MemoryBytes > 0 {
			costs = c.Latency() + "\t" + human.Bytes(c.MemoryBytes) + "\t" + human.Bytes(c.FileBytes)
		}
		lines = append(lines, strings.Join([]string{c.Name, figure(c.Quality), figure(c.Estimate), figure(c.Figure), costs, cli.Cell(verdictOn(c))}, "\t"))
	}
	lines = append(lines, classLines(r)...)
	lines = append(lines, "", cli.Cell(whereTimed(r)+" "+filepath.Join(out, optimize.ChartFile)+" draws them."))
	lines = append(lines, timingNotes(r)...)
	lines = append(lines, conclusion(r)...)
	_, _ = fmt.Fprintf(table, "%s\nNext:\n  edgectl push %s --wait\n", strings.Join(lines, "\n"), cli.ShellWord(out)) // Flush reports it
	return table.Flush()
}

// headingOf leaves the field's own abbreviations as they are written.
func headingOf(measure string) string {
	return strings.NewReplacer("MAP", "mAP", "IOU", "IoU").Replace(strings.ToUpper(measure))
}

func verdictOn(c *optimize.Candidate) string {
	switch {
	case c.Dropped != "":
		return "dropped: " + c.Dropped
	case c.Note == "" || c.Note == c.Kept:
		return "kept: " + c.Kept
	}
	return fmt.Sprintf("kept: %s (%s)", c.Kept, c.Note)
}

// classLines shows how much of each of the commonest classes the candidates keep. The report's file has every class.
func classLines(r *optimize.Report) []string {
	const mostShown = 12
	classes := r.Candidates[0].Classes
	measured := slices.DeleteFunc(slices.Clone(r.Candidates[1:]), func(c *optimize.Candidate) bool { return len(c.Classes) != len(classes) })
	if len(classes) == 0 || len(measured) == 0 {
		return nil
	}
	heading := "CLASS\tORIGINAL"
	for _, c := range measured {
		heading += "\t" + c.Name
	}
	lines := []string{"", heading}
	for i, class := range classes[:min(len(classes), mostShown)] {
		line := fmt.Sprintf("%.40s\t%d", cli.Cell(class.Name), class.Found)
		for _, c := range measured {
			line += fmt.Sprintf("\t%d", c.Classes[i].Kept)
		}
		lines = append(lines, line)
	}
	if len(classes) > mostShown {
		lines = append(lines, fmt.Sprintf("report.json has %d more.", len(classes)-mostShown))
	}
	return lines
}

func conclusion(r *optimize.Report) []string {
	onlyOriginal := len(r.Ladder()) == 1
	switch {
	case r.HeldBack == 0 && onlyOriginal:
		return []string{"No quality was measured, so only the original is kept. Add samples, or keep the others unmeasured with --min-quality 0."}
	case r.HeldBack == 0:
		return []string{"No quality was measured, so try each variant before you push."}
	}
	kept := "answers that were"
	if r.OfFigure {
		kept = r.Measure + " that was"
	}
	lines := []string{fmt.Sprintf("The estimate is the share of the original's %s kept. Quality is its lower bound, at %.0f%% confidence.", kept, 100*check.Confidence)}
	switch {
	case slices.ContainsFunc(r.Candidates, func(c *optimize.Candidate) bool { return c.SamplesNeeded > 0 }):
		lines = append(lines, "More samples may keep more.")
	case onlyOriginal:
		lines = append(lines, "Nothing lighter was good enough. A lower --min-quality or another --cost may keep more.")
	}
	return lines
}
