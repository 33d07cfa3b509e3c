package decoder_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/plan"
)

// kernelsOf lists, for each graph that answering prompts compiles, the kernels that are left after the passes.
func kernelsOf(t *testing.T, spec decodertest.Spec, config decoder.Config) (lists []string) {
	t.Helper()
	outline, err := decoder.Sketch(spec.File(), config)
	if err != nil {
		t.Fatal(err)
	}
	graphs, err := outline.Usual()
	if err != nil || len(graphs) < 3 {
		t.Fatalf("got %d graphs, and %v", len(graphs), err)
	}
	for _, g := range graphs {
		var names []string
		for _, n := range g.Nodes {
			names = append(names, strings.TrimPrefix(fmt.Sprintf("%T", n.Kernel), "ops."))
		}
		lists = append(lists, strings.Join(names, " "))
	}
	return lists
}

func TestEveryFamilyFusesIntoAFewKernels(t *testing.T) {
	const plainLayer = "QKV Attention Project Project Project "
	for architecture, layer := range map[string]string{
		"llama":  plainLayer,
		"qwen2":  plainLayer,
		"qwen3":  plainLayer,
		"gemma3": "QKV Attention Project Norm Project Project Norm ",
	} {
		spec := small
		spec.Architecture = architecture
		want := "Embed " + strings.Repeat(layer, spec.Layers) + "Project"
		for _, got := range kernelsOf(t, spec, decoder.Config{}) {
			if strings.TrimSuffix(got, " Pick") != want {
				t.Errorf("%s runs %s, want %s", architecture, got, want)
			}
		}
	}
}

func TestAGraphThatNoPassRecognisesRunsRightly(t *testing.T) {
	everything := decodertest.Disguise(1, 0)
	for _, got := range kernelsOf(t, small, decoder.Config{Edit: everything}) {
		if strings.Contains(got, "QKV") || !strings.Contains(got, "Rotary") || !strings.Contains(got, "Store") {
			t.Fatalf("the disguise leaves %s", got)
		}
	}
	for _, architecture := range []string{"llama", "qwen2", "qwen3", "gemma3"} {
		decodertest.MatchTransformers(t, architecture, decoder.Config{Edit: everything})
		for seed := range uint64(12) { // some parts fuse, and others do not
			decodertest.MatchTransformers(t, architecture, decoder.Config{Edit: decodertest.Disguise(0.15, seed)})
		}
	}
}

func TestAnyOperatorTakesWeightsInBlocks(t *testing.T) {
	// An explicit transposition is not the form in which a Gemm reads blocks as they are.
	transposeFirst := func(g *graph.Graph) {
		var nodes []*graph.Node
		for _, n := range g.Nodes {
			if n.Op == "Gemm" {
				transposed := &graph.Value{}
				nodes = append(nodes, &graph.Node{Op: "Transpose", Opset: 13, Inputs: []*graph.Value{n.Inputs[1]}, Outputs: []*graph.Value{transposed}})
				n.Inputs[1] = transposed
				n.Attrs = nil
			}
			nodes = append(nodes, n)
		}
		g.Nodes = nodes
	}
	if got := kernelsOf(t, small, decoder.Config{Edit: transposeFirst})[0]; strings.Contains(got, "Project") {
		t.Fatalf("it runs %s", got)
	}
	decodertest.Cases["gemma3"].Compare(t, decoder.Config{Edit: transposeFirst}, 2e-3)
}

func TestAFileCannotNameTheEnginesOwnOperators(t *testing.T) {
	n := &graph.Node{Op: "Pick", Opset: 13, Inputs: []*graph.Value{{}, {}}}
	if err := ops.Check(n); err == nil || !strings.Contains(err.Error(), "operator Pick") {
		t.Errorf("got %v", err)
	}
}

// choosy is the Reference, but for the nodes that it refuses.
type choosy struct {
	decodertest.Reference
	refuses func(*graph.Node) bool
}

func (c choosy) Refuses(n *graph.Node) string {
	if c.refuses(n) {
		return "the test says so"
	}
	return ""
}

func TestStateStaysWhereItsFirstPlanPutIt(t *testing.T) {
	attentionOf := func(rows int) func(*graph.Node) bool {
		return func(n *graph.Node) bool { return n.Op == "Attention" && n.Outputs[0].Shape[0] == rows }
	}
	var states []*graph.State
	noteStates := func(g *graph.Graph) {
		for _, n := range g.Nodes {
			if n.State() != nil {
				states = append(states, n.State())
			}
		}
	}
	prompt := decoder.Feed{Tokens: small.Tokens(4), Logits: 1}

	m := small.Load(t, decoder.Config{Accelerator: choosy{refuses: attentionOf(1)}, Edit: noteStates})
	step(t, m, prompt)
	if len(states) == 0 || slices.ContainsFunc(states, func(s *graph.State) bool { return s.Home != graph.OnCPU }) {
		t.Error("a later plan took state from the CPU")
	}

	m = small.Load(t, decoder.Config{Accelerator: choosy{refuses: attentionOf(4)}})
	if _, err := m.Step([]decoder.Feed{prompt}); err == nil || !strings.Contains(err.Error(), "is on the GPU") || m.Length(0) != 0 {
		t.Errorf("a later plan that cannot reach the state gave %v", err)
	}
}

// counting is the Reference, and knows which of its programs are open.
type counting struct {
	decodertest.Reference
	open *[]bool
}

type countedProgram struct {
	plan.Program
	closed func()
}

func (p *countedProgram) Close() { p.closed() }

func (c counting) Compile(g *graph.Graph) (plan.Program, error) {
	p, err := c.Reference.Compile(g)
	number := len(*c.open)
	*c.open = append(*c.open, true)
	return &countedProgram{p, func() { (*c.open)[number] = false }}, err
}

func TestPlansAreBoundedAndTheFirstKeepsTheState(t *testing.T) {
	const mostPlans = 24
	var open []bool
	m := small.Load(t, decoder.Config{Accelerator: counting{open: &open}, Context: 64})
	for rows := 2; rows <= 64; rows *= 2 {
		for _, logits := range []int{0, 1, rows} {
			for _, positions := range [][][4]int32{nil, make([][4]int32, rows)} {
				m.Truncate(0, 0)
				step(t, m, decoder.Feed{Tokens: small.Tokens(rows), Positions: positions, Logits: logits})
			}
		}
	}
	kept := len(slices.DeleteFunc(slices.Clone(open), func(isOpen bool) bool { return !isOpen }))
	if len(open) <= mostPlans || kept != mostPlans || !open[0] {
		t.Errorf("these programs are open: %v", open)
	}
}

func TestStateThatCannotBeCutBackStartsAgain(t *testing.T) {
	recurrent := func(g *graph.Graph) {
		for _, n := range g.Nodes {
			if n.State() != nil {
				n.State().CanTruncate = false
			}
		}
	}
	m := small.Load(t, decoder.Config{Edit: recurrent})
	step(t, m, decoder.Feed{Tokens: small.Tokens(5)})
	for _, c := range []struct{ asked, left int }{{9, 5}, {5, 5}, {4, 0}} {
		m.Truncate(0, c.asked)
		if m.Length(0) != c.left {
			t.Errorf("truncating to %d leaves %d, want %d", c.asked, m.Length(0), c.left)
		}
	}
}
