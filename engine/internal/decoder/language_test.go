package decoder_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/graph"
	"edged/engine/internal/quant"
)

var (
	step  = decodertest.Step
	small = decodertest.Spec{Architecture: "llama", Layers: 2, Width: 32, Hidden: 64, Vocabulary: 20, Heads: 2, CacheHeads: 1, HeadWidth: 32,
		Formats: []quant.Format{quant.F32}}
	// The reference stands in for a GPU, with its padding and its lookahead.
	backEnds = map[string]decoder.Config{"cpu": {}, "narrow": {Accelerator: decodertest.Reference{}}, "wide": {Accelerator: decodertest.Reference{}, Wide: true}}
)

func TestArchitecturesMatchTransformers(t *testing.T) {
	for _, architecture := range []string{"llama", "qwen2", "qwen3", "gemma3"} {
		for name, config := range backEnds {
			t.Run(architecture+"/"+name, func(t *testing.T) { decodertest.MatchTransformers(t, architecture, config) })
		}
	}
}

func TestCPUMatchesTheReference(t *testing.T) {
	for name, c := range decodertest.Cases {
		t.Run(name, func(t *testing.T) {
			tolerance := 2e-3
			if slices.ContainsFunc(c.Formats, func(f quant.Format) bool { return !f.IsFloat() }) {
				tolerance = 4e-2 // what multiplies quantised weights is rounded to int8
			}
			t.Logf("off by %.2g", c.Compare(t, decoder.Config{}, tolerance))
		})
	}
}

// However a text is cut up, batched with others, truncated or guessed ahead, its logits are the same.
func TestSlicingBatchingAndTruncatingChangeNothing(t *testing.T) {
	const length, slots = 600, 11
	text, size := small.Tokens(length), small.Vocabulary
	want := slices.Clone(step(t, small.Load(t, decoder.Config{}), decoder.Feed{Tokens: text, Logits: length})[0].Logits)
	for name, config := range backEnds {
		config.Slots = slots
		m := small.Load(t, config)
		feed := func(counts []int, logits int) {
			t.Helper()
			var feeds []decoder.Feed
			for slot, count := range counts {
				feeds = append(feeds, decoder.Feed{Slot: slot, Tokens: text[m.Length(slot):][:count], Logits: min(logits, count)})
			}
			for slot, got := range step(t, m, feeds...) {
				own := want[:m.Length(slot)*size]
				last := own[len(own)-size:]
				if len(got.Logits) != size*feeds[slot].Logits || last[got.Token] < slices.Max(last)-1e-2 ||
					logits > 0 && !(decodertest.Distance(got.Logits, own[len(own)-len(got.Logits):]) < 1e-3) {
					t.Fatalf("%s: slot %d is wrong at a length of %d", name, slot, m.Length(slot))
				}
			}
		}
		feed([]int{530, 1, 2, 3, 5, 8, 9, 33, 65, 1, 100}, 1)
		feed(slices.Repeat([]int{1}, slots), 1)
		feed([]int{7, 40, 3}, 35)
		for range 3 {
			feed([]int{1, 1, 1}, 0)
		}
		m.Truncate(0, 17)
		m.Truncate(1, 0)
		m.Truncate(2, length)
		feed([]int{1, 1, 1}, 0)
		feed([]int{20, 1}, 1)
	}
}

func TestGeneratingAheadGivesTheSameTokens(t *testing.T) {
	texts := map[string][]int32{}
	for name, config := range backEnds {
		config.Context = 30
		m, token := small.Load(t, config), int32(1)
		for range config.Context {
			token = step(t, m, decoder.Feed{Tokens: []int32{token}, Temperature: 1, Seed: 9})[0].Token
			texts[name] = append(texts[name], token)
			if host, accelerator := m.Memory(); name == "cpu" && (host < m.CacheBytes() || accelerator != 0) {
				t.Fatalf("the memory is %d and %d", host, accelerator)
			}
		}
	}
	if !slices.Equal(texts["cpu"], texts["wide"]) || len(slices.Compact(slices.Clone(texts["cpu"]))) < 10 {
		t.Errorf("got %v", texts)
	}
}

func TestDrawsFollowTheSoftmax(t *testing.T) {
	const draws, temperature = 5000, 1.5
	m, total, counts := small.Load(t, decoder.Config{}), 0.0, make([]float64, small.Vocabulary)
	logits := slices.Clone(step(t, m, decoder.Feed{Tokens: []int32{1}, Logits: 1})[0].Logits)
	for _, logit := range logits {
		total += math.Exp(float64(logit / temperature))
	}
	for seed := range uint64(draws) {
		m.Truncate(0, 0)
		counts[step(t, m, decoder.Feed{Tokens: []int32{1}, Temperature: temperature, Seed: seed})[0].Token]++
	}
	chiSquared := 0.0
	for token, count := range counts {
		expected := draws * math.Exp(float64(logits[token]/temperature)) / total
		chiSquared += (count - expected) * (count - expected) / expected
	}
	if chiSquared > 44 { // one time in a thousand, for 19 degrees of freedom
		t.Errorf("χ² is %.0f for %v", chiSquared, counts)
	}
}

func TestBadFeedsChangeNothing(t *testing.T) {
	m, one := small.Load(t, decoder.Config{Context: 4, Slots: 2}), []int32{1}
	for want, bad := range map[string]decoder.Feed{
		"slot 0 is fed twice":        {Tokens: one},
		"slot 2":                     {Slot: 2, Tokens: one},
		"has 0 tokens":               {Slot: 1},
		"the logits of 2":            {Slot: 1, Tokens: one, Logits: 2},
		"do not fit the context of":  {Slot: 1, Tokens: make([]int32, 5)},
		"no token 20":                {Slot: 1, Tokens: []int32{20}},
		"both tokens and embeddings": {Slot: 1, Tokens: one, Embeddings: make([]float32, small.Width)},
		"33 numbers of embeddings":   {Slot: 1, Embeddings: make([]float32, small.Width+1)},
		"embedding holds +Inf":       {Slot: 1, Embeddings: slices.Repeat([]float32{float32(math.Inf(1))}, small.Width)},
		"positions for 2":            {Slot: 1, Tokens: one, Positions: make([][4]int32, 2)},
		"positions [0 0 -1 0]":       {Slot: 1, Tokens: one, Positions: [][4]int32{{0, 0, -1, 0}}},
		"temperature is NaN":         {Slot: 1, Tokens: one, Temperature: float32(math.NaN())},
	} {
		_, err := m.Step([]decoder.Feed{{Tokens: one}, bad})
		if _, isCallers := errors.AsType[graph.BadContent](err); !isCallers || !strings.Contains(err.Error(), want) || m.Length(0) != 0 {
			t.Errorf("got %v and a length of %d, want %q", err, m.Length(0), want)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	set := func(key string, value any) func(*gguf.File) { return func(f *gguf.File) { f.Metadata[key] = value } }
	for want, c := range map[string]struct {
		edit        func(*gguf.File)
		unsupported bool
	}{
		`architecture "mamba"`:       {set("general.architecture", "mamba"), true},
		`scaling of the type "yarn"`: {set("llama.rope.scaling.type", "yarn"), true},
		"mixture of experts":         {set("llama.expert_count", int64(8)), true},
		"part of each head":          {set("llama.rope.dimension_count", int64(8)), true},
		"several files":              {set("split.count", int64(2)), true},
		"weight format IQ4_XS":       {func(f *gguf.File) { f.Tensors["blk.0.ffn_up.weight"].Format = 23 }, true},
		`tensor "blk.0.extra"`:       {func(f *gguf.File) { f.Tensors["blk.0.extra"] = &quant.Matrix{} }, true},
		"add up to half a head":      {set("llama.rope.dimension_sections", []int64{8, 4}), false},
		"llama.block_count":          {set("llama.block_count", "two"), false},
		"no tensor blk.2.attn_norm":  {set("llama.block_count", int64(3)), false},
		"attn_q.weight is 64×32":     {set("llama.attention.head_count", int64(4)), false},
	} {
		file := small.File()
		c.edit(file)
		if _, err := decoder.Load(file, decoder.Config{}); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, errors.ErrUnsupported) != c.unsupported {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzGGUF holds that any bytes are either refused or run.
func FuzzGGUF(f *testing.F) {
	for _, architecture := range []string{"llama", "qwen2", "gemma3"} {
		spec := decodertest.Spec{Architecture: architecture, Layers: 1, Width: 32, Hidden: 32, Vocabulary: 2, Heads: 4, CacheHeads: 1, HeadWidth: 8,
			Formats: []quant.Format{quant.Q4_0, quant.Q5_1}}
		file, data := spec.File(), bytes.Buffer{}
		file.Metadata["texts"], file.Metadata["numbers"], file.Metadata["flags"] = []string{"a", ""}, []int64{-1, 2}, []bool{true}
		if err := file.Write(&data); err != nil {
			f.Fatal(err)
		}
		f.Add(data.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := gguf.Parse(data)
		if err != nil {
			return
		}
		if m, err := decoder.Load(file, decoder.Config{Context: 4}); err == nil {
			defer m.Close()
			step(t, m, decoder.Feed{Tokens: []int32{0, int32(m.Vocabulary() - 1)}})
		}
	})
}
