package task

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"edged/engine"
	"edged/release/manifest"
)

// Signature is what one variant of a ladder takes and returns.
type Signature struct{ Inputs, Outputs []engine.Port }

// PortNames lists the ports' names in order.
func PortNames(ports []engine.Port) []string {
	list := make([]string, len(ports))
	for i, port := range ports {
		list[i] = port.Name
	}
	return list
}

// NameAlike gives a variant's only input, or only output, the name of the best
// variant's. Exporters make such names up, and there is nothing to confuse it with.
func NameAlike(ports, best []engine.Port) []engine.Port {
	if len(ports) != 1 || len(best) != 1 {
		return ports
	}
	port := ports[0]
	port.Name = best[0].Name
	return []engine.Port{port}
}

func (s Signature) names() string {
	return fmt.Sprintf("inputs %q and outputs %q", slices.Sorted(slices.Values(PortNames(s.Inputs))), slices.Sorted(slices.Values(PortNames(s.Outputs))))
}

// CheckNames makes sure that a caller need not know whether the best variant of m will answer, or the given one.
func CheckNames(m *manifest.Manifest, variant int, own, best Signature) error {
	if own.names() == best.names() {
		return checkScales(m, variant, own, best)
	}
	return fmt.Errorf("variant %s has %s, but variant %s has %s: export every variant with the same names",
		m.Variants[0].Name, best.names(), m.Variants[variant].Name, own.names())
}

// checkScales refuses variants to which a caller's integers would mean different numbers. A task converts them for each.
func checkScales(m *manifest.Manifest, variant int, own, best Signature) error {
	if m.Task != manifest.TaskTensor {
		return nil
	}
	for _, ports := range [][2][]engine.Port{{own.Inputs, best.Inputs}, {own.Outputs, best.Outputs}} {
		for i, port := range InBestOrder(ports[0], ports[0], ports[1]) {
			other := ports[1][i]
			if port.Scale != other.Scale || port.Zero != other.Zero {
				return fmt.Errorf("%q has the scale %g and zero point %d in variant %s, but %g and %d in variant %s: convert every variant with float inputs and outputs",
					port.Name, other.Scale, other.Zero, m.Variants[0].Name, port.Scale, port.Zero, m.Variants[variant].Name)
			}
		}
	}
	return nil
}

// InBestOrder takes the outputs of a variant that CheckNames has passed, and returns them in the best variant's order.
func InBestOrder[T engine.Tensor | engine.Port](outputs []T, own, best []engine.Port) []T {
	order := PortNames(own)
	sorted := make([]T, len(order))
	for i, port := range best {
		sorted[i] = outputs[slices.Index(order, port.Name)]
	}
	return sorted
}

// CheckClassNames compares the names that two variants' own files give their classes, where both do.
// Names that are merely spelt otherwise pass: only another count, or a name at another index, shows a different meaning.
func CheckClassNames(m *manifest.Manifest, variant int, own, best map[int]string) error {
	if len(own) == 0 || len(best) == 0 {
		return nil
	}
	const remedy = "export both with the same classes in the same order"
	name, bestName := m.Variants[variant].Name, m.Variants[0].Name
	if len(own) != len(best) {
		return fmt.Errorf("variant %s names %d classes in its file, but variant %s names %d: %s", name, len(own), bestName, len(best), remedy)
	}
	indices := map[string]int{}
	for index, label := range best {
		indices[strings.ToLower(label)] = index
	}
	for _, index := range slices.Sorted(maps.Keys(own)) {
		elsewhere, known := indices[strings.ToLower(own[index])]
		if known && !strings.EqualFold(own[index], best[index]) {
			return fmt.Errorf("variant %s has %.40q as class %d, but variant %s has it as class %d: %s", name, own[index], index, bestName, elsewhere, remedy)
		}
	}
	return nil
}

// ClassNames returns the names that a model's own file gives its classes, if it does.
func ClassNames(outline func() (engine.Outline, error)) map[int]string {
	if outline == nil {
		return nil
	}
	read, _ := outline() // a model that has loaded can be read
	return MetadataLabels(read.Metadata["names"])
}

// MetadataLabels reads the Python dictionary of classes that exporters record, such as {0: 'person', 1: "o'clock"}.
func MetadataLabels(text string) map[int]string {
	entries := regexp.MustCompile(`(\d+): (?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")`)
	escapes := regexp.MustCompile(`\\(['"\\])`)
	labels := map[int]string{}
	for _, entry := range entries.FindAllStringSubmatch(text, -1) {
		index, err := strconv.Atoi(entry[1])
		if err == nil {
			labels[index] = escapes.ReplaceAllString(entry[2]+entry[3], "$1")
		}
	}
	return labels
}
