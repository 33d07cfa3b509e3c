package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/internal/cli"
	"edged/release"
	"edged/release/draft"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
	"edged/task/detect"
	"edged/task/media/picture"
	"edged/task/ocr"
)

// taskRun is `edged run` with an image or texts, which it answers as the daemon would.
type taskRun struct {
	image, variant, drawing string
	texts, classes          []string
	asJSON, truncate        bool
}

func (r *taskRun) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&r.texts, "text", nil, "a `TEXT` to embed; may be repeated")
	cmd.Flags().StringSliceVar(&r.classes, "classes", nil, classesUsage)
	cmd.Flags().BoolVar(&r.truncate, "truncate", false, truncateUsage)
	cmd.Flags().StringVar(&r.variant, "variant", "", "the `NAME` of the release's variant to run (default the best)")
	cmd.Flags().StringVar(&r.drawing, "draw", "", "draw what is found over the image, into `FILE.png`")
	cmd.Flags().BoolVar(&r.asJSON, "json", false, "print the answer for an image or texts as JSON")
}

// wanted takes the image from the arguments, or from an --input that names one.
func (r *taskRun) wanted(args, inputs []string) (bool, error) {
	if len(args) == 2 {
		r.image = args[1]
	} else if len(inputs) == 1 && slices.Contains([]string{".jpg", ".jpeg", ".png", ".webp"}, strings.ToLower(filepath.Ext(inputs[0]))) {
		r.image, inputs = inputs[0][strings.Index(inputs[0], "=")+1:], nil
	}
	wanted := r.image != "" || r.texts != nil
	switch {
	case wanted && len(inputs) > 0 || r.image != "" && r.texts != nil || strings.EqualFold(filepath.Ext(r.image), ".npy"):
		return false, cli.Usagef("give only one of: an image, --text, or --input NAME=FILE.npy")
	case !wanted && (r.asJSON || r.variant != "") || r.drawing != "" && r.image == "":
		return false, cli.Usagef("--draw needs an image after the model, and --json and --variant need that or --text")
	case r.classes != nil && r.image == "":
		return false, cli.Usagef("--classes needs an image after the model")
	case r.truncate && r.texts == nil:
		return false, cli.Usagef("--truncate goes with --text")
	case r.drawing != "" && sameFile(r.drawing, r.image):
		return false, cli.Usagef("--draw would overwrite the image itself: name another file")
	}
	return wanted, nil
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a) // a missing file is the same as no other
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func (r *taskRun) run(cmd *cobra.Command, path string, options engine.Options, outDir string) error {
	ctx := cmd.Context()
	request, err := r.request(cmd.InOrStdin())
	if err != nil {
		return err
	}
	m, dir, variant, err := r.release(cmd, path, options)
	if err != nil {
		return err
	}
	if r.drawing != "" && m.Detect == nil && m.OCR == nil {
		return fmt.Errorf(`--draw draws boxes, but %s has the task %q: leave it out, or set task = "detect"`, m.Name, m.Task)
	}
	if outDir != "" && len(variant.Entries) > 1 {
		return cli.Usagef("--out saves one model's outputs, and %s runs several: name one of its files, and give that --input", m.Name)
	}
	if r.classes != nil && m.Detect == nil {
		return fmt.Errorf("--classes picks among things that are found, but %s has the task %q: leave it out", m.Name, m.Task)
	}
	fit, err := catalog.Load(m, dir)
	if err != nil {
		return err
	}
	opened, err := task.Open(dir, variant, options)
	if err != nil {
		return err
	}
	defer opened.Close()
	model, direct := opened.Main, opened.Model
	t, err := fit.Variant(ctx, m, slices.IndexFunc(m.Variants, func(v manifest.Variant) bool { return v.Name == variant.Name }), direct)
	if err != nil {
		return err
	}
	var outputs []engine.Tensor
	answer, err := task.Do(ctx, t, request, func(ctx context.Context, call task.Call) (_ []engine.Tensor, err error) {
		outputs, err = direct.Run(ctx, call)
		return outputs, err
	})
	if err == nil && outDir != "" {
		err = writeOutputs(outDir, outputs)
	}
	if err == nil && r.drawing != "" {
		err = r.draw(ctx, request.Image, answer)
	}
	if err != nil {
		return err
	}
	if r.asJSON {
		return printJSON(cmd.OutOrStdout(), struct {
			Model   string `json:"model"`
			Version string `json:"version"`
			Variant string `json:"variant"`
			Backend string `json:"backend"`
			task.Answer
		}{m.Name, m.Version, variant.Name, model.Backend(), answer})
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Ran %s on %s\n%s", variant.Name, describePlacement(model), describeAnswer(answer))
	return err
}

func (r *taskRun) request(source io.Reader) (task.Request, error) {
	if r.image == "" {
		request := task.Request{Texts: r.texts}
		if r.truncate {
			request.Truncate = &r.truncate
		}
		return request, nil
	}
	if r.image != "-" {
		file, err := os.Open(r.image)
		if err != nil {
			return task.Request{}, err
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, maxImageBytes+1))
	if len(data) > maxImageBytes {
		err = fmt.Errorf("%s is larger than the limit of %d MiB: scale it down", r.image, maxImageBytes>>20)
	}
	return task.Request{Image: picture.Image{Data: data}, Classes: r.classes}, err
}

// release takes a folder, its model.toml, or a model. One that no model.toml names gets a draft.
func (r *taskRun) release(cmd *cobra.Command, path string, options engine.Options) (*manifest.Manifest, string, manifest.Variant, error) {
	found, err := release.Find(path)
	if err == nil && found.Manifest == nil {
		found, err = draftFor(cmd, path, options)
	}
	if err != nil {
		return nil, "", manifest.Variant{}, err
	}
	var names []string
	for _, v := range found.Variants() {
		if r.variant == "" || r.variant == v.Name {
			return found.Manifest, found.Dir, v, nil
		}
		names = append(names, v.Name)
	}
	return nil, "", manifest.Variant{}, cli.Usagef("--variant %q: choose from %s", r.variant, strings.Join(names, ", "))
}

// draftFor makes a release of a model that no model.toml names.
func draftFor(cmd *cobra.Command, model string, options engine.Options) (release.Found, error) {
	d, err := draft.For(cmd.Context(), []string{model}, options)
	if unsettled := new(task.UnsettledError); errors.As(err, &unsettled) {
		return release.Found{}, fmt.Errorf("%w, in the %s that 'edgectl new' drafts", err, manifest.FileName)
	}
	if err != nil {
		return release.Found{}, err
	}
	if d.Task == manifest.TaskTensor {
		return release.Found{}, fmt.Errorf("%s fits no task, so give it tensors with --input NAME=FILE.npy, or write a %s. %s", model, manifest.FileName, d.Misfit)
	}
	cmd.PrintErrf("No %s names this model, so its settings are guessed: 'edgectl new' saves them for you to check.\n", manifest.FileName)
	if d.Assumed != "" {
		cmd.PrintErrln(d.Assumed)
	}
	return release.Found{Manifest: d.Manifest, Dir: d.Dir}, nil
}

func (r *taskRun) draw(ctx context.Context, image picture.Image, answer task.Answer) error {
	canvas, err := picture.Upright(ctx, image)
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if err := errors.Join(detect.Draw(canvas, answer.Detections), ocr.Draw(canvas, answer.Lines), png.Encode(&file, canvas)); err != nil {
		return err
	}
	return os.WriteFile(r.drawing, file.Bytes(), 0o644)
}

// describeLines numbers the lines as --draw does.
func describeLines(answer task.Answer) string {
	if len(answer.Lines) == 0 {
		return "No text scores above min_score.\n"
	}
	var text strings.Builder
	for i, line := range answer.Lines {
		fmt.Fprintf(&text, "%3d  %.4f  %s\n", i+1, line.Score, cli.Cell(line.Text))
	}
	if answer.Truncated.Detections {
		text.WriteString("The image has more lines: raise max_lines in model.toml.\n")
	}
	return text.String()
}

func describeAnswer(answer task.Answer) string {
	if answer.Lines != nil {
		return describeLines(answer)
	}
	var text strings.Builder
	for _, l := range answer.Labels {
		fmt.Fprintf(&text, "%.4f  %s\n", l.Score, cli.Cell(l.Label))
	}
	for _, d := range answer.Detections {
		fmt.Fprintf(&text, "%.4f  %s  (%.0f, %.0f) to (%.0f, %.0f)%s\n", d.Score, cli.Cell(d.Label.Label), d.Box.Left, d.Box.Top, d.Box.Right, d.Box.Bottom, describeShape(d))
	}
	if answer.Detections != nil && len(answer.Detections) == 0 {
		text.WriteString("Nothing scores above min_score.\n")
	}
	if answer.Truncated.Detections {
		fmt.Fprintf(&text, "These are only the best %d: raise top_k or min_score in model.toml.\n", len(answer.Detections))
	}
	for _, vector := range answer.Embeddings {
		fmt.Fprintf(&text, "%d numbers, starting %.4f\n", len(vector), vector[:min(len(vector), 4)])
	}
	for _, index := range answer.Truncated.Texts {
		fmt.Fprintln(&text, describeCut(index))
	}
	if answer.Embeddings != nil {
		text.WriteString("Add --json to see them all.\n")
	}
	return text.String()
}
