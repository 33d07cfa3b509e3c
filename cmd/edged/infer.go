package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"edged/client"
	"edged/engine"
	"edged/internal/cli"
	"edged/internal/protocol/oip"
)

// maxImageBytes is the socket's limit. One byte more is enough to get its refusal.
const maxImageBytes = 64 << 20

const truncateUsage = "cut a text that is too long for the model, which is otherwise refused"

func describeCut(index int) string {
	return fmt.Sprintf("Text %d was too long, so only its start was embedded.", index+1)
}

func inferCommand() *cobra.Command {
	var socket, outDir string
	var inputs, texts, classes []string
	var asJSON, truncate bool
	cmd := &cobra.Command{
		Use:   "infer MODEL [IMAGE | --text TEXT ... | --input NAME=FILE.npy ...]",
		Short: "Send an image, texts or tensors to a model that the daemon serves",
		Example: `  edged infer pets cat.jpg
  edged infer minilm --text "a cat" --json
  edged infer faces --input input=frame.npy --out results`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var images []string
			for _, arg := range args[1:] {
				if strings.EqualFold(filepath.Ext(arg), ".npy") {
					inputs = append(inputs, arg)
				} else {
					images = append(images, arg)
				}
			}
			call := inferCall{client.New(socket), args[0], cmd.OutOrStdout(), asJSON}
			switch {
			case truncate && len(texts) == 0:
				return cli.Usagef("--truncate goes with --text")
			case classes != nil && len(images) == 0:
				return cli.Usagef("--classes goes with an image")
			case len(texts) > 0 && len(images)+len(inputs) == 0 && outDir == "":
				return call.texts(cmd.Context(), texts, truncate)
			case len(texts) > 0:
			case len(images) == 1 && len(inputs) == 0 && outDir == "":
				return call.image(client.WithClasses(cmd.Context(), classes...), images[0], cmd.InOrStdin())
			case len(images) == 0 && len(inputs) > 0:
				return call.tensors(cmd.Context(), inputs, outDir)
			}
			return cli.Usagef("give either one image, or --text, or --input NAME=FILE.npy for each tensor and --out to keep the results")
		},
	}
	cmd.Flags().StringVar(&socket, "socket", "", socketUsage)
	cmd.Flags().StringArrayVar(&inputs, "input", nil, "an input tensor, as `NAME=FILE.npy`")
	cmd.Flags().StringArrayVar(&texts, "text", nil, "a `TEXT` to embed")
	cmd.Flags().StringSliceVar(&classes, "classes", nil, classesUsage)
	cmd.Flags().BoolVar(&truncate, "truncate", false, truncateUsage)
	cmd.Flags().StringVar(&outDir, "out", "", "write the output tensors to `DIR`/0.npy, 1.npy and so on")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type inferCall struct {
	daemon *client.Client
	model  string
	out    io.Writer
	asJSON bool
}

func (c inferCall) texts(ctx context.Context, texts []string, truncate bool) error {
	if truncate {
		ctx = client.WithTruncation(ctx)
	}
	return c.printPrediction(c.daemon.Embed(ctx, c.model, texts...))
}

func (c inferCall) image(ctx context.Context, path string, source io.Reader) error {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	image, err := io.ReadAll(io.LimitReader(source, maxImageBytes+1))
	if err != nil {
		return err
	}
	return c.printPrediction(c.daemon.Predict(ctx, c.model, image))
}

func (c inferCall) printPrediction(prediction *client.Prediction, err error) error {
	if err != nil {
		return err
	}
	var lines []string
	for _, label := range prediction.Labels {
		lines = append(lines, fmt.Sprintf("%.4f  %s", label.Score, label.Label))
	}
	for _, d := range prediction.Detections {
		box := fmt.Sprintf("%.4f  %s  from %.0f,%.0f to %.0f,%.0f", d.Score, d.Label, d.Box.Left, d.Box.Top, d.Box.Right, d.Box.Bottom)
		lines = append(lines, strings.Split(box+describeShape(shapeOf(d)), "\n")...)
	}
	for _, line := range prediction.Lines {
		lines = append(lines, fmt.Sprintf("%.4f  %s", line.Score, line.Text))
	}
	for _, vector := range prediction.Embeddings {
		lines = append(lines, fmt.Sprintf("%d values, starting %.4f; --json prints them all", len(vector), vector[:min(len(vector), 4)]))
	}
	for _, index := range prediction.Truncated {
		lines = append(lines, describeCut(index))
	}
	if lines == nil {
		lines = []string{"Nothing found."}
	}
	return c.print(prediction, prediction.Origin, lines)
}

func (c inferCall) tensors(ctx context.Context, specs []string, outDir string) error {
	named, err := readInputs(specs)
	if err != nil {
		return err
	}
	var inputs []client.Tensor
	for name, t := range named {
		inputs = append(inputs, client.Tensor{Name: name, Datatype: oip.Datatype(string(t.Type)), Shape: t.Shape, Data: t.Data})
	}
	result, err := c.daemon.Infer(ctx, c.model, inputs)
	if err != nil {
		return err
	}
	var outputs []engine.Tensor
	var lines []string
	for i, t := range result.Outputs {
		outputs = append(outputs, engine.Tensor{Type: engine.DataType(oip.EngineType(t.Datatype)), Shape: t.Shape, Data: t.Data})
		lines = append(lines, fmt.Sprintf("%s  %s %v", t.Name, outputs[i].Type, t.Shape))
		if outDir != "" {
			lines[i] += "  " + outputPath(outDir, i)
		}
	}
	if outDir == "" {
		lines = append(lines, "Add --out DIR to keep the values.")
	} else if err := writeOutputs(outDir, outputs); err != nil {
		return err
	}
	return c.print(result, result.Origin, lines)
}

func (c inferCall) print(answer any, origin client.Origin, lines []string) error {
	if c.asJSON {
		return printJSON(c.out, answer)
	}
	text := cli.Cell(fmt.Sprintf("%s %s, variant %s, on %s", c.model, origin.Version, origin.Variant, origin.Backend))
	if origin.Fallback != "" {
		text += cli.Cell(" (" + origin.Fallback + ")")
	}
	for _, line := range lines {
		text += "\n" + cli.Cell(line)
	}
	_, err := fmt.Fprintln(c.out, text)
	return err
}
