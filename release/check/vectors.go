package check

import (
	"math"
	"slices"
)

// Vectors credits an embedding model for what sets each sample's vector apart from the others'. Many models put all
// their vectors in a narrow cone, where one constant vector would have a high cosine with each. Its figure is that plain cosine.
// Each answer holds one vector.
func Vectors(original []Answer) Measure {
	var centre []float64
	for _, a := range original {
		if centre == nil {
			centre = make([]float64, len(a.Embeddings[0]))
		}
		for i, x := range a.Embeddings[0] {
			centre[i] += float64(x) / float64(len(original))
		}
	}
	origin := make([]float64, len(centre))
	return func(sample int, got Answer) Outcome {
		want := original[sample].Embeddings[0]
		o := Outcome{Evidence: true, Weight: 1}
		if len(got.Embeddings) != 1 || len(got.Embeddings[0]) != len(want) {
			return o
		}
		if slices.Equal(got.Embeddings[0], want) {
			return Outcome{Credit: 1, Evidence: true, Figure: 1, Weight: 1}
		}
		ab, aa, bb := products(want, got.Embeddings[0], origin)
		if cosine := ab / math.Sqrt(aa*bb); !math.IsNaN(cosine) {
			o.Figure = cosine
		}
		// This is the cosine if the two have one length, and less if they do not.
		ab, aa, bb = products(want, got.Embeddings[0], centre)
		o.Credit = clamp(2 * ab / (aa + bb))
		return o
	}
}

// products returns the dot products of two vectors with each other and with themselves, as seen from centre.
func products(a, b []float32, centre []float64) (ab, aa, bb float64) {
	for i, c := range centre {
		x := float64(a[i]) - c
		y := float64(b[i]) - c
		ab += x * y
		aa += x * x
		bb += y * y
	}
	return ab, aa, bb
}
