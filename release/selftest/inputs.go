package selftest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"edged/engine"
)

const (
	// maxNamedSizes bounds the sizes taken from refusals, and maxNamedSize each of them.
	maxNamedSizes = 16
	maxNamedSize  = 1 << 16
	// maxMixedInputs bounds the integer inputs for which every mixture of zeros and ones is tried.
	maxMixedInputs = 4
)

var (
	// usualSizes suit nearly every model that leaves a size open.
	usualSizes = []int{64, 224, 16, 3, 1}
	rareSizes  = []int{2, 32, 128, 256, 512}
	// Integers may be indices, masks or sizes, so they are mostly 0 or 1. nil stands for a pattern of both.
	usualIntegers = []samples{nil, {1}, {0}}

	number = regexp.MustCompile(`\b[0-9]+\b`)
)

// guess is one way to fill in what a model's inputs leave open.
type guess struct {
	size     int
	allSizes bool                    // size is also the batch's and the channels'
	integers func(input int) samples // by the input's place among those of integers
	floats   samples
}

// search tries guesses until the model takes one.
type search struct {
	ports []engine.Port
	run   runner

	tried    map[string]bool
	named    []int // sizes that refusals have named
	firstErr error
	inputs   []input
	outputs  []engine.Tensor
}

// findInputs looks for inputs that the model takes, the likeliest first.
func findInputs(ports []engine.Port, run runner) ([]input, []engine.Tensor, error) {
	s := &search{ports: ports, run: run, tried: map[string]bool{}}
	if s.trySizes(usualSizes, false) || s.tryRareSizes() || s.tryRareValues() {
		return s.inputs, s.outputs, nil
	}
	return nil, nil, s.firstErr
}

func (s *search) trySizes(sizes []int, allSizes bool) bool {
	for _, integers := range usualIntegers {
		for _, size := range sizes {
			if s.try(guess{size: size, allSizes: allSizes, integers: func(int) samples { return integers }}) {
				return true
			}
		}
	}
	return false
}

// tryRareSizes finds a size that is declared open but is fixed by a weight or a reshape, since the refusal then names it.
func (s *search) tryRareSizes() bool {
	named := slices.Clone(s.named)
	return s.trySizes(named, false) || s.trySizes(slices.Concat(usualSizes, named), true) || s.trySizes(rareSizes, false) || s.trySizes(rareSizes, true)
}

// tryRareValues suits inputs that are counts or scales, and integer inputs that must differ from each other.
func (s *search) tryRareValues() bool {
	for _, size := range usualSizes {
		for _, value := range []float32{1, 2} {
			integers := func(int) samples { return samples{value} }
			if s.try(guess{size: size, integers: integers}) || s.try(guess{size: size, integers: integers, floats: samples{value}}) {
				return true
			}
		}
		if s.try(guess{size: size, integers: func(int) samples { return samples{-1, 1, 1, 1, 1, 1, 1, 1} }}) { // a shape that fits anything
			return true
		}
		for mixture := range 1 << maxMixedInputs {
			if s.try(guess{size: size, integers: func(input int) samples { return samples{float32(mixture >> input & 1)} }}) {
				return true
			}
		}
	}
	return false
}

func (s *search) try(g guess) bool {
	inputs := g.inputs(s.ports)
	var key string
	for _, in := range inputs {
		key += fmt.Sprint(in.Shape, len(in.Pattern), in.Pattern[0], ";")
	}
	if s.tried[key] {
		return false
	}
	s.tried[key] = true
	outputs, err := s.run.on(inputs)
	if err != nil {
		s.firstErr = cmp.Or(s.firstErr, err)
		s.noteSizes(err)
		return false
	}
	s.inputs = inputs
	s.outputs = outputs
	return true
}

func (s *search) noteSizes(refusal error) {
	for _, digits := range number.FindAllString(refusal.Error(), -1) {
		size, err := strconv.Atoi(digits)
		isNew := !slices.Contains(s.named, size) && !slices.Contains(usualSizes, size)
		if err == nil && size > 0 && size <= maxNamedSize && isNew && len(s.named) < maxNamedSizes {
			s.named = append(s.named, size)
		}
	}
}

func (g guess) inputs(ports []engine.Port) []input {
	var inputs []input
	integerInputs := 0
	for i, port := range ports {
		values := g.floats
		if !isFloat(port.Type) {
			values = g.integers(integerInputs)
			integerInputs++
		}
		if values == nil {
			values = pattern(port.Type, i)
		}
		inputs = append(inputs, input{port.Type, g.closeShape(port.Shape), values})
	}
	return inputs
}

func (g guess) closeShape(open []int) []int {
	shape := append([]int{}, open...)
	for i, n := range shape {
		switch {
		case n >= 0:
		case g.allSizes:
			shape[i] = g.size
		case i == 0:
			shape[i] = 1
		case i == 1 && len(shape) == 4 && open[3] != 3 && open[3] != 1:
			shape[i] = 3 // an image's channels
		default:
			shape[i] = g.size
		}
	}
	return shape
}
