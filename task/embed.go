package task

import (
	"cmp"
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
	findings
	inputs     []engine.Port
	output     int
	outputName string
	pooling    []string // empty if the graph pools
	longest    int
	lengths    []int // rising; none if padding would change the answer
	width      int
}

func newEmbedder(ctx context.Context, shared *encoding, m Model) (Task, error) {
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
	e := &embedder{encoding: shared, inputs: m.Inputs, pooling: shared.settings.Pooling}
	if e.pooling == nil {
		e.output = max(0, slices.IndexFunc(m.Outputs, func(p engine.Port) bool { return p.Name == pooledOutput }))
	}
	e.outputName = m.Outputs[e.output].Name
	fixed := m.Inputs[slices.Index(roles, tokenIDs)].Shape[1]
	output, err := e.settleLimit(ctx, fixed, m.Run)
	if err != nil {
		return nil, err
	}
	if fixed <= 0 && slices.Contains(roles, attentionMask) {
		e.lengths = paddedLengths(e.longest)
	}
	if err := e.settlePooling(output, m.Strict); err != nil {
		return nil, err
	}
	return e, e.settleWidth(ctx, m.Run)
}

func paddedLengths(longest int) []int {
	var lengths []int
	for length := 16; length < longest; length = max(64, 2*length) {
		lengths = append(lengths, length)
	}
	return append(lengths, longest)
}

// settleLimit finds the most tokens that the model takes, and returns its output for so many.
// The tokenizer's last token also proves that the model knows them all.
func (e *embedder) settleLimit(ctx context.Context, fixed int, run Run) (engine.Tensor, error) {
	limits := []int{512, 256, 128, 64}
	switch given := e.settings.MaxTokens; {
	case fixed > 0:
		limits = []int{min(cmp.Or(given, fixed), fixed)}
		e.lengths = []int{fixed}
	case given > 0:
		limits = []int{given}
	}
	var failure error
	for _, limit := range limits {
		outputs, err := run(ctx, e.tensors(slices.Repeat([]int32{e.tokenizer.HighestID()}, limit), max(limit, fixed)))
		if err == nil {
			e.longest = limit
			e.noteLimit(fixed)
			return outputs[e.output], nil
		}
		failure = fmt.Errorf("%d of the tokenizer's last token fail: check that the tokenizer is the model's own, or lower embed.max_tokens: %w", limit, err)
	}
	return engine.Tensor{}, failure
}

func (e *embedder) noteLimit(fixed int) {
	switch {
	case e.longest == e.settings.MaxTokens:
	case fixed > 0:
		e.findings = append(e.findings, Finding{Key: "max_tokens", Value: fixed, Evidence: "the graph takes just so many"})
	default:
		e.findings = append(e.findings, Finding{Key: "max_tokens", Value: e.longest, Evidence: "the most that the model ran on, of 512, 256, 128 and 64"})
	}
}

// settlePooling goes by the model's output, and where a person is present holds the settings against the files beside the model.
func (e *embedder) settlePooling(output engine.Tensor, strict bool) error {
	graphPools := len(output.Shape) != 3
	switch {
	case graphPools && e.pooling != nil:
		return errors.New("its first output is pooled already, so embed.pooling cannot apply: remove it")
	case graphPools && e.unpooled > 0:
		return errors.New("its output is pooled already, so embed.pool_prompt = false cannot apply: export a model that gives each token's state")
	}
	evidence := "the usual one for a graph that gives each token's state"
	if strict {
		recipe, err := sentence.Read(e.dir)
		if err != nil {
			return err
		}
		if err := recipe.Check(e.settings, graphPools); err != nil {
			return err
		}
		if recipe.PoolingFrom != "" {
			evidence = recipe.PoolingFrom + " says so"
		}
	}
	if graphPools {
		e.find("pooling", manifest.Auto, "the graph pools by itself, into its output %q", e.outputName)
	} else if e.pooling == nil {
		e.pooling = []string{e.find("pooling", manifest.PoolingMean, "%s", evidence)}
	}
	return nil
}

func (e *embedder) settleWidth(ctx context.Context, run Run) error {
	ids, whole := e.tokenizer.Encode(e.settings.Prompt+"a", e.longest)
	if !whole {
		return fmt.Errorf("embed.prompt leaves no room for a text in %d tokens: shorten it, or raise embed.max_tokens", e.longest)
	}
	vector, err := e.vector(ctx, ids, run)
	if err != nil {
		return err
	}
	if e.settings.Dimensions > len(vector) {
		return fmt.Errorf("embed.dimensions is %d, but the model gives %d: ask for no more", e.settings.Dimensions, len(vector))
	}
	e.width = cmp.Or(e.settings.Dimensions, len(vector))
	return nil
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
	texts, truncated, err := e.tokenize(request)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{Truncated: Truncation{Texts: truncated}}
	for _, ids := range texts {
		vector, err := e.vector(ctx, ids, run)
		if err != nil {
			return Answer{}, err
		}
		answer.Embeddings = append(answer.Embeddings, e.finish(vector[:min(cmp.Or(request.Dimensions, e.width), len(vector))]))
		answer.Tokens += len(ids)
	}
	return answer, nil
}

// tokenize refuses a request before any of its texts has cost a run.
func (e *embedder) tokenize(request Request) (texts [][]int32, truncated []int, _ error) {
	mayCut := *cmp.Or(request.Truncate, &e.settings.Truncate)
	for i, text := range request.Texts {
		ids, whole := e.tokenizer.Encode(e.settings.Prompt+text, e.longest)
		if !whole && !mayCut {
			all, _ := e.tokenizer.Encode(e.settings.Prompt+text, math.MaxInt)
			return nil, nil, badInput("%w: the model's maximum context length is %d tokens, but input %d has %d: split it, or set truncate to true to embed only its start",
				ErrTextTooLong, e.longest, i, len(all))
		}
		if !whole {
			truncated = append(truncated, i)
		}
		texts = append(texts, ids)
	}
	return texts, truncated, nil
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
	vector, err := e.pooled(outputs[e.output], len(ids), length)
	if err != nil {
		return nil, err
	}
	for _, layer := range e.dense {
		vector, err = layer.Apply(vector)
		if err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(vector, func(v float64) bool { return !finite(v) }) {
		return nil, errors.New("the model's output holds NaN or infinity")
	}
	return vector, nil
}

// pooled makes one vector of the output for so many tokens, padded to length.
func (e *embedder) pooled(output engine.Tensor, tokens, length int) ([]float64, error) {
	states := gridOf(output)
	rows := length
	if e.pooling == nil {
		rows = 1
	}
	if states.columns == 0 || states.rows != rows {
		return nil, fmt.Errorf("its output is %s%v, not floats of the shape [1 tokens width] or [1 width]", output.Type, output.Shape)
	}
	if e.pooling == nil {
		return floats(output), nil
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
