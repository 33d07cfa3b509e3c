package chat

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"edged/engine"
	"edged/task/text/sample"
)

// samplingPrefix begins the keys in which a GGUF file recommends how to sample.
const samplingPrefix = "general.sampling."

// Unset marks the samplers that a caller left to the model's file.
// Where the file is silent too, the request's value stands.
type Unset struct{ Temperature, TopK, TopP, MinP, Repetition, RepetitionWindow bool }

// recommendation is what a file says of sampling.
type recommendation struct {
	values  map[string]float64
	unknown []string // the keys of samplers that edged lacks, and those whose values are out of range
}

func recommendationOf(keys engine.Metadata) recommendation {
	ranges := map[string][2]float64{
		"temp": {0, 2}, "top_k": {-1, 1 << 20}, "top_p": {0, 1}, "min_p": {0, 1},
		"penalty_repeat": {0.01, 10}, "penalty_last_n": {-1, 1 << 20},
	}
	r := recommendation{values: map[string]float64{}}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		name, ok := strings.CutPrefix(key, samplingPrefix)
		if !ok {
			continue
		}
		// Going through text takes any type of number, and gives a float32's 0.95 as 0.95.
		value, err := strconv.ParseFloat(fmt.Sprintf("%.6g", asFloat(keys[key])), 64)
		bounds, known := ranges[name]
		if err == nil && known && value >= bounds[0] && value <= bounds[1] {
			r.values[name] = value
		} else {
			r.unknown = append(r.unknown, name)
		}
	}
	return r
}

func asFloat(value any) any {
	if n, ok := value.(int64); ok {
		return float64(n)
	}
	return value
}

func (r recommendation) fill(s sample.Settings, unset Unset) sample.Settings {
	if value, ok := r.values["temp"]; ok && unset.Temperature {
		s.Temperature = value
	}
	if value, ok := r.values["top_k"]; ok && unset.TopK {
		s.TopK = int(value)
	}
	if value, ok := r.values["top_p"]; ok && unset.TopP {
		s.SetTopP(value)
	}
	if value, ok := r.values["min_p"]; ok && unset.MinP {
		s.MinP = value
	}
	if value, ok := r.values["penalty_repeat"]; ok && unset.Repetition {
		s.Repetition = value
	}
	if value, ok := r.values["penalty_last_n"]; ok && unset.RepetitionWindow {
		s.RepetitionWindow = new(int(value))
	}
	return s
}

// DescribeSampling says what the model's file recommends, and what of that edged cannot do.
func (m *Model) DescribeSampling() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(m.sampling.values)) {
		parts = append(parts, fmt.Sprint(name, " ", m.sampling.values[name]))
	}
	text := cmp.Or(strings.Join(parts, ", "), "the defaults")
	if m.sampling.unknown != nil {
		text += "; not applied: " + strings.Join(m.sampling.unknown, ", ")
	}
	return text
}
