package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/internal/cli"
	"edged/release"
	"edged/release/fit"
	"edged/release/manifest"
)

// modelFlags are shared by the commands that load a model themselves, with no daemon.
type modelFlags struct {
	options engine.Options
	inputs  []string
}

func (f *modelFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.inputs, "input", nil, "an input tensor as `NAME=FILE.npy`; repeat for each input")
	f.registerPlacement(cmd)
}

func (f *modelFlags) registerPlacement(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.options.Backend, "backend", "auto", "auto, vulkan or cpu")
	cmd.Flags().StringVar(&f.options.Precision, "precision", "auto", "auto, fp32 or fp16")
	f.registerBudget(cmd)
	f.options.Timing = &engine.Timing{Begins: func() {
		if isTerminal(cmd.ErrOrStderr()) {
			fmt.Fprintln(cmd.ErrOrStderr(), "Timing the CPU and the GPU on this model, once. --backend skips this.")
		}
	}}
}

func (f *modelFlags) registerBudget(cmd *cobra.Command) {
	cmd.Flags().Var((*sizeFlag)(&f.options.GPUBudget), "gpu-budget", "the most GPU memory to take, such as 512MiB (default: what the driver has free)")
	cmd.Flags().StringVar(&f.options.Overflow, "overflow", "auto", "what becomes of weights beyond the GPU budget: auto, cpu or stream")
}

func (f *modelFlags) check() error {
	return cmp.Or(oneOf("backend", &f.options.Backend, "auto", "vulkan", "cpu"), oneOf("precision", &f.options.Precision, "auto", "fp32", "fp16"),
		oneOf("overflow", &f.options.Overflow, "auto", "cpu", "stream"))
}

// open loads the model and its inputs. The caller closes the model.
func (f *modelFlags) open(path string, missing func(engine.Port) (engine.Tensor, error)) (*engine.Model, []engine.Tensor, error) {
	if err := f.check(); err != nil {
		return nil, nil, err
	}
	given, err := readInputs(f.inputs)
	if err != nil {
		return nil, nil, err
	}
	path, err = modelFile(path)
	if err != nil {
		return nil, nil, err
	}
	model, err := engine.Open(path, f.options)
	if err != nil {
		return nil, nil, err
	}
	inputs, err := orderInputs(model.Inputs(), given, missing)
	if err != nil {
		model.Close()
		return nil, nil, err
	}
	fit.LimitGarbage()
	return model, inputs, nil
}

// modelFile takes a release for its best variant. A model that is run on tensors needs no settings, so no model.toml is read for it.
func modelFile(path string) (string, error) {
	info, err := os.Stat(path)
	isRelease := err == nil && info.IsDir() || filepath.Base(path) == manifest.FileName
	if !isRelease {
		return path, nil
	}
	found, err := release.Find(path)
	if err != nil {
		return "", err
	}
	return found.Model()
}

// oneOf normalises a flag's value and checks that it is among the choices.
func oneOf(flag string, value *string, choices ...string) error {
	*value = strings.ToLower(strings.TrimSpace(*value))
	if !slices.Contains(choices, *value) {
		return cli.Usagef("--%s %q: choose from %s", flag, *value, strings.Join(choices, ", "))
	}
	return nil
}

func runCommand() *cobra.Command {
	var flags modelFlags
	var outDir string
	var tasks taskRun
	var prompt promptRun
	cmd := &cobra.Command{
		Use:   "run MODEL [IMAGE | --text TEXT | --prompt TEXT | --input NAME=FILE.npy ... --out DIR]",
		Short: "Run a model once, with no daemon",
		Long: `Run a model once. With tensors, write DIR/0.npy, DIR/1.npy ... in the order of the graph's outputs.
With an image or text, answer as the daemon would; MODEL may then be a release's folder too.
With a prompt, print a language model's continuation of it.`,
		Example: `  edged run resnet18.onnx --input image=cat.npy --out results
  edged run models/faces crowd.jpg --draw boxes.png
  edged run smollm2.gguf --prompt "Once upon a time" --max-tokens 64 --temperature 0`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if prompt.wanted(cmd, args[0]) {
				return prompt.run(cmd, args, &flags)
			}
			wanted, err := tasks.wanted(args, flags.inputs)
			if err = cmp.Or(err, flags.check()); err != nil {
				return err
			}
			if wanted {
				return tasks.run(cmd, args[0], flags.options, outDir)
			}
			if outDir == "" {
				return cli.Usagef("add --out DIR, the folder to write the outputs to, or name an image after the model")
			}
			model, inputs, err := flags.open(args[0], askForInput)
			if err != nil {
				return err
			}
			defer model.Close()
			outputs, err := model.Run(inputs)
			if err != nil {
				return err
			}
			if err := writeOutputs(outDir, outputs); err != nil {
				return err
			}
			var report strings.Builder
			fmt.Fprintf(&report, "Ran on %s\n", describePlacement(model))
			if choice := model.Choice(); choice != "" {
				fmt.Fprintf(&report, "auto chose %s: %s\n", model.Backend(), cli.Cell(choice))
			}
			if overflow := model.Overflow(); overflow != "" {
				fmt.Fprintln(&report, cli.Cell(overflow))
			}
			for i, port := range model.Outputs() {
				fmt.Fprintf(&report, "%s: %s, %s %v\n", cli.Cell(outputPath(outDir, i)), cli.Cell(port.Name), outputs[i].Type, outputs[i].Shape)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), report.String())
			return err
		},
	}
	flags.register(cmd)
	tasks.register(cmd)
	prompt.register(cmd)
	cmd.Flags().StringVar(&outDir, "out", "", "the folder `DIR` to write the outputs to")
	return cmd
}

func describePlacement(m *engine.Model) string {
	return fmt.Sprintf("%s in %s: %s", m.Backend(), m.Precision(), cli.Cell(m.Device()))
}
