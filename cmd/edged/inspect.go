package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/internal/cli"
	"edged/internal/plaintext"
	"edged/release"
	"edged/release/manifest"
)

func inspectCommand() *cobra.Command {
	var flags modelFlags
	var shapes []string
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:   "inspect MODEL|RELEASE",
		Short: "Show what of a model would run where, or what a release means",
		Long: `For a model file, show its inputs and outputs, and what would run where.
For a release's folder, its model.toml or one of its models, show what each key that is left to auto becomes, and the evidence.`,
		Example: `  edged inspect model.onnx --shape input_ids=1,128
  edged inspect models/pets`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			given, err := parseShapes(shapes)
			if err = cmp.Or(err, flags.check()); err != nil {
				return err
			}
			if isRelease(args[0]) {
				if all || len(given) > 0 {
					return cli.Usagef("--all and --shape are about one model: name a variant's file")
				}
				found, err := release.Find(args[0])
				if err != nil {
					return err
				}
				return inspectRelease(cmd.Context(), cmd.OutOrStdout(), found, flags.options, asJSON)
			}
			if engine.IsLanguageModel(args[0]) {
				return inspectLanguage(cmd.OutOrStdout(), args[0], flags.options, asJSON)
			}
			report, err := engine.Inspect(args[0], flags.options, given)
			if err != nil {
				return err
			}
			if asJSON {
				return plaintext.NewJSONEncoder(cmd.OutOrStdout()).Encode(reportAsJSON(report))
			}
			if err := printReport(cmd.OutOrStdout(), report, all); err != nil {
				return err
			}
			return inspectVariant(cmd.Context(), cmd.OutOrStdout(), args[0], flags.options)
		},
	}
	flags.registerPlacement(cmd)
	cmd.Flags().StringArrayVar(&shapes, "shape", nil, "plan for this shape of an input, as `NAME=1,3,224,224`")
	cmd.Flags().BoolVar(&all, "all", false, "list every operator by name")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func isRelease(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.IsDir() || filepath.Base(path) == manifest.FileName)
}

func parseShapes(flags []string) (map[string][]int, error) {
	shapes := map[string][]int{}
	for _, flag := range flags {
		at := strings.LastIndex(flag, "=")
		name := strings.TrimSpace(flag[:max(at, 0)])
		shapes[name] = nil
		for _, text := range strings.FieldsFunc(flag[at+1:], func(r rune) bool { return strings.ContainsRune(",xX× []", r) }) {
			size, err := strconv.Atoi(text)
			if err != nil || size < 0 || name == "" {
				return nil, cli.Usagef("--shape %q: write it as NAME=1,3,224,224", flag)
			}
			shapes[name] = append(shapes[name], size)
		}
	}
	return shapes, nil
}

func formatShape(shape []int) string {
	return strings.NewReplacer("-1", "?", " ", ",").Replace(fmt.Sprint(shape))
}

func formatScale(p engine.Port) string {
	if p.Scale == 0 {
		return ""
	}
	return fmt.Sprintf(", scale %g, zero point %d", p.Scale, p.Zero)
}

func printReport(out io.Writer, r engine.Report, all bool) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, p := range r.Inputs {
		fmt.Fprintf(w, "input\t%s\t%s%s", cli.Cell(p.Name), p.Type, formatShape(p.Shape))
		if !slices.Equal(p.Shape, r.Shapes[i]) {
			fmt.Fprintf(w, ", planned as %s", formatShape(r.Shapes[i]))
		}
		fmt.Fprintln(w, formatScale(p))
	}
	for _, p := range r.Outputs {
		fmt.Fprintf(w, "output\t%s\t%s%s%s\n", cli.Cell(p.Name), p.Type, formatShape(p.Shape), formatScale(p))
	}
	fmt.Fprintf(w, "\nRuns on %s in %s: %s\n", r.Backend, r.Precision, cli.Cell(r.Device))
	if r.Choice != "" {
		fmt.Fprintf(w, "With --backend auto, %s.\n", cli.Cell(r.Choice))
	}
	fmt.Fprintln(w)

	counts, heavyOnCPU := map[engine.Operator]int{}, 0
	for _, op := range r.Operators {
		if op.Heavy && op.Backend != r.Backend {
			heavyOnCPU++
		}
		if all {
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", cmp.Or(op.Backend, "later"), cli.Cell(op.Type), cli.Cell(op.Name), op.Reason)
		} else {
			counts[engine.Operator{Type: op.Type, Backend: op.Backend, Reason: op.Reason}]++
		}
	}
	for _, op := range slices.SortedFunc(maps.Keys(counts), func(a, b engine.Operator) int {
		return cmp.Or(cmp.Compare(b.Backend, a.Backend), counts[b]-counts[a], cmp.Compare(a.Type+a.Reason, b.Type+b.Reason))
	}) {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\n", cmp.Or(op.Backend, "later"), counts[op], cli.Cell(op.Type), op.Reason)
	}
	if heavyOnCPU > 0 {
		fmt.Fprintf(w, "\nHeavy operators left on the CPU: %d. --all names them.\n", heavyOnCPU)
	}
	return w.Flush()
}

func reportAsJSON(r engine.Report) map[string]any {
	ports := func(list []engine.Port) []map[string]any {
		described := []map[string]any{}
		for _, p := range list {
			port := map[string]any{"name": p.Name, "type": p.Type, "shape": p.Shape}
			if p.Scale != 0 {
				port["scale"] = p.Scale
				port["zero_point"] = p.Zero
			}
			described = append(described, port)
		}
		return described
	}
	operators := []map[string]any{}
	for _, op := range r.Operators {
		operators = append(operators, map[string]any{"type": op.Type, "name": op.Name, "backend": op.Backend, "reason": op.Reason, "heavy": op.Heavy})
	}
	return map[string]any{"inputs": ports(r.Inputs), "outputs": ports(r.Outputs), "planned_shapes": r.Shapes,
		"backend": r.Backend, "device": r.Device, "precision": r.Precision, "choice": r.Choice, "operators": operators}
}
