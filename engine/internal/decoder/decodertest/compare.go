package decodertest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/plan"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// Case is a small model, and how it is run.
type Case struct {
	Spec
	Int8Cache bool
	Prompt    int
}

// Cases between them have every architecture, format and fusion, and sizes that fit no tile.
var Cases = map[string]Case{
	"llama":  {Spec{"llama", 1, 96, 160, 4201, 6, 2, 16, []quant.Format{quant.Q8_0, quant.Q5_0, quant.Q5_0}}, false, 520},
	"qwen2":  {Spec{"qwen2", 2, 36, 44, 50, 3, 1, 24, []quant.Format{quant.F32, quant.F16, quant.BF16}}, true, 13},
	"qwen3":  {Spec{"qwen3", 1, 256, 512, 72, 2, 1, 128, []quant.Format{quant.Q2_K, quant.Q4_K, quant.Q4_K, quant.Q6_K, quant.Q3_K, quant.Q5_K, quant.Q6_K}}, false, 37},
	"gemma3": {Spec{"gemma3", 1, 64, 96, 40, 2, 2, 64, []quant.Format{quant.F16, quant.Q4_0, quant.Q4_1, quant.Q4_1, quant.Q5_1, quant.Q4_0}}, true, 48},
}

// Reference is a back end that runs each kernel's plain definition.
type Reference struct{}

// Refuses implements plan.Accelerator.
func (Reference) Refuses(*graph.Node) string { return "" }

// Compile implements plan.Accelerator.
func (Reference) Compile(g *graph.Graph) (plan.Program, error) {
	for _, v := range g.Reads() {
		if !v.IsConstant() && v.State == nil {
			v.Data = tensor.Alloc(v.Bytes())
		}
	}
	return interpreter{g}, nil
}

type interpreter struct{ graph *graph.Graph }

func (p interpreter) Inputs() []tensor.Tensor  { return ops.Operands(p.graph.Inputs) }
func (p interpreter) Outputs() []tensor.Tensor { return ops.Operands(p.graph.Outputs) }
func (interpreter) Memory(map[any]int) int     { return 0 }
func (interpreter) Close()                     {}

func (p interpreter) Run() error {
	for _, n := range p.graph.Nodes {
		n.Kernel.Run(ops.Operands(n.Inputs), ops.Operands(n.Outputs))
	}
	return nil
}

// Load closes the model when the test ends.
func (s Spec) Load(t testing.TB, config decoder.Config) *decoder.Model {
	t.Helper()
	m, err := decoder.Load(s.File(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

// Tokens are seeded.
func (s Spec) Tokens(count int) []int32 {
	random, tokens := rand.New(rand.NewPCG(uint64(count), 3)), make([]int32, count)
	for i := range tokens {
		tokens[i] = random.Int32N(int32(s.Vocabulary))
	}
	return tokens
}

// Step fails the test on an error.
func Step(t testing.TB, m *decoder.Model, feeds ...decoder.Feed) []decoder.Prediction {
	t.Helper()
	predictions, err := m.Step(feeds)
	if err != nil {
		t.Fatal(err)
	}
	return predictions
}

// Distance is the relative L2 error.
func Distance(got, want []float32) float64 {
	var errors, size float64
	for i, w := range want {
		errors, size = errors+float64((got[i]-w)*(got[i]-w)), size+float64(w*w)
	}
	return math.Sqrt(errors / size)
}

// Compare holds a back end to the Reference over a prompt, a batch and a sampled token. It returns the worst error of the logits.
func (c Case) Compare(t testing.TB, config decoder.Config, tolerance float64) (worst float64) {
	t.Helper()
	config.Context, config.Slots, config.Int8Cache = c.Prompt+8, 3, c.Int8Cache
	tested := c.Load(t, config)
	reference := c.Load(t, decoder.Config{Context: config.Context, Slots: config.Slots, Int8Cache: c.Int8Cache, Accelerator: Reference{}})
	for step, feeds := range [][]decoder.Feed{
		{{Slot: 1, Tokens: c.Tokens(c.Prompt), Logits: 1}},
		{{Slot: 2, Tokens: []int32{7}, Logits: 1}, {Slot: 1, Tokens: []int32{8}, Logits: 1}, {Slot: 0, Tokens: []int32{9}, Logits: 1}},
		{{Slot: 2, Tokens: []int32{3}, Temperature: 0.8, Seed: 5}},
	} {
		got := Step(t, tested, feeds...)
		for i, want := range Step(t, reference, feeds...) {
			if want.Logits == nil && got[i].Token != want.Token {
				t.Errorf("step %d drew the token %d, and the reference %d", step, got[i].Token, want.Token)
			} else if distance := Distance(got[i].Logits, want.Logits); want.Logits != nil {
				if worst = max(worst, distance); !(distance <= tolerance) || got[i].Logits[got[i].Token] != slices.Max(got[i].Logits) {
					t.Errorf("step %d, feed %d: the logits are off by %.2g, or the token %d is not the likeliest", step, i, distance, got[i].Token)
				}
			}
		}
	}
	return worst
}
