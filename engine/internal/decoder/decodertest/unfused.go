package decodertest

import (
	"math/rand/v2"
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/graph"
	"edged/engine/internal/quant"
)

// Disguise returns a decoder.Config's Edit that negates results twice, which changes
// no number and hides every pattern from the passes. It does so to that share of them, as the seed picks.
func Disguise(share float64, seed uint64) func(*graph.Graph) {
	return func(g *graph.Graph) {
		random := rand.New(rand.NewPCG(seed, 7))
		var nodes []*graph.Node
		for _, n := range g.Nodes {
			nodes = append(nodes, n)
			result := n.Outputs[0]
			if result.State != nil || random.Float64() >= share {
				continue
			}
			original, negated := &graph.Value{Name: result.Name}, &graph.Value{Name: result.Name}
			n.Outputs = []*graph.Value{original}
			nodes = append(nodes, negation(original, negated), negation(negated, result))
		}
		g.Nodes = nodes
	}
}

func negation(from, to *graph.Value) *graph.Node {
	return &graph.Node{Op: "Neg", Opset: 13, Inputs: []*graph.Value{from}, Outputs: []*graph.Value{to}}
}

// LoadSectioned loads a model that divides each head between four positions, as one that takes images does.
func LoadSectioned(t testing.TB, architecture string, config decoder.Config) *decoder.Model {
	t.Helper()
	spec := Spec{Architecture: architecture, Layers: 2, Width: 32, Hidden: 64, Vocabulary: 24, Heads: 2, CacheHeads: 1, HeadWidth: 32,
		Formats: []quant.Format{quant.F16}}
	file := spec.File()
	file.Metadata[architecture+".rope.dimension_sections"] = []int64{1, 2, 3, 10}
	m, err := decoder.Load(file, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

// ComparePatches holds a back end to the Reference over embeddings that bring their own positions, and a token after them.
func ComparePatches(t testing.TB, architecture string, config decoder.Config, tolerance float64) {
	t.Helper()
	const rows = 12
	config.Context = rows + 1
	tested := LoadSectioned(t, architecture, config)
	reference := LoadSectioned(t, architecture, decoder.Config{Context: config.Context, Accelerator: Reference{}})
	random := rand.New(rand.NewPCG(4, 5))
	patches := decoder.Feed{Embeddings: make([]float32, rows*tested.Width()), Logits: 1}
	for i := range patches.Embeddings {
		patches.Embeddings[i] = random.Float32() - 0.5
	}
	for i := range int32(rows) {
		patches.Positions = append(patches.Positions, [4]int32{2, i / 3, i % 3, 5 * i})
	}
	token := decoder.Feed{Tokens: []int32{3}, Positions: [][4]int32{{5, 5, 5, 5}}, Logits: 1}
	for step, feed := range []decoder.Feed{patches, token} {
		got, want := Step(t, tested, feed)[0], Step(t, reference, feed)[0]
		if distance := Distance(got.Logits, want.Logits); !(distance <= tolerance) {
			t.Errorf("%s, step %d: the logits are off by %.2g", architecture, step, distance)
		}
	}
}
