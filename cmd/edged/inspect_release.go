package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"edged/engine"
	"edged/internal/cli"
	"edged/internal/plaintext"
	"edged/release"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
)

// releaseMeaning is how a device would read a release.
type releaseMeaning struct {
	Model    string           `json:"model"`
	Version  string           `json:"version"`
	Task     string           `json:"task"`
	Variants []variantMeaning `json:"variants"`
}

type variantMeaning struct {
	Name    string         `json:"name"`
	File    string         `json:"file"`
	Settled []task.Finding `json:"settled"`
	Error   string         `json:"error,omitempty"`
}

// inspectRelease shows what every key that model.toml leaves open becomes. It fails if a variant is refused, after showing them all.
func inspectRelease(ctx context.Context, out io.Writer, found release.Found, options engine.Options, asJSON bool) error {
	meaning, refusal := settleRelease(ctx, found, options)
	if asJSON {
		return errors.Join(refusal, plaintext.NewJSONEncoder(out).Encode(meaning))
	}
	if err := meaning.print(out); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, "\nInspect a variant's file for its inputs, outputs and operators.")
	return errors.Join(refusal, err)
}

// inspectVariant adds the same for a model that is part of a release with a task. The report on the file stands even if the release is refused.
func inspectVariant(ctx context.Context, out io.Writer, model string, options engine.Options) error {
	found, err := release.Find(model)
	if err == nil && found.Manifest != nil && catalog.Of(found.Manifest).Load != nil {
		var meaning releaseMeaning
		meaning, err = settleRelease(ctx, found, options)
		fmt.Fprint(out, "\nIt is part of ")
		if err := meaning.print(out); err != nil {
			return err
		}
	}
	if err != nil {
		_, err = fmt.Fprintf(out, "\n%s\n", cli.Cell(err.Error()))
	}
	return err
}

func settleRelease(ctx context.Context, found release.Found, options engine.Options) (releaseMeaning, error) {
	m := found.Manifest
	meaning := releaseMeaning{Model: m.Name, Version: m.Version, Task: m.Task}
	var refusals []error
	for _, v := range found.Variants() {
		settled, err := settleVariant(ctx, found, v, options)
		variant := variantMeaning{Name: v.Name, File: strings.Join(v.Files(), ", "), Settled: append([]task.Finding{}, settled...)}
		if err != nil {
			variant.Error = err.Error()
			refusals = append(refusals, err)
		}
		meaning.Variants = append(meaning.Variants, variant)
	}
	return meaning, errors.Join(refusals...)
}

func settleVariant(ctx context.Context, found release.Found, v manifest.Variant, options engine.Options) ([]task.Finding, error) {
	m := found.Manifest
	if catalog.Of(m).Load == nil {
		return nil, nil
	}
	fit, err := catalog.Load(m, found.Dir)
	if err != nil {
		return nil, err
	}
	model, err := task.Open(found.Dir, v, options)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	rung := slices.IndexFunc(m.Variants, func(other manifest.Variant) bool { return other.Name == v.Name })
	t, err := fit.Variant(ctx, m, rung, model.Model)
	var unsettled *task.UnsettledError
	if errors.As(err, &unsettled) {
		return unsettled.Findings, err
	}
	if err != nil {
		return nil, err
	}
	return t.Settled(), nil
}

func (r releaseMeaning) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s %s, with the task %s\n", r.Model, r.Version, r.Task)
	for _, v := range r.Variants {
		fmt.Fprintf(w, "\nVariant %s: %s\n", v.Name, cli.Cell(v.File))
		for _, f := range v.Settled {
			value := fmt.Sprint(f.Value)
			if f.Choices != nil {
				value = "unsettled"
			}
			fmt.Fprintf(w, "  %s\t%s\t%s\n", f.Key, cli.Cell(value), cli.Cell(f.Evidence))
		}
		if v.Error != "" {
			fmt.Fprintln(w, "  It is refused.")
		} else if len(v.Settled) == 0 {
			fmt.Fprintln(w, "  Nothing is left to auto.")
		}
	}
	return w.Flush()
}
