package draft

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"edged/engine"
	"edged/internal/cli"
	"edged/release/manifest"
)

// table is a task and its settings.
type table struct {
	task, remark string
	assumed      string
	lines        []string
	settings     []setting  // those that lines make
	variantLines [][]string // what each variant sets for itself, if any does
}

type setting struct {
	key   string
	value any
}

// value is nil for a key that is not set.
func (t *table) value(key string) any {
	at := slices.IndexFunc(t.settings, func(s setting) bool { return s.key == key })
	if at < 0 {
		return nil
	}
	return t.settings[at].value
}

func (t *table) set(key string, value any, comment string) {
	t.lines = append(t.lines, line(key, value, comment))
	t.settings = append(t.settings, setting{key, value})
}

func (t *table) has(key string) bool {
	return slices.ContainsFunc(t.lines, func(line string) bool { return strings.HasPrefix(line, key+" = ") })
}

// offer shows a setting without making it.
func (t *table) offer(key string, value any, comment string) {
	t.lines = append(t.lines, line("# "+key, value, comment))
}

func line(key string, value any, comment string) string {
	text := key + " = " + literal(value)
	if comment == "" {
		return text
	}
	return fmt.Sprintf("%-31s # %s", text, comment)
}

// literal relies on JSON's text, numbers and truth values being TOML's too.
func literal(value any) string {
	switch list := value.(type) {
	case []float64, []int:
		return strings.ReplaceAll(fmt.Sprint(list), " ", ", ")
	case []string:
		const width = 100
		rows := []string{" "}
		for _, item := range list {
			if len(rows[len(rows)-1]) > width {
				rows = append(rows, " ")
			}
			rows[len(rows)-1] += " " + literal(item) + ","
		}
		return "[\n" + strings.Join(rows, "\n") + "\n]"
	}
	encoded, _ := json.Marshal(value) // only plain values come here
	var text strings.Builder
	for _, r := range string(encoded) {
		if unicode.IsGraphic(r) {
			text.WriteRune(r)
		} else {
			fmt.Fprintf(&text, `\U%08x`, r)
		}
	}
	return text.String()
}

func heading(name, task string) []string {
	return []string{
		line("name", name, "what apps ask for"),
		line("version", "1.0.0", "raise it with each release"),
		line("task", task, "one of "+strings.Join(manifest.Tasks(), ", ")),
		line("# latency_budget", "50ms", "how soon an answer is wanted"),
	}
}

func (d *drafter) write(t table) (Draft, error) {
	var lines []string
	describe := func(kind string, ports []engine.Port) {
		for _, p := range ports {
			shape := ""
			if len(p.Shape) > 0 {
				shape = " " + strings.ReplaceAll(fmt.Sprint(p.Shape), "-1", "any")
			}
			lines = append(lines, cli.Cell(fmt.Sprintf("# %s %s: %s%s", kind, p.Name, p.Type, shape)))
		}
	}
	describe("Input", d.models[0].Inputs)
	describe("Output", d.models[0].Outputs)
	if t.remark != "" {
		lines = append(lines, "# "+cli.Cell(t.remark))
	}
	lines = append(append(lines, ""), heading(d.name(), t.task)...)
	for i, v := range d.variants {
		header := "[[variant]]"
		if i == 0 {
			header = fmt.Sprintf("%-31s # best first; add lighter ones for a hot device to step down to", header)
		}
		lines = append(lines, "", header, line("name", v.Name, ""), line("file", v.File(), ""))
		if t.variantLines != nil {
			lines = append(lines, t.variantLines[i]...)
		}
	}
	if t.task == manifest.TaskTensor {
		lines = append(lines, d.stateLines()...)
	}
	if t.lines != nil {
		lines = append(append(lines, "", "["+t.task+"]"), t.lines...)
	}
	text := strings.Join(lines, "\n") + "\n"
	m, err := manifest.Parse([]byte(text))
	return Draft{Dir: d.dir, Text: text, Misfit: t.remark, Assumed: t.assumed, Manifest: m}, err
}
