// Package metrics writes Prometheus's text format. The official client would
// add megabytes to the device's binary for the little that is needed of it.
package metrics

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ContentType names the format.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Page gathers samples in any order. Labels are names and values in turn.
type Page struct{ families []*family }

type family struct {
	name string
	text []byte
}

// Gauge adds a value that can fall.
func (p *Page) Gauge(name, help string, value float64, labels ...string) {
	p.family(name, "gauge", help).add("", value, labels)
}

// Flag adds a gauge that is 1 or 0.
func (p *Page) Flag(name, help string, on bool, labels ...string) {
	value := 0.0
	if on {
		value = 1
	}
	p.Gauge(name, help, value, labels...)
}

// Counter adds a value that only rises.
func (p *Page) Counter(name, help string, value float64, labels ...string) {
	p.family(name, "counter", help).add("", value, labels)
}

// bounds are the buckets' upper ends in seconds, from a GPU's small models to a Pi's large ones.
var bounds = [...]float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}

// Histogram counts durations. Its user guards it.
type Histogram struct {
	counts [len(bounds) + 1]uint64
	sum    float64
}

// Observe adds one.
func (h *Histogram) Observe(took time.Duration) {
	bucket, _ := slices.BinarySearch(bounds[:], took.Seconds())
	h.counts[bucket]++
	h.sum += took.Seconds()
}

// Histogram adds h.
func (p *Page) Histogram(name, help string, h *Histogram, labels ...string) {
	f, total := p.family(name, "histogram", help), 0.0
	for i, count := range h.counts {
		bound := "+Inf"
		if i < len(bounds) {
			bound = number(bounds[i])
		}
		total += float64(count)
		f.add("_bucket", total, slices.Concat(labels, []string{"le", bound}))
	}
	f.add("_sum", h.sum, labels)
	f.add("_count", total, labels)
}

// Bytes is the finished page.
func (p *Page) Bytes() (text []byte) {
	for _, f := range p.families {
		text = append(text, f.text...)
	}
	return text
}

func (p *Page) family(name, kind, help string) *family {
	if i := slices.IndexFunc(p.families, func(f *family) bool { return f.name == name }); i >= 0 {
		return p.families[i]
	}
	f := &family{name, fmt.Appendf(nil, "# HELP %[1]s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)}
	p.families = append(p.families, f)
	return f
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (f *family) add(suffix string, value float64, labels []string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+escaper.Replace(strings.ToValidUTF8(pair[1], "?"))+`"`)
	}
	if pairs != nil {
		suffix += "{" + strings.Join(pairs, ",") + "}"
	}
	f.text = fmt.Appendf(f.text, "%s%s %s\n", f.name, suffix, number(value))
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
