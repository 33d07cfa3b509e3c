package task

import (
	"context"
	"fmt"
	"slices"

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
	return []engine.Port{{Name: best[0].Name, Type: ports[0].Type, Shape: ports[0].Shape}}
}

func (s Signature) names() string {
	return fmt.Sprintf("inputs %q and outputs %q", slices.Sorted(slices.Values(PortNames(s.Inputs))), slices.Sorted(slices.Values(PortNames(s.Outputs))))
}

// CheckNames makes sure that a caller need not know whether the best variant of m will answer, or the given one.
func CheckNames(m *manifest.Manifest, variant int, own, best Signature) error {
	if own.names() == best.names() {
		return nil
	}
	return fmt.Errorf("variant %s has %s, but variant %s has %s: export every variant with the same names",
		m.Variants[0].Name, best.names(), m.Variants[variant].Name, own.names())
}

// InBestOrder takes the outputs of a variant that CheckNames has passed, and returns them in the best variant's order.
func InBestOrder(outputs []engine.Tensor, own, best []engine.Port) []engine.Tensor {
	order := PortNames(own)
	sorted := make([]engine.Tensor, len(order))
	for i, port := range best {
		sorted[i] = outputs[slices.Index(order, port.Name)]
	}
	return sorted
}

// Variant fits the task to one variant of m, and names that variant in an error.
func (fit Fit) Variant(ctx context.Context, m *manifest.Manifest, variant int, model Model) (Task, error) {
	t, err := fit(ctx, model)
	if err == nil && model.Strict {
		err = vetSize(m, variant, model)
	}
	if err != nil {
		return nil, fmt.Errorf("variant %s does not fit task = %q: %w", m.Variants[variant].Name, m.Task, err)
	}
	return t, nil
}
