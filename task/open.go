package task

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"edged/engine"
	"edged/release/manifest"
)

// Opened is a variant whose models are all loaded in this process, for one caller.
type Opened struct {
	Model
	// Main is the model of the first entry.
	Main *engine.Model

	models []*engine.Model
}

// Open loads a variant of the release in dir. The caller must close it.
func Open(dir string, v manifest.Variant, options engine.Options) (*Opened, error) {
	o := &Opened{}
	entries := map[string]Entry{}
	for _, entry := range v.Entries {
		model, err := engine.Open(filepath.Join(dir, entry.File), options)
		if err != nil {
			o.Close()
			return nil, err
		}
		o.models = append(o.models, model)
		entries[entry.Name] = Entry{Signature{model.Inputs(), model.Outputs()}, model.Outline}
		if options.GPUBudget > 0 {
			_, taken := model.Memory()
			options.GPUBudget = max(options.GPUBudget-taken, 1)
		}
	}
	o.Main = o.models[0]
	o.Model = Direct(o.Main, v.Size)
	o.Entries = entries
	names := v.EntryNames()
	o.Run = func(ctx context.Context, call Call) ([]engine.Tensor, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if call.Entry == "" {
			return o.Main.RunAfresh(call.Inputs)
		}
		at := slices.Index(names, call.Entry)
		if at < 0 {
			return nil, fmt.Errorf("the variant has no entry %q", call.Entry)
		}
		return o.models[at].RunAfresh(call.Inputs)
	}
	return o, nil
}

// Close frees the models.
func (o *Opened) Close() {
	for _, model := range o.models {
		model.Close()
	}
}
