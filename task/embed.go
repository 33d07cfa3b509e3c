package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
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

// embedder runs texts one at a time, padded to one of a few lengths, since each shape costs the engine a plan.
type embedder struct {
	settings  *manifest.Embed
	tokenizer *wordpiece.Tokenizer
	inputs    []engine.Port
	output    int
	longest   int
	lengths   []int // rising; none if padding would change the answer
	width     int
}

func newEmbedder(ctx context.Context, settings *manifest.Embed, tokenizer *wordpiece.Tokenizer, m Model) (Task, error) {
	e := &embedder{settings: settings, tokenizer: tokenizer, inputs: m.Inputs, longest: settings.MaxTokens}
	var roles []role
	for i, port := range m.Inputs {
		if !isInteger(port.Type) || len(port.Shape) != 2 || port.Shape[0] > 1 || slices.Contains(roles, roleOf(port.Name, i)) {
			roles = nil
			break
		}
		roles = append(roles, roleOf(port.Name, i))
	}
	if !slices.Contains(roles, tokenIDs) {
		return nil, fmt.Errorf("its inputs are %v, not input_ids, attention_mask and the like, as integers of the shape [1 tokens]", m.Inputs)
	}
	if fixed := m.Inputs[slices.Index(roles, tokenIDs)].Shape[1]; fixed > 0 {
		e.longest, e.lengths = min(e.longest, fixed), []int{fixed}
	} else if slices.Contains(roles, attentionMask) {
		e.lengths = []int{e.longest / 16, e.longest / 4, e.longest / 2, e.longest}
	}
	if settings.Pooling == manifest.Auto {
		e.output = max(0, slices.IndexFunc(m.Outputs, func(p engine.Port) bool { return p.Name == pooledOutput }))
	}
	return e, e.try(ctx, m.Run)
}

// try finds the limits that a request would otherwise be the first to meet.
func (e *embedder) try(ctx context.Context, run Run) error {
	if _, err := e.vector(ctx, slices.Repeat([]int32{e.tokenizer.HighestID()}, e.longest), run); err != nil {
		return fmt.Errorf("%d of the tokenizer's last token fail: check that the tokenizer is the model's own, or lower embed.max_tokens: %w", e.longest, err)
	}
	ids, _ := e.tokenizer.Encode("a", e.longest)
	vector, err := e.vector(ctx, ids, run)
	e.width = len(vector)
	return err
}

func (e *embedder) Do(ctx context.Context, request Request, run Run) (Answer, error) {
	switch {
	case request.Texts == nil:
		return Answer{}, badInput(`the model takes text, not an image: send {"input": ["a text"]} as application/json, or one text as text/plain`)
	case len(request.Texts) == 0 || len(request.Texts) > MaxTexts:
		return Answer{}, badInput("the request has %d texts: send 1 to %d", len(request.Texts), MaxTexts)
	case request.Dimensions > e.width:
		return Answer{}, badInput("dimensions is %d, but the model gives %d: ask for no more", request.Dimensions, e.width)
	}
	var answer Answer
	for i, text := range request.Texts {
		ids, whole := e.tokenizer.Encode(text, e.longest)
		vector, err := e.vector(ctx, ids, run)
		if err != nil {
			return Answer{}, err
		}
		answer.Embeddings = append(answer.Embeddings, e.finish(vector[:min(cmp.Or(request.Dimensions, e.width), len(vector))]))
		answer.Tokens += len(ids)
		if !whole {
			answer.Truncated.Texts = append(answer.Truncated.Texts, i)
		}
	}
	return answer, nil
}

func (e *embedder) vector(ctx context.Context, ids []int32, run Run) ([]float64, error) {
	if len(ids) == 0 { // an empty text, and a tokenizer that adds nothing to it
		ids = []int32{e.tokenizer.PaddingID()}
	}
	length := len(ids)
	if i, _ := slices.BinarySearch(e.lengths, length); i < len(e.lengths) {
		length = e.lengths[i]
	}
	outputs, err := run(ctx, e.tensors(ids, length))
	if err != nil {
		return nil, err
	}
	output := outputs[e.output]
	states, perToken := gridOf(output), len(output.Shape) == 3
	switch {
	case states.columns == 0 || perToken && states.rows != length || !perToken && states.rows != 1:
		return nil, fmt.Errorf("its output is %s%v, not floats of the shape [1 tokens width] or [1 width]", output.Type, output.Shape)
	case !perToken && e.settings.Pooling != manifest.Auto:
		return nil, errors.New("its first output is pooled already, so embed.pooling cannot apply: remove it")
	}
	vector := pool(e.settings.Pooling, states, min(len(ids), states.rows))
	if slices.ContainsFunc(vector, func(v float64) bool { return !finite(v) }) {
		return nil, errors.New("the model's output holds NaN or infinity")
	}
	return vector, nil
}

func (e *embedder) tensors(ids []int32, length int) []engine.Tensor {
	tensors := make([]engine.Tensor, len(e.inputs))
	for i, port := range e.inputs {
		role := roleOf(port.Name, i)
		tensors[i] = integers(port.Type, []int{1, length}, func(at int) int {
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

// pool makes one vector of the first count rows.
func pool(kind string, states grid, count int) []float64 {
	if kind == manifest.PoolingCLS {
		count = 1
	}
	vector := make([]float64, states.columns)
	for row := range count {
		for i := range vector {
			switch v := states.at(row, i); {
			case kind != manifest.PoolingMax:
				vector[i] += v / float64(count)
			case row == 0:
				vector[i] = v
			default:
				vector[i] = max(vector[i], v)
			}
		}
	}
	return vector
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
