// Package embed turns texts into vectors.
package embed

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/text/sentence"
	"edged/task/text/wordpiece"
)

// MaxTexts bounds one request, as OpenAI does.
const MaxTexts = 2048

// pooledOutput is what sentence-transformers' exports call the vector that they pool themselves.
const pooledOutput = "sentence_embedding"

// role is what a text model's input is for.
type role int

const (
	tokenIDs role = iota
	attentionMask
	tokenTypes
	positions
)

// madeUp matches the names that PyTorch's exporters give to inputs that the user left unnamed.
var madeUp = regexp.MustCompile(`^(onnx::.*|(input|inputs|args?)?[._]?\d+)$`)

// roleOf goes by an input's name, or else by the order of BERT's arguments.
func roleOf(input string, place int) role {
	switch name := strings.ToLower(input); {
	case strings.Contains(name, "mask"):
		return attentionMask
	case strings.Contains(name, "type"), strings.Contains(name, "segment"):
		return tokenTypes
	case strings.Contains(name, "position"):
		return positions
	case madeUp.MatchString(name):
		return min(role(place), positions)
	}
	return tokenIDs
}

// ErrTextTooLong marks a text with more tokens than the model takes. It matches engine.ErrInput too.
var ErrTextTooLong = errors.New("the text is too long")

// encoding is what the variants of an embed release share.
type encoding struct {
	settings  *manifest.Embed
	dir       string
	tokenizer *wordpiece.Tokenizer
	dense     []*sentence.Dense
	unpooled  int // the leading tokens that the pooling leaves out
}

// Load implements task.Load.
func Load(m *manifest.Manifest, dir string) (task.Fit, error) {
	shared, err := loadEncoding(m.Embed, dir)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, model task.Model) (task.Task, error) {
		return newEmbedder(ctx, shared, model)
	}, nil
}

func loadEncoding(settings *manifest.Embed, dir string) (*encoding, error) {
	tokenizer, err := wordpiece.ReadFile(filepath.Join(dir, settings.Tokenizer))
	if err != nil {
		return nil, err
	}
	if settings.Lowercase {
		tokenizer.LowercaseFirst()
	}
	e := &encoding{settings: settings, dir: dir, tokenizer: tokenizer}
	if !settings.PoolPrompt && settings.Prompt != "" {
		e.unpooled = tokenizer.CountPrefix(settings.Prompt)
	}
	for _, layer := range settings.Dense {
		dense, err := sentence.ReadDense(dir, layer)
		if err != nil {
			return nil, err
		}
		e.dense = append(e.dense, dense)
	}
	return e, nil
}

// embedder runs texts one at a time, padded to one of a few lengths, since each shape costs the engine a plan.
type embedder struct {
	*encoding
	task.Findings
	inputs     []engine.Port
	output     int
	outputName string
	pooling    []string // empty if the graph pools
	longest    int
	lengths    []int // rising; none if padding would change the answer
	width      int
}

func newEmbedder(ctx context.Context, shared *encoding, m task.Model) (task.Task, error) {
	var roles []role
	for i, port := range m.Inputs {
		if !tensor.IsInteger(port.Type) || len(port.Shape) != 2 || port.Shape[0] > 1 || slices.Contains(roles, roleOf(port.Name, i)) {
			roles = nil
			break
		}
		roles = append(roles, roleOf(port.Name, i))
	}
	if !slices.Contains(roles, tokenIDs) {
		return nil, fmt.Errorf("its inputs are %v, not input_ids, attention_mask and the like, as integers of the shape [1 tokens]", m.Inputs)
	}
	e := &embedder{encoding: shared, inputs: m.Inputs, pooling: shared.settings.Pooling}
	if e.pooling == nil {
		e.output = max(0, slices.IndexFunc(m.Outputs, func(p engine.Port) bool { return p.Name == pooledOutput }))
	} else {
		e.output = max(0, StatesAfterPooler(m.Outputs))
	}
	e.outputName = m.Outputs[e.output].Name
	fixed := m.Inputs[slices.Index(roles, tokenIDs)].Shape[1]
	recipe := &sentence.Recipe{}
	if m.Strict { // a signed release has only its model.toml
		var err error
		recipe, err = sentence.Read(e.dir)
		if err != nil {
			return nil, err
		}
	}
	output, err := e.settleLimit(ctx, fixed, recipe, m.Run)
	if err != nil {
		return nil, err
	}
	if fixed <= 0 && slices.Contains(roles, attentionMask) {
		e.lengths = paddedLengths(e.longest)
	}
	graphPools := len(output.Shape) != 3
	if m.Strict && e.output == 0 && StatesAfterPooler(m.Outputs) > 0 && recipe.Pooling != nil {
		return nil, fmt.Errorf("its first output is BERT's pooler, but %s says how its tokens are pooled: set embed.pooling = %q", recipe.PoolingFrom, recipe.Pooling[0])
	}
	if m.Strict {
		if err := recipe.Check(e.settings, graphPools); err != nil {
			return nil, err
		}
	}
	if err := e.settlePooling(graphPools, recipe); err != nil {
		return nil, err
	}
	return e, e.settleWidth(ctx, m.Run)
}

// StatesAfterPooler finds the tokens' states if an export put BERT's pooler first, and otherwise returns -1.
// The pooler is a layer for pretraining, which sentence models leave unused.
func StatesAfterPooler(outputs []engine.Port) int {
	if len(outputs) == 0 || outputs[0].Name != "pooler_output" {
		return -1
	}
	return slices.IndexFunc(outputs, func(p engine.Port) bool { return p.Name == "last_hidden_state" })
}

func paddedLengths(longest int) []int {
	var lengths []int
	for length := 16; length < longest; length = max(64, 2*length) {
		lengths = append(lengths, length)
	}
	return append(lengths, longest)
}

// call lays one text out for the model, padded to the next of its lengths.
func (e *embedder) call(ids []int32) task.Call {
	ids = e.orPadding(ids)
	return task.Call{Inputs: e.tensors(ids, e.padded(len(ids)))}
}

// orPadding stands in for an empty text, if the tokenizer adds nothing to it.
func (e *embedder) orPadding(ids []int32) []int32 {
	if len(ids) == 0 {
		return []int32{e.tokenizer.PaddingID()}
	}
	return ids
}

func (e *embedder) padded(tokens int) int {
	if i, _ := slices.BinarySearch(e.lengths, tokens); i < len(e.lengths) {
		return e.lengths[i]
	}
	return tokens
}

// vector reads the outputs of that call.
func (e *embedder) vector(ids []int32, outputs []engine.Tensor) ([]float64, error) {
	tokens := len(e.orPadding(ids))
	vector, err := e.pooled(outputs[e.output], tokens, e.padded(tokens))
	if err != nil {
		return nil, err
	}
	for _, layer := range e.dense {
		vector, err = layer.Apply(vector)
		if err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(vector, func(v float64) bool { return !tensor.Finite(v) }) {
		return nil, errors.New("the model's output holds NaN or infinity")
	}
	return vector, nil
}

// pooled makes one vector of the output for so many tokens, padded to length.
func (e *embedder) pooled(output engine.Tensor, tokens, length int) ([]float64, error) {
	states := tensor.GridOf(output)
	rows := length
	if e.pooling == nil {
		rows = 1
	}
	if states.Columns == 0 || states.Rows != rows {
		return nil, fmt.Errorf("its output is %s%v, not floats of the shape [1 tokens width] or [1 width]", output.Type, output.Shape)
	}
	if e.pooling == nil {
		return tensor.Floats(output), nil
	}
	var vector []float64
	for _, mode := range e.pooling {
		vector = append(vector, pool(mode, states, min(e.unpooled, tokens-1), tokens)...)
	}
	return vector, nil
}

func (e *embedder) tensors(ids []int32, length int) []engine.Tensor {
	tensors := make([]engine.Tensor, len(e.inputs))
	for i, port := range e.inputs {
		role := roleOf(port.Name, i)
		tensors[i] = tensor.Integers(port.Type, []int{1, length}, func(at int) int {
			switch {
			case role == tokenIDs && at < len(ids):
				return int(ids[at])
			case role == tokenIDs:
				return int(e.tokenizer.PaddingID())
			case role == attentionMask && at < len(ids):
				return 1
			case role == positions:
				return at
			}
			return 0
		})
	}
	return tensors
}

func (e *embedder) finish(vector []float64) []float32 {
	length := 1.0
	if e.settings.Normalize {
		squares := 0.0
		for _, v := range vector {
			squares += v * v
		}
		length = max(math.Sqrt(squares), 1e-12)
	}
	finished := make([]float32, len(vector))
	for i, v := range vector {
		finished[i] = float32(v / length)
	}
	return finished
}
