package detect

import (
	"fmt"
	"strconv"
	"strings"

	"edged/internal/tomlfile"
	"edged/release/manifest"
	"edged/task"
)

// Wanted is the classes that an answer may hold. Nil means all.
type Wanted map[int]bool

// Has reports whether a class is wanted.
func (w Wanted) Has(class int) bool { return w == nil || w[class] }

// Classes is those of a model, and which of them its release reports.
type Classes struct {
	labels   []string
	count    int // zero if neither the labels nor the outputs show it
	reported Wanted
}

// NewClasses applies the key classes. count is zero if the model's outputs do not show how many it has.
func NewClasses(settings *manifest.Detect, labels []string, count int) (Classes, error) {
	c := Classes{labels: labels, count: max(count, len(labels))}
	reported, err := c.named(settings.Classes)
	if err != nil {
		return Classes{}, fmt.Errorf("%s.classes: %w", settings.Table, err)
	}
	c.reported = reported
	return c, nil
}

// For narrows the release's classes to those that a request names.
func (c Classes) For(request task.Request) (Wanted, error) {
	if request.Classes == nil {
		return c.reported, nil
	}
	wanted, err := c.named(request.Classes)
	if err != nil {
		return nil, task.BadInput("%w", err)
	}
	return wanted, nil
}

func (c Classes) named(names []string) (Wanted, error) {
	if names == nil {
		return nil, nil
	}
	wanted := Wanted{}
	for _, name := range names {
		classes, err := c.find(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		isReported := false
		for _, class := range classes {
			wanted[class] = c.reported.Has(class)
			isReported = isReported || wanted[class]
		}
		if !isReported {
			return nil, fmt.Errorf("the release leaves out the class %.40q: ask for others, or add it to classes in its model.toml", name)
		}
	}
	return wanted, nil
}

// find takes a label, which several classes may share, or else an index.
func (c Classes) find(name string) ([]int, error) {
	var classes []int
	for class, label := range c.labels {
		if strings.EqualFold(label, name) {
			classes = append(classes, class)
		}
	}
	if classes != nil {
		return classes, nil
	}
	index, err := strconv.Atoi(name)
	switch {
	case err == nil && index >= 0 && (c.count == 0 || index < c.count):
		return []int{index}, nil
	case err == nil && c.count > 0:
		return nil, fmt.Errorf("the model has no class %d: use an index from 0 to %d", index, c.count-1)
	case c.labels == nil:
		return nil, fmt.Errorf("the model has no class %.40q, since it has no labels: use an index from 0", name)
	}
	if near := tomlfile.Nearest(strings.ToLower(name), c.labels); near != "" {
		return nil, fmt.Errorf("the model has no class %.40q: did you mean %.40q?", name, near)
	}
	return nil, fmt.Errorf("the model has no class %.40q: use an index, or a label such as %.40q", name, c.labels[len(c.labels)-1])
}
