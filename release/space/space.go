// Package space tells whether two embedding models' vectors can be compared with each other.
// It links no engine code, so the controller's commands use it too.
package space

import (
	"fmt"
	"math"

	"edged/internal/format"
)

const (
	version = 1

	// leastCosine admits a model's quantised forms, and no other model or pooling. docs/benchmarks.md has the figures.
	leastCosine = 0.9
	// mostStretch bounds the ratio of lengths, on which dot products and distances depend.
	mostStretch = 1.25
)

// Texts are what a fingerprint is made of. Stored fingerprints depend on them, so a change needs a new format version.
func Texts() []string {
	return []string{
		"A cat sleeps on the windowsill.",
		"The pump overheats, so the valve opens.",
		"How do I reset my password?",
		"Shares fell 3% after the merger.",
		"Boil the rice for twelve minutes.",
		"The patient has a mild fever.",
		"She scored in the last minute!",
		"Trains to Paris leave every hour.",
	}
}

// Fingerprint is a space's name, and the vectors of Texts in it.
type Fingerprint struct {
	Name    string      `json:"name"`
	Vectors [][]float32 `json:"vectors"`
}

// Encode returns the JSON that is signed with a release.
func (f Fingerprint) Encode() ([]byte, error) { return format.Marshal(version, f) }

// Decode is the inverse of Encode.
func Decode(data []byte) (Fingerprint, error) {
	var f Fingerprint
	if err := format.Unmarshal(data, version, &f); err != nil {
		return Fingerprint{}, fmt.Errorf("read a vector space's fingerprint: %w", err)
	}
	return f, nil
}

// CheckSuccessor refuses a release that gives other vectors than an earlier version under the same name for their space.
func (f Fingerprint) CheckSuccessor(next Fingerprint, earlierVersion string) error {
	if f.Name != next.Name {
		return nil
	}
	if err := Compare(f.Vectors, next.Vectors); err != nil {
		return fmt.Errorf("it changes the vector space of version %s (%w), so vectors that apps have stored would no longer match: "+
			"if that is meant, give the model another name, or name the new space under [embed], as in space = %q", earlierVersion, err, f.Name+"-2")
	}
	return nil
}

// Compare says how two sets of vectors for the same texts differ, if they cannot be mixed.
func Compare(a, b [][]float32) error {
	if len(a) != len(b) || len(a) == 0 {
		return fmt.Errorf("there are %d vectors for %d texts", len(b), len(a))
	}
	width := len(a[0])
	for i := range a {
		if len(a[i]) != width || len(b[i]) != width {
			return fmt.Errorf("vectors have %d numbers, not %d", len(b[i]), width)
		}
	}
	origin := make([]float64, width)
	cosine, stretch := likeness(a, b, origin, origin)
	// Some models put every text close to one direction. What tells texts apart is then the small rest.
	centred, _ := likeness(a, b, centre(a), centre(b))
	switch {
	case !(min(cosine, centred) >= leastCosine):
		return fmt.Errorf("vectors of the same texts have a cosine of %.2f, where %g is needed", min(cosine, centred), leastCosine)
	case stretch > mostStretch || stretch < 1/mostStretch:
		return fmt.Errorf("vectors are %.2g times as long", stretch)
	}
	return nil
}

// likeness takes each set, less its origin, as one long vector. It returns their cosine, and b's length over a's.
func likeness(a, b [][]float32, originA, originB []float64) (cosine, stretch float64) {
	var product, squaresA, squaresB float64
	for i := range a {
		for j := range a[i] {
			x := float64(a[i][j]) - originA[j]
			y := float64(b[i][j]) - originB[j]
			product += x * y
			squaresA += x * x
			squaresB += y * y
		}
	}
	const rounding = 1e-12
	if squaresA < rounding && squaresB < rounding { // as when a tokenizer knows none of the words
		return 1, 1
	}
	return product / max(math.Sqrt(squaresA*squaresB), rounding), math.Sqrt(squaresB / squaresA)
}

func centre(vectors [][]float32) []float64 {
	mean := make([]float64, len(vectors[0]))
	for _, vector := range vectors {
		for j, v := range vector {
			mean[j] += float64(v) / float64(len(vectors))
		}
	}
	return mean
}
