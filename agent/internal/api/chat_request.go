package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"edged/agent/internal/serving"
	"edged/internal/plaintext"
	"edged/task/chat"
	"edged/task/text/ordered"
	"edged/task/text/sample"
)

const (
	maxStops, maxStopBytes = 16, 256
	maxTopLogProbs         = 20
	maxSchemaBytes         = 256 << 10
)

// textRequest is OpenAI's, for chat and for completions, with the samplers that other servers add.
type textRequest struct {
	Model    string        `json:"model"`
	Messages []textMessage `json:"messages"`
	Prompt   orderedJSON   `json:"prompt"`
	Echo     bool          `json:"echo"`
	Suffix   string        `json:"suffix"`
	N        *int          `json:"n"`
	BestOf   *int          `json:"best_of"`

	Stream        bool `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	MaxTokens           *int        `json:"max_tokens"`
	MaxCompletionTokens *int        `json:"max_completion_tokens"`
	Stop                orderedJSON `json:"stop"`
	LogProbs            orderedJSON `json:"logprobs"`
	TopLogProbs         int         `json:"top_logprobs"`

	Temperature *float64          `json:"temperature"`
	TopP        *float64          `json:"top_p"`
	TopK        int               `json:"top_k"`
	MinP        float64           `json:"min_p"`
	Frequency   float64           `json:"frequency_penalty"`
	Presence    float64           `json:"presence_penalty"`
	Repetition  float64           `json:"repetition_penalty"`
	Repeat      float64           `json:"repeat_penalty"` // llama.cpp's name for it
	Bias        map[int32]float32 `json:"logit_bias"`
	Seed        *int64            `json:"seed"`

	Tools          orderedJSON `json:"tools"`
	ToolChoice     orderedJSON `json:"tool_choice"`
	ParallelCalls  *bool       `json:"parallel_tool_calls"`
	Functions      orderedJSON `json:"functions"`
	ResponseFormat orderedJSON `json:"response_format"`
	Variables      orderedJSON `json:"chat_template_kwargs"`
}

// orderedJSON is a value of package ordered's.
type orderedJSON struct {
	value any
	bytes int
}

func (o *orderedJSON) UnmarshalJSON(data []byte) (err error) {
	o.bytes = len(data)
	o.value, err = ordered.Parse(data)
	return err
}

func objectOf(value any) *ordered.Object {
	object, _ := value.(*ordered.Object)
	return object
}

func wordOf(value any) string {
	text, _ := value.(string)
	return strings.ToLower(strings.TrimSpace(text))
}

func valueOr[T any](given *T, fallback T) T {
	if given != nil {
		return *given
	}
	return fallback
}

func decodeTextRequest(body []byte) (*textRequest, error) {
	if len(body) > maxTextBytes {
		return nil, errTextTooLarge
	}
	r := new(textRequest)
	var mistyped *json.UnmarshalTypeError
	if err := json.Unmarshal(plaintext.UTF8(body), r); errors.As(err, &mistyped) && mistyped.Field != "" {
		return nil, serving.BadInput("%.80q cannot be this JSON %.40s: see OpenAI's reference for its type", mistyped.Field, mistyped.Value)
	} else if err != nil {
		return nil, serving.BadInput(`the body is not JSON such as {"model": "NAME", "messages": [{"role": "user", "content": "Hello"}]}: %w`, err)
	}
	switch r.Model = strings.TrimSpace(r.Model); {
	case r.Model == "":
		return nil, serving.BadInput(`"model" is missing: name one of those at /v1/models`)
	case valueOr(r.N, 1) != 1 || valueOr(r.BestOf, 1) != 1:
		return nil, serving.BadInput(`"n" and "best_of" must be 1: for more answers, send more requests at once`)
	case r.Tools.bytes+r.ResponseFormat.bytes+r.Variables.bytes > maxSchemaBytes:
		return nil, serving.BadInput(`"tools", "response_format" and "chat_template_kwargs" are larger than the limit of %d KiB together`, maxSchemaBytes>>10)
	}
	return r, nil
}

func within[T int | float64](name string, value, low, high T) error {
	if value < low || value > high {
		return serving.BadInput("%q is %v: use %v to %v", name, value, low, high)
	}
	return nil
}

// common reads what chat and completions share.
func (r *textRequest) common() (request chat.Request, err error) {
	s := sample.Settings{Temperature: valueOr(r.Temperature, 1), TopK: r.TopK, TopP: valueOr(r.TopP, 1), MinP: r.MinP,
		Frequency: r.Frequency, Presence: r.Presence, Repetition: cmp.Or(r.Repetition, r.Repeat, 1), Bias: r.Bias,
		Seed: uint64(valueOr(r.Seed, rand.Int64()))}
	if s.TopP == 0 { // the least that can be kept is the likeliest token
		s.TopK = 1
	}
	request = chat.Request{Sampling: s, TopLogProbs: r.TopLogProbs, LogProbs: r.TopLogProbs > 0}
	if limit := cmp.Or(r.MaxCompletionTokens, r.MaxTokens); limit != nil && *limit != -1 { // llama.cpp's "no limit"
		if request.MaxTokens = *limit; *limit < 1 {
			return request, serving.BadInput(`"max_tokens" is %d: use 1 or more, or leave it out`, *limit)
		}
	}
	switch wanted := r.LogProbs.value.(type) {
	case nil:
	case bool:
		request.LogProbs = request.LogProbs || wanted
	case int64:
		request.LogProbs, request.TopLogProbs = true, int(wanted)
	default:
		return request, serving.BadInput(`"logprobs" must be true, or a number of tokens`)
	}
	for _, bias := range s.Bias {
		err = cmp.Or(err, within("logit_bias", float64(bias), -100, 100))
	}
	return request, cmp.Or(err, within("temperature", s.Temperature, 0, 2), within("top_p", s.TopP, 0, 1), within("min_p", s.MinP, 0, 1),
		within("top_k", s.TopK, -1, 1<<20), within("frequency_penalty", s.Frequency, -2, 2), within("presence_penalty", s.Presence, -2, 2),
		within("repetition_penalty", s.Repetition, 0.01, 10), within("top_logprobs", request.TopLogProbs, 0, maxTopLogProbs),
		r.readStops(&request), r.readFormat(&request))
}

func (r *textRequest) readStops(request *chat.Request) error {
	stops, isList := r.Stop.value.([]any)
	if !isList && r.Stop.value != nil {
		stops = []any{r.Stop.value}
	}
	for _, item := range stops {
		stop, ok := item.(string)
		if !ok || len(stop) > maxStopBytes || len(stops) > maxStops {
			return serving.BadInput(`"stop" must be a text, or a list of up to %d, each of up to %d bytes`, maxStops, maxStopBytes)
		}
		if stop != "" {
			request.Stop = append(request.Stop, stop)
		}
	}
	return nil
}

func (r *textRequest) readFormat(request *chat.Request) error {
	format := objectOf(r.ResponseFormat.value)
	schema := objectOf(format.Get("json_schema")).Get("schema")
	if schema == nil {
		schema = format.Get("schema") // where llama.cpp takes it
	}
	switch kind := wordOf(format.Get("type")); {
	case r.ResponseFormat.value == nil || kind == "text":
	case schema != nil && (kind == "json_schema" || kind == "json_object"):
		request.Schema = schema
	case kind == "json_object":
		request.Schema = ordered.Of("type", "object")
	default:
		return serving.BadInput(`"response_format" must be {"type": "text"}, {"type": "json_object"} or {"type": "json_schema", "json_schema": {"schema": {...}}}`)
	}
	return nil
}

// completion reads a request to continue a text.
func (r *textRequest) completion() (chat.Request, error) {
	request, err := r.common()
	prompt := r.Prompt.value
	if list, _ := prompt.([]any); len(list) == 1 {
		if _, isToken := list[0].(int64); !isToken {
			prompt = list[0]
		}
	}
	text, isText := prompt.(string)
	list, _ := prompt.([]any)
	for _, item := range list {
		if id, ok := item.(int64); ok && id == int64(int32(id)) {
			request.Tokens = append(request.Tokens, int32(id))
		}
	}
	switch request.Prompt = text; {
	case !isText && (len(list) == 0 || len(request.Tokens) < len(list)):
		return request, serving.BadInput(`"prompt" must be one text, or one list of token IDs: for several, send several requests at once`)
	case r.Suffix != "" || r.Echo && (request.LogProbs || !isText):
		return request, serving.BadInput(`"suffix" is not supported, nor "echo" with "logprobs" or token IDs: leave it out`)
	}
	if r.MaxTokens == nil && r.MaxCompletionTokens == nil {
		request.MaxTokens = 16 // as OpenAI has it
	}
	return request, err
}

// conversation reads a request to chat.
func (r *textRequest) conversation() (chat.Request, error) {
	request, err := r.common()
	request.Variables = objectOf(r.Variables.value)
	if err = cmp.Or(err, r.readMessages(&request), r.readTools(&request)); err != nil {
		return request, err
	}
	choice := r.ToolChoice.value
	request.OnlyTool, _ = objectOf(objectOf(choice).Get("function")).Get("name").(string)
	request.MustCall, request.NoCalls = request.OnlyTool != "" || wordOf(choice) == "required", wordOf(choice) == "none"
	request.OneCall = !valueOr(r.ParallelCalls, true)
	switch {
	case choice != nil && !request.MustCall && !request.NoCalls && wordOf(choice) != "auto":
		return request, serving.BadInput(`"tool_choice" must be "auto", "none", "required" or {"type": "function", "function": {"name": "NAME"}}`)
	case request.MustCall && !slices.ContainsFunc(request.Tools, func(t chat.Tool) bool { return request.OnlyTool == "" || t.Name == request.OnlyTool }):
		return request, serving.BadInput(`"tool_choice" asks for a tool that is not among "tools"`)
	}
	return request, nil
}
