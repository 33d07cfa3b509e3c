package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edged/engine"
	"edged/internal/cli"
	"edged/internal/npy"
)

// readInputs loads NAME=FILE.npy arguments. A bare FILE.npy is stored under the empty name.
func readInputs(specs []string) (map[string]engine.Tensor, error) {
	inputs := map[string]engine.Tensor{}
	for _, spec := range specs {
		name, path, named := strings.Cut(spec, "=")
		if !named {
			name, path = "", spec
		}
		name = strings.TrimSpace(name)
		if _, repeated := inputs[name]; repeated || path == "" || !named && len(specs) > 1 {
			return nil, cli.Usagef("--input %q: give each input once, as NAME=FILE.npy", spec)
		}
		a, err := npy.ReadFile(path)
		if err != nil {
			return nil, err
		}
		inputs[name] = engine.Tensor{Type: engine.DataType(a.Type), Shape: a.Shape, Data: a.Data}
	}
	return inputs, nil
}

// orderInputs lines the given tensors up with a model's inputs, and asks missing for each of the rest.
func orderInputs(ports []engine.Port, given map[string]engine.Tensor,
	missing func(engine.Port) (engine.Tensor, error)) ([]engine.Tensor, error) {
	if t, bare := given[""]; bare && len(ports) == 1 {
		return []engine.Tensor{t}, nil
	}
	var names []string
	for _, port := range ports {
		names = append(names, port.Name)
	}
	for name := range given {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the model has no input %q: give --input NAME=FILE.npy with a name from %q", name, names)
		}
	}
	var inputs []engine.Tensor
	for _, port := range ports {
		t, ok := given[port.Name]
		if !ok {
			var err error
			if t, err = missing(port); err != nil {
				return nil, err
			}
		}
		inputs = append(inputs, t)
	}
	return inputs, nil
}

func askForInput(port engine.Port) (engine.Tensor, error) {
	return engine.Tensor{}, fmt.Errorf("the model needs input %q, %s %v: add --input %s=FILE.npy",
		port.Name, port.Type, port.Shape, port.Name)
}

// writeOutputs writes DIR/0.npy, DIR/1.npy and so on.
func writeOutputs(dir string, outputs []engine.Tensor) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for i, t := range outputs {
		if err := npy.WriteFile(outputPath(dir, i), npy.Array{Type: string(t.Type), Shape: t.Shape, Data: t.Data}); err != nil {
			return err
		}
	}
	return nil
}

func outputPath(dir string, index int) string {
	return filepath.Join(dir, fmt.Sprintf("%d.npy", index))
}
