// Package accuracy runs a release's variants on labelled images, through the tasks that a device uses, and reports how right each is.
package accuracy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"edged/engine"
	"edged/release"
	"edged/release/check/dataset"
	"edged/release/check/score"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
)

const (
	reportVersion = 1
	// mostShown bounds each variant's worst mistakes.
	mostShown = 12
	// mostSkipsNamed bounds the notes that broken images cost. Report.Skipped has them all.
	mostSkipsNamed = 5
)

// Options describe one run. Progress must be set.
type Options struct {
	Labels
	Variant  string // empty for all
	Engine   engine.Options
	Progress func(doing string, done, total int)
}

// Report is what was found.
type Report struct {
	Format   int           `json:"v"`
	Model    string        `json:"model"`
	Version  string        `json:"version"`
	Task     string        `json:"task"`
	Measure  score.Measure `json:"measure"`
	MinScore *float64      `json:"min_score,omitempty"` // from which detections are served
	Source   string        `json:"labels"`
	// Names says what became of each name in the labels, and Suggestions which classes the unknown ones may be.
	Names       []dataset.Name     `json:"names,omitempty"`
	Suggestions []score.Suggestion `json:"suggestions,omitempty"`
	Skipped     []Skipped          `json:"skipped,omitempty"`
	Notes       []string           `json:"notes,omitempty"`
	Variants    []Variant          `json:"variants"`

	set *dataset.Set
}

// Skipped is an image that could not be measured.
type Skipped struct {
	File string `json:"file"`
	Why  string `json:"why"`
}

// Variant is one rung's figures.
type Variant struct {
	Name      string `json:"name"`
	Backend   string `json:"backend"`
	Precision string `json:"precision"`
	score.Figures
	// Worst names the images with the worst mistakes, the worst first. Mistaken counts all that have any.
	Worst    []string `json:"worst"`
	Mistaken int      `json:"mistaken_samples"`

	worst []score.Result
}

type checker struct {
	Options
	Report
	release release.Found
	fit     task.Fit
	exam    *Exam
}

// Run holds one variant in memory at a time.
func Run(ctx context.Context, found release.Found, options Options) (*Report, error) {
	m := found.Manifest
	if !Supports(m.Task) {
		return nil, fmt.Errorf("check compares answers with the labels of images, and %s has the task %q: "+
			"'edgectl optimize' can measure how far its variants agree", m.Name, m.Task)
	}
	variants, err := chooseVariants(found, options.Variant)
	if err != nil {
		return nil, err
	}
	c := &checker{Options: options, release: found, Report: Report{Format: reportVersion, Model: m.Name, Version: m.Version, Task: m.Task}}
	if m.Detect != nil {
		c.MinScore = &m.Detect.MinScore
	}
	c.fit, err = catalog.Load(m, found.Dir)
	if err != nil {
		return nil, err
	}
	for _, v := range variants {
		if err := c.check(ctx, v); err != nil {
			return nil, err
		}
	}
	return &c.Report, nil
}

func chooseVariants(found release.Found, name string) ([]manifest.Variant, error) {
	if name == "" {
		return found.Variants(), nil
	}
	var names []string
	for _, v := range found.Variants() {
		if v.Name == name {
			return []manifest.Variant{v}, nil
		}
		names = append(names, v.Name)
	}
	return nil, fmt.Errorf("there is no variant %.40q: choose %s", name, task.QuoteChoices(names))
}

func (c *checker) check(ctx context.Context, v manifest.Variant) error {
	m := c.release.Manifest
	opened, err := task.Open(c.release.Dir, v, c.Engine)
	if err != nil {
		return fmt.Errorf("variant %s: %w", v.Name, err)
	}
	defer opened.Close()
	rung := slices.IndexFunc(m.Variants, func(other manifest.Variant) bool { return other.Name == v.Name })
	model := Model{Run: opened.Run}
	model.Task, err = c.fit.Variant(ctx, m, rung, opened.Model)
	if err != nil {
		return err
	}
	isFirst := c.exam == nil
	if isFirst {
		c.Progress("Reading the labels", 0, -1)
		c.exam, err = NewExam(ctx, m, c.release.Dir, model, c.Labels)
		if err != nil {
			return err
		}
	}
	results, err := c.examineAll(ctx, v.Name, model)
	if err != nil {
		return fmt.Errorf("variant %s: %w", v.Name, err)
	}
	if isFirst {
		c.describeLabels(results)
	}
	measured := Variant{Name: v.Name, Backend: opened.Main.Backend(), Precision: opened.Main.Precision()}
	measured.Figures, err = c.exam.Sum(results)
	if err != nil {
		return explained(err, c.Notes)
	}
	if isFirst {
		c.Notes = append(c.Notes, describeUnexpected(measured.Unexpected)...)
	}
	measured.keepWorst(results)
	c.Variants = append(c.Variants, measured)
	return nil
}

// explained adds the notes to an error whose cause is among them.
func explained(err error, notes []string) error {
	for _, note := range notes {
		err = fmt.Errorf("%w\n%s", err, note)
	}
	return err
}

// examineAll skips an image that cannot be used, which it then does for every variant.
func (c *checker) examineAll(ctx context.Context, name string, model Model) ([]score.Result, error) {
	samples := c.exam.Set.Samples
	c.Skipped = nil
	var results []score.Result
	for i := range samples {
		c.Progress("Checking "+name, i, len(samples))
		result, err := c.exam.Examine(ctx, model, &samples[i])
		if _, isUnusable := errors.AsType[UnusableError](err); isUnusable {
			c.Skipped = append(c.Skipped, Skipped{File: samples[i].File, Why: err.Error()})
			continue
		}
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

func (c *checker) describeLabels(results []score.Result) {
	c.set = c.exam.Set
	c.Measure = c.exam.Measure
	c.Source = c.set.Source
	c.Names = c.set.Names
	c.Suggestions = c.exam.Suggest(results)
	c.Notes = slices.Clone(c.set.Notes)
	for _, skipped := range c.Skipped[:min(len(c.Skipped), mostSkipsNamed)] {
		c.Notes = append(c.Notes, fmt.Sprintf("Skipped %s: %s.", skipped.File, skipped.Why))
	}
	if len(c.Skipped) > mostSkipsNamed {
		c.Notes = append(c.Notes, fmt.Sprintf("Skipped %d more, which --json lists.", len(c.Skipped)-mostSkipsNamed))
	}
	c.Notes = append(c.Notes, c.set.DescribeNames()...)
}

func (v *Variant) keepWorst(results []score.Result) {
	mistaken := slices.DeleteFunc(slices.Clone(results), func(r score.Result) bool { return r.Harm == 0 })
	slices.SortStableFunc(mistaken, func(a, b score.Result) int { return cmp.Compare(b.Harm, a.Harm) })
	v.Mistaken = len(mistaken)
	v.worst = slices.Clone(mistaken[:min(len(mistaken), mostShown)])
	v.Worst = []string{}
	for _, r := range v.worst {
		v.Worst = append(v.Worst, r.Sample.File)
	}
}
