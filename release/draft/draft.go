// Package draft writes a first model.toml for a model, and proves it by running the model as a device would.
package draft

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
	"edged/task/media/picture"
	"edged/task/text/sentence"
)

// Draft is a model.toml for the folder Dir.
type Draft struct {
	Dir, Text string
	Misfit    string // why the task is only tensor, if another was tried
	Assumed   string // which keys rest on no evidence, if any do
	*manifest.Manifest
}

// Home is the release's folder for a model: its own, or the one above where Hugging Face keeps models in onnx/.
func Home(model string) (string, error) {
	dir, err := filepath.Abs(filepath.Dir(model))
	if above := filepath.Dir(dir); filepath.Base(dir) == "onnx" && HasNotes(above) && !HasNotes(dir) {
		dir = above
	}
	return dir, err
}

// For drafts a release whose ladder is these models, best first. The task is the first that all of them fit.
// An image model is tried on the samples too. With a *task.UnsettledError, there is still a draft for a person to complete.
func For(ctx context.Context, paths []string, options engine.Options, samples ...picture.Image) (Draft, error) {
	dir, err := Home(paths[0])
	if err != nil {
		return Draft{}, err
	}
	return In(ctx, Folder{Dir: dir}, paths, options, samples...)
}

// Folder is where a release is drafted. It holds the models, in folders of any depth.
type Folder struct {
	Dir string
	// Name is for a release whose model has no name of its own. If it is empty, the folder's stands in.
	Name string
}

// In is For with the release's folder given.
func In(ctx context.Context, home Folder, paths []string, options engine.Options, samples ...picture.Image) (Draft, error) {
	dir, err := filepath.Abs(home.Dir)
	if err != nil {
		return Draft{}, err
	}
	name := manifest.NameOfFile(cmp.Or(home.Name, dir) + ".onnx")
	if set := OCRSet(paths); set != nil {
		return forOCR(ctx, Folder{dir, name}, set, options)
	}
	if engine.IsLanguageModel(paths[0]) {
		if len(samples) > 0 {
			return Draft{}, takesNoImages(paths[0])
		}
		return forChat(dir, paths)
	}
	notes, err := readNotes(dir, paths[0])
	if err != nil {
		return Draft{}, err
	}
	d := drafter{dir: dir, folderName: name, notes: notes, samples: samples}
	for _, path := range paths[1:] {
		own, err := readNotes(dir, path)
		if err != nil {
			return Draft{}, err
		}
		d.lighterNotes = append(d.lighterNotes, own)
	}
	for _, path := range paths {
		model, err := engine.Open(path, options)
		if err != nil {
			return Draft{}, err
		}
		defer model.Close()
		if err := d.add(path, model); err != nil {
			return Draft{}, err
		}
	}
	if input, ok := d.imageInput(); ok {
		return d.forImages(ctx, input)
	}
	if len(samples) > 0 {
		return Draft{}, takesNoImages(paths[0])
	}
	d.recipe, err = d.readRecipe()
	if err != nil {
		return Draft{}, err
	}
	plain := table{task: manifest.TaskTensor}
	if d.scoresTexts() {
		plain.remark = `Its output seems to hold scores, and no text's vector. If it is a vector, set task = "embed".`
	}
	for _, guess := range d.guesses() {
		draft, err := d.write(guess)
		if err == nil {
			err = d.try(ctx, draft.Manifest)
		}
		if err == nil {
			return draft, nil
		}
		if ctx.Err() != nil {
			return Draft{}, ctx.Err()
		}
		plain.remark = cmp.Or(plain.remark, fmt.Sprintf("It does not fit task = %q: %v", guess.task, err))
	}
	return d.write(plain)
}

func takesNoImages(model string) error {
	return fmt.Errorf("%s takes no images: leave out --samples", model)
}

type drafter struct {
	dir        string
	folderName string
	notes      notes
	recipe     *sentence.Recipe
	samples    []picture.Image
	variants   []manifest.Variant
	models     []task.Model

	lighterNotes []notes // those of each variant after the best

	hasVariables bool // that a model's file keeps between runs
}

func (d *drafter) add(path string, model *engine.Model) error {
	file, err := within(d.dir, path)
	if err != nil {
		return err
	}
	name := manifest.NameOfFile(file)
	if name == "" || slices.ContainsFunc(d.variants, func(v manifest.Variant) bool { return v.Name == name }) {
		name = fmt.Sprint("variant-", len(d.variants)+1)
	}
	d.hasVariables = d.hasVariables || len(model.Variables()) > 0
	next := task.Direct(model, manifest.Size{})
	next.Samples = d.samples
	d.variants = append(d.variants, manifest.Variant{Name: name, Entries: manifest.OneFile(file)})
	d.models = append(d.models, next)
	best := d.models[0]
	if !namedAlike(best.Inputs, next.Inputs) || !namedAlike(best.Outputs, next.Outputs) {
		return fmt.Errorf("%s has other inputs or outputs than %s: export every variant with the same names", file, d.variants[0].File())
	}
	return nil
}

func namedAlike(a, b []engine.Port) bool {
	return len(a) == len(b) && (len(a) == 1 || !slices.ContainsFunc(a, func(p engine.Port) bool { return !hasPort(b, p.Name) }))
}

func hasPort(ports []engine.Port, name string) bool {
	return slices.ContainsFunc(ports, func(p engine.Port) bool { return p.Name == name })
}

func (d *drafter) try(ctx context.Context, m *manifest.Manifest) error {
	fit, err := catalog.Load(m, d.dir)
	for i := 0; err == nil && i < len(d.models); i++ {
		model := d.models[i]
		model.Image = m.Variants[i].Image
		_, err = fit(ctx, model)
		if err != nil && i > 0 {
			err = fmt.Errorf("variant %s: %w", d.variants[i].Name, err)
		}
	}
	return err
}

func (d *drafter) name() string {
	name := manifest.NameOfFile(d.variants[0].File())
	if name == "" || name == "best" || strings.HasPrefix(name, "model") { // what exporters call every model
		name = cmp.Or(d.folderName, name, "model")
	}
	return name
}
