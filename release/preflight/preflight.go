// Package preflight loads a release on the operator's CPU with the checks that a device makes, so that nothing
// is signed which every device would refuse. It also compares the variants, which a device may not hold all of.
package preflight

import (
	"context"
	"fmt"
	"path/filepath"

	"edged/engine"
	"edged/release"
	"edged/release/ladder"
	"edged/release/manifest"
	"edged/release/space"
	"edged/task"
	"edged/task/catalog"
	"edged/task/chat"
	"edged/task/embed"
	"edged/task/media/picture"
	"edged/task/text/sentence"
)

// A cache takes memory in proportion to the context, and whether that fits is for each device to say.
const warmUpContext = 64

var onCPU = engine.Options{Backend: "cpu"}

// Options adjusts a check.
type Options struct {
	NoCompare bool            // the variants need not be seen to mean the same
	Samples   []picture.Image // to compare them on, beside the built-in photograph
}

// Check holds one variant in memory at a time. For an embed release it returns the fingerprint of its vectors.
// A build of edged is no model, and passes.
func Check(ctx context.Context, dir string, modelTOML []byte, options Options) (*space.Fingerprint, error) {
	m, err := release.Parse(dir, modelTOML)
	if err != nil || m.Task == manifest.TaskAgent {
		return nil, err
	}
	entries := m.Variants[0].EntryNames()
	if len(entries) == 1 {
		return checkEntry(ctx, m, dir, 0, options)
	}
	// A task calls the entries itself, so only together do they mean anything.
	hasTask := catalog.Of(m).Load != nil
	for entry, name := range entries {
		_, err := checkEntry(ctx, m, dir, entry, Options{NoCompare: options.NoCompare || hasTask, Samples: options.Samples})
		if err != nil {
			return nil, fmt.Errorf("entry %s: %w", name, err)
		}
	}
	if !hasTask {
		return nil, nil
	}
	return nil, checkTogether(ctx, m, dir, options)
}

// checkTogether fits the task to each variant, with all of its entries loaded.
func checkTogether(ctx context.Context, m *manifest.Manifest, dir string, options Options) (err error) {
	l := checker{manifest: m, dir: dir}
	if !options.NoCompare {
		l.comparison = ladder.Compare(m, options.Samples)
	}
	l.fit, err = catalog.Load(m, dir)
	if err != nil {
		return err
	}
	for variant, v := range m.Variants {
		opened, err := task.Open(dir, v, onCPU)
		if err != nil {
			return fmt.Errorf("variant %s: %w", v.Name, err)
		}
		err = l.checkMeaning(ctx, variant, opened.Model)
		opened.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// checkEntry checks the model that each variant has for one entry.
func checkEntry(ctx context.Context, m *manifest.Manifest, dir string, entry int, options Options) (_ *space.Fingerprint, err error) {
	l := checker{manifest: m, dir: dir, entry: entry}
	if !options.NoCompare {
		l.comparison = ladder.Compare(m, options.Samples)
	}
	check := l.checkGraph
	switch kind := catalog.Of(m); {
	case kind.Takes == catalog.Conversations:
		check = l.checkChat
	case kind.Load != nil && len(m.Variants[0].Entries) == 1:
		l.fit, err = catalog.Load(m, dir)
		if err != nil {
			return nil, err
		}
	}
	for variant := range m.Variants {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := check(ctx, variant); err != nil {
			return nil, err
		}
	}
	return l.fingerprint, nil
}

type checker struct {
	manifest *manifest.Manifest
	dir      string
	entry    int
	fit      task.Fit // nil for a release that takes only tensors
	best     task.Signature

	comparison  *ladder.Comparison // nil if none is wanted
	fingerprint *space.Fingerprint
}

func (l *checker) checkGraph(ctx context.Context, variant int) error {
	v := l.manifest.Variants[variant]
	model, err := engine.Open(filepath.Join(l.dir, v.Entries[l.entry].File), onCPU)
	if err != nil {
		return fmt.Errorf("variant %s: %w", v.Name, err)
	}
	defer model.Close()
	if _, err := task.WarmUp(model); err != nil {
		return fmt.Errorf("variant %s: %w", v.Name, err)
	}
	if variant == 0 {
		l.best = task.Signature{Inputs: model.Inputs(), Outputs: model.Outputs()}
	}
	own := task.Signature{Inputs: task.NameAlike(model.Inputs(), l.best.Inputs), Outputs: task.NameAlike(model.Outputs(), l.best.Outputs)}
	if err := task.CheckNames(l.manifest, variant, own, l.best); err != nil {
		return err
	}
	if err := task.CheckStates(l.manifest.StatesOf(v.Entries[l.entry].Name), own); err != nil {
		return fmt.Errorf("variant %s: %w", v.Name, err)
	}
	direct := task.Direct(model, v.Size)
	run := direct.Run
	direct.Inputs = own.Inputs
	direct.Outputs = task.InBestOrder(own.Outputs, own.Outputs, l.best.Outputs)
	direct.Run = func(ctx context.Context, call task.Call) ([]engine.Tensor, error) {
		outputs, err := run(ctx, call)
		if err != nil {
			return nil, err
		}
		return task.InBestOrder(outputs, own.Outputs, l.best.Outputs), nil
	}
	return l.checkMeaning(ctx, variant, direct)
}

func (l *checker) checkMeaning(ctx context.Context, variant int, model task.Model) (err error) {
	var t task.Task
	if l.fit != nil {
		t, err = l.fit.Variant(ctx, l.manifest, variant, model)
		if err != nil {
			return err
		}
	}
	if variant == 0 && l.manifest.Embed != nil {
		if err := l.checkEmbed(ctx, t, model.Run); err != nil {
			return err
		}
	}
	if l.comparison == nil {
		return nil
	}
	err = l.comparison.Add(ctx, variant, model, t)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nIf you know that the variants mean the same, add --no-compare", err)
	}
	return err
}

// checkEmbed takes the fingerprint, and makes sure that a device will have the limit that the model has here.
func (l *checker) checkEmbed(ctx context.Context, best task.Task, run task.Run) error {
	recipe, err := sentence.Read(l.dir)
	if err != nil {
		return err
	}
	if err := recipe.CheckLimit(l.manifest.Embed); err != nil {
		return err
	}
	vectors, err := embed.Probe(ctx, best, run)
	l.fingerprint = &space.Fingerprint{Name: l.manifest.Embed.Space, Vectors: vectors}
	return err
}

func (l *checker) checkChat(_ context.Context, variant int) error {
	v := l.manifest.Variants[variant]
	err := loadChat(chat.File{Dir: l.dir, Name: v.File(), Chat: *l.manifest.Chat})
	if err != nil {
		return fmt.Errorf("variant %s: %w", v.Name, err)
	}
	return nil
}

func loadChat(file chat.File) error {
	model, err := chat.Load(file)
	if err != nil {
		return err
	}
	if err := model.TemplateError(); err != nil {
		return err
	}
	settings := file.Chat
	settings.Context = min(settings.Context, warmUpContext)
	settings.Slots = 1
	runner, err := chat.Open(file.Path(), onCPU, settings)
	if err != nil {
		return err
	}
	defer runner.Close()
	_, err = runner.WarmUp()
	return err
}
