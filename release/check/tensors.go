package check

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"

	"edged/engine"
)

// Tensors credits a model that has no task by the worst part of its outputs, which names lists.
// Nothing says what their values mean, so it takes those that stand out in the original's answers to be the ones that decide.
// Its figure is the mean credit of all the samples.
func Tensors(original []Answer, names []string) Measure {
	var judges []judge
	for output, name := range names {
		var all []engine.Tensor
		for _, a := range original {
			all = append(all, a.Tensors[output])
		}
		judges = append(judges, judgesFor(name, output, all)...)
	}
	return func(sample int, got Answer) Outcome {
		o := Outcome{Credit: 1, Evidence: true, Weight: 1}
		for _, j := range judges {
			want := original[sample].Tensors[j.output]
			if j.output >= len(got.Tensors) || !slices.Equal(got.Tensors[j.output].Shape, want.Shape) {
				return Outcome{Evidence: true, Weight: 1}
			}
			part := j.compare(Numbers(want), Numbers(got.Tensors[j.output]), want.Shape)
			o.Credit = min(o.Credit, part.Credit)
			o.Evidence = o.Evidence && part.Evidence
			o.Findings = append(o.Findings, part.Findings...)
		}
		o.Evidence = o.Evidence || o.Credit < keptCredit
		o.Figure = o.Credit
		return o
	}
}

// judge compares one output in one way.
type judge struct {
	output  int
	compare func(want, got []float64, shape []int) Outcome
}

func judgesFor(name string, output int, original []engine.Tensor) []judge {
	if len(original) == 0 {
		return nil
	}
	if slices.Contains([]engine.DataType{engine.Int32, engine.Int64, engine.Bool}, original[0].Type) {
		return []judge{{output, compareIDs(name, original)}}
	}
	var judges []judge
	for _, axis := range channelAxes(original) {
		judges = append(judges, judge{output, newChannels(name, axis, original).compare})
	}
	return judges
}

// compareIDs is for whole numbers, which name things and so must be equal. The commonest is the background, and earns nothing.
func compareIDs(name string, original []engine.Tensor) func(want, got []float64, _ []int) Outcome {
	counts := map[float64]int{}
	background := 0.0
	for _, t := range original {
		for _, id := range Numbers(t) {
			counts[id]++
			if counts[id] > counts[background] {
				background = id
			}
		}
	}
	return func(want, got []float64, _ []int) Outcome {
		o := Outcome{Credit: 1, Evidence: len(counts) <= 1}
		byID := map[float64]Class{}
		var all Class
		for i, id := range want {
			f := Finding{Kept: got[i] == id}
			if id != background {
				o.Evidence = true
				byID[id] = byID[id].with(f)
			}
			if id != background || !f.Kept {
				all = all.with(f)
			}
		}
		if all.Found > 0 {
			o.Credit = float64(all.Kept) / float64(all.Found)
		}
		for id, c := range byID {
			o.Findings = append(o.Findings, Finding{Class: fmt.Sprintf("%s = %.0f", name, id), Kept: 2*c.Kept >= c.Found})
		}
		return o
	}
}

// Numbers returns a tensor's elements, whatever their type.
func Numbers(t engine.Tensor) []float64 {
	size := t.Type.Size()
	spare := 64 - 8*size
	numbers := make([]float64, 0, len(t.Data)/size)
	for element := range slices.Chunk(t.Data, size) {
		var word [8]byte
		copy(word[:], element)
		bits := binary.LittleEndian.Uint64(word[:])
		switch t.Type {
		case engine.Float16:
			numbers = append(numbers, float64(float16.Frombits(uint16(bits)).Float32()))
		case engine.Float32:
			numbers = append(numbers, float64(math.Float32frombits(uint32(bits))))
		case engine.Float64:
			numbers = append(numbers, math.Float64frombits(bits))
		case engine.Int8, engine.Int16, engine.Int32, engine.Int64:
			numbers = append(numbers, float64(int64(bits<<spare)>>spare))
		default:
			numbers = append(numbers, float64(bits))
		}
	}
	return numbers
}
