package decoder_test

import (
	"slices"
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/decoder/decodertest"
)

func TestATokensEmbeddingStandsForIt(t *testing.T) {
	tokens, table := small.Tokens(75), small.File().Tensors["token_embd.weight"].Floats()
	var embeddings []float32
	for _, token := range tokens {
		embeddings = append(embeddings, table[int(token)*small.Width:][:small.Width]...)
	}
	for name, config := range backEnds {
		config.Slots = 2
		m := small.Load(t, config)
		got := step(t, m, decoder.Feed{Tokens: tokens, Logits: 3}, decoder.Feed{Slot: 1, Embeddings: embeddings, Logits: 3})
		if !slices.Equal(got[0].Logits, got[1].Logits) || m.Length(1) != len(tokens) {
			t.Errorf("%s: the logits differ, or the length is %d", name, m.Length(1))
		}
		got = step(t, m, decoder.Feed{Tokens: tokens[:1], Logits: 1}, decoder.Feed{Slot: 1, Embeddings: embeddings[:small.Width], Logits: 1})
		if !slices.Equal(got[0].Logits, got[1].Logits) {
			t.Errorf("%s: the logits of one row differ", name)
		}
	}
}

func TestEachSectionOfAHeadGoesByItsOwnPosition(t *testing.T) {
	const rows, tolerance = 10, 2e-3
	sectioned, plain := decodertest.LoadSectioned(t, "qwen2", decoder.Config{}), small.Load(t, decoder.Config{})
	// changes reports whether moving each row's positions from its index changes the logits.
	changes := func(m *decoder.Model, move func(positions *[4]int32, row int32)) bool {
		feed := decoder.Feed{Tokens: small.Tokens(rows), Logits: 1}
		m.Truncate(0, 0)
		want := slices.Clone(step(t, m, feed)[0].Logits)
		for row := range int32(rows) {
			positions := [4]int32{row, row, row, row}
			move(&positions, row)
			feed.Positions = append(feed.Positions, positions)
		}
		m.Truncate(0, 0)
		return decodertest.Distance(step(t, m, feed)[0].Logits, want) > tolerance
	}
	for column := range 4 {
		shift := func(positions *[4]int32, _ int32) { positions[column] += 50 }
		stretch := func(positions *[4]int32, row int32) { positions[column] += 20 * row }
		if changes(sectioned, shift) {
			t.Errorf("shifting position %d of every row changes the logits, though rotation is relative", column)
		}
		if !changes(sectioned, stretch) {
			t.Errorf("position %d is ignored", column)
		}
		if changes(plain, stretch) != (column == 0) {
			t.Errorf("a model without sections is wrong about position %d", column)
		}
	}
}

func TestPatchesMatchTheReference(t *testing.T) {
	for _, architecture := range []string{"llama", "qwen3"} {
		decodertest.ComparePatches(t, architecture, decoder.Config{}, 2e-3)
		decodertest.ComparePatches(t, architecture, decoder.Config{Edit: decodertest.Disguise(1, 0)}, 2e-3)
	}
}
