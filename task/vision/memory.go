package vision

import (
	"bytes"
	"regexp"
	"slices"

	"edged/engine"
)

// maxMemoryElements bounds an input that isMemory accepts.
const maxMemoryElements = 1 << 24

var memoryName = regexp.MustCompile(`(?i)lstm|gru|hidden|state`)

// isMemory recognises an input through which a model for video recalls earlier frames.
func isMemory(p engine.Port) bool {
	return memoryName.MatchString(p.Name) && elementsOf(p) > 0 && (p.Scale == 0 || p.Type.Size() == 1)
}

// elementsOf is zero or less for a port with an open size, or with too many.
func elementsOf(p engine.Port) int {
	count := 1
	for _, size := range p.Shape {
		if size <= 0 || size > maxMemoryElements/count {
			return 0
		}
		count *= size
	}
	return count
}

// emptyMemory is what a model's first frame gets. Every image is taken as one, since it may be any caller's.
func emptyMemory(p engine.Port) engine.Tensor {
	return engine.Tensor{Type: p.Type, Shape: slices.Clone(p.Shape), Data: bytes.Repeat([]byte{byte(p.Zero)}, elementsOf(p)*p.Type.Size())}
}
