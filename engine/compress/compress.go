// Package compress rewrites a model into smaller and faster ones, in standard ONNX and GGUF. It does not judge
// them: 'edgectl optimize' measures each on samples. An error from a rewrite says why the model does not allow it.
package compress

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"edged/engine"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
)

// Model is an ONNX model in memory. A rewrite returns another, and leaves this one as it is.
// A model and those made from it are for one goroutine at a time.
type Model struct {
	graph    *graph.Graph
	envelope onnx.Envelope
	note     string
	// The search for sensitive layers is slow, so a model and its resized and pruned forms share the first one's result.
	choice *choice
}

// Open reads the ONNX model at path, folds its constants and batch norms, and raises it to opset 13 if it is older.
func Open(path string) (*Model, error) {
	if _, _, err := engine.Check(path); err != nil {
		return nil, err
	}
	m := &Model{choice: &choice{}}
	data, err := os.ReadFile(path)
	if err == nil {
		m.envelope, err = onnx.ReadEnvelope(data)
	}
	if err == nil {
		m.graph, err = onnx.ReadFile(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	passes.Simplify(m.graph)
	foldNorms(m.graph)
	raiseOpset(m.graph)
	return m, nil
}

// Write stores the model as one ONNX file.
func (m *Model) Write(to io.Writer) error { return onnx.Write(to, m.graph, m.envelope) }

// String says in plain words what the latest rewrite did.
func (m *Model) String() string { return m.note }

func (m *Model) clone() *Model {
	return &Model{graph: m.graph.Clone(), envelope: m.envelope, choice: m.choice}
}

var errQuantized = errors.New("the model is quantised already; start from its float original")

func isQuantized(g *graph.Graph) bool {
	return slices.ContainsFunc(g.AllNodes(), func(n *graph.Node) bool {
		return strings.Contains(n.Op, "uantizeLinear") || strings.Contains(n.Op, "QLinear") || strings.Contains(n.Op, "Integer") ||
			strings.Contains(n.Op, "DynamicQuantize") || strings.HasSuffix(n.Op, "NBits")
	})
}
