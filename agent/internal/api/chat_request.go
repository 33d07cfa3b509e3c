package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"edged/agent/internal/serving"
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
	TopK        *int              `json:"top_k"`
	MinP        *float64          `json:"min_p"`
	Frequency   float64           `json:"frequency_penalty"`
	Presence    float64           `json:"presence_penalty"`
	Repetition  float64           `json:"repetition_penalty"`
	Repeat      float64           `json:"repeat_penalty"` // llama.cpp's name for it
	RepeatLastN *int              `json:"repeat_last_n"`
	Bias        map[int32]float32 `json:"logit_bias"`
	Seed        *int64            `json:"seed"`

	Tools          schemaJSON  `json:"tools"`
	ToolChoice     orderedJSON `json:"tool_choice"`
	ParallelCalls  *bool       `json:"parallel_tool_calls"`
	ResponseFormat schemaJSON  `json:"response_format"`
	JSONSchema     schemaJSON  `json:"json_schema"`
	GuidedJSON     schemaJSON  `json:"guided_json"`
	GuidedChoice   orderedJSON `json:"guided_choice"`

	Variables   orderedJSON `json:"chat_template_kwargs"`
	Effort      string      `json:"reasoning_effort"`
	Continue    bool        `json:"continue_final_message"`
	BeginAnswer *bool       `json:"add_generation_prompt"`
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

// schemaJSON is a field that holds schemas. A template takes its value, and a grammar takes it exactly.
type schemaJSON struct {
	orderedJSON
	exact any
}

func (s *schemaJSON) UnmarshalJSON(data []byte) (err error) {
	if len(data) > maxSchemaBytes { // the request is refused by this count
		s.bytes = len(data)
		return nil
	}
	if err := s.orderedJSON.UnmarshalJSON(data); err != nil {
		return err
	}
	s.exact, err = ordered.ParseExact(data)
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

// decodeTextRequest takes only the allowed fields, which are one of the lists in chat_fields.go.
func decodeTextRequest(body []byte, allowed string) (*textRequest, error) {
	if len(body) > maxTextBytes {
		return nil, errTextTooLarge
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) == nil { // otherwise the next reading says what is wrong
		if err := checkFields(fields, allowed); err != nil {
			return nil, err
		}
	}
	r := new(textRequest)
	var mistyped *json.UnmarshalTypeError
	if err := json.Unmarshal(body, r); errors.As(err, &mistyped) && mistyped.Field != "" {
		return nil, serving.BadInput("%.80q cannot be this JSON %.40s: see OpenAI's reference for its type", mistyped.Field, mistyped.Value)
	} else if err != nil {
		return nil, serving.BadInput(`%s: send a request like {"model": "NAME", "messages": [{"role": "user", "content": "Hello"}]}`, describeJSONError(err))
	}
	switch r.Model = strings.TrimSpace(r.Model); {
	case r.Model == "":
		return nil, serving.BadInput(`"model" is missing: name one of those at /v1/models`)
	case valueOr(r.N, 1) != 1 || valueOr(r.BestOf, 1) != 1:
		return nil, serving.BadInput(`"n" and "best_of" must be 1: for more answers, send more requests at once`)
	case r.Tools.bytes+r.ResponseFormat.bytes+r.JSONSchema.bytes+r.GuidedJSON.bytes+r.GuidedChoice.bytes+r.Variables.bytes > maxSchemaBytes:
		return nil, serving.BadInput(`"tools", "chat_template_kwargs" and the answer's schema or choices are larger than the limit of %d KiB together`, maxSchemaBytes>>10)
	}
	return r, nil
}

func within[T int | float64](name string, value, low, high T) error {
	if value < low || value > high {
		return serving.BadInput("%q is %v: use %v to %v", name, value, low, high)
	}
	return nil
}

// readSampling marks what the caller left out, for the model's file to fill in.
func (r *textRequest) readSampling(request *chat.Request) (err error) {
	topP := valueOr(r.TopP, 1)
	s := sample.Settings{Temperature: valueOr(r.Temperature, 1), TopK: valueOr(r.TopK, 0), MinP: valueOr(r.MinP, 0),
		Frequency: r.Frequency, Presence: r.Presence, Repetition: cmp.Or(r.Repetition, r.Repeat, 1), RepetitionWindow: r.RepeatLastN,
		Bias: r.Bias, Seed: uint64(valueOr(r.Seed, rand.Int64()))}
	s.SetTopP(topP)
	request.Sampling = s
	request.Unset = chat.Unset{Temperature: r.Temperature == nil, TopK: r.TopK == nil, TopP: r.TopP == nil, MinP: r.MinP == nil,
		Repetition: r.Repetition == 0 && r.Repeat == 0, RepetitionWindow: r.RepeatLastN == nil}
	if r.Repeat != 0 && r.Repeat != s.Repetition {
		return serving.BadInput(`"repetition_penalty" and "repeat_penalty" are one setting, and disagree: give one of them`)
	}
	for _, bias := range s.Bias {
		err = cmp.Or(err, within("logit_bias", float64(bias), -100, 100))
	}
	return cmp.Or(err, within("temperature", s.Temperature, 0, 2), within("top_p", topP, 0, 1), within("min_p", s.MinP, 0, 1),
		within("top_k", s.TopK, -1, 1<<20), within("frequency_penalty", s.Frequency, -2, 2), within("presence_penalty", s.Presence, -2, 2),
		within("repetition_penalty", s.Repetition, 0.01, 10), within("repeat_last_n", valueOr(r.RepeatLastN, -1), -1, 1<<20))
}

// readLimit keeps the answer within both limits, if there are two.
func (r *textRequest) readLimit(request *chat.Request) error {
	const unlimited = -1 // as llama.cpp has it
	for _, given := range []*int{r.MaxTokens, r.MaxCompletionTokens} {
		limit := valueOr(given, unlimited)
		if limit == unlimited {
			continue
		}
		if limit < 1 {
			return serving.BadInput(`"max_tokens" is %d: use 1 or more, or leave it out`, limit)
		}
		request.MaxTokens = min(limit, cmp.Or(request.MaxTokens, limit))
	}
	return nil
}

// common reads what chat and completions share.
func (r *textRequest) common() (chat.Request, error) {
	request := chat.Request{TopLogProbs: r.TopLogProbs, LogProbs: r.TopLogProbs > 0}
	switch wanted := r.LogProbs.value.(type) {
	case nil:
	case bool:
		request.LogProbs = request.LogProbs || wanted
	case int64:
		request.LogProbs, request.TopLogProbs = true, int(wanted)
		if wanted >= 0 {
			request.TopLogProbs = max(request.TopLogProbs, r.TopLogProbs)
		}
	default:
		return request, serving.BadInput(`"logprobs" must be true, or a number of tokens`)
	}
	err := cmp.Or(r.readSampling(&request), r.readLimit(&request), within("top_logprobs", request.TopLogProbs, 0, maxTopLogProbs),
		r.readStops(&request), r.readFormat(&request))
	return request, err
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
	if err != nil {
		return request, err
	}
	for _, read := range []func(*chat.Request) error{r.readMessages, r.readTools, r.readToolChoice, r.readTemplateSettings, r.readContinuation} {
		if err := read(&request); err != nil {
			return request, err
		}
	}
	return request, nil
}

func (r *textRequest) readToolChoice(request *chat.Request) error {
	choice := r.ToolChoice.value
	request.OnlyTool, _ = objectOf(objectOf(choice).Get("function")).Get("name").(string)
	request.MustCall = request.OnlyTool != "" || wordOf(choice) == "required"
	request.NoCalls = wordOf(choice) == "none"
	request.OneCall = !valueOr(r.ParallelCalls, true) || request.OnlyTool != ""
	switch {
	case choice != nil && !request.MustCall && !request.NoCalls && wordOf(choice) != "auto":
		return serving.BadInput(`"tool_choice" must be "auto", "none", "required" or {"type": "function", "function": {"name": "NAME"}}`)
	case request.MustCall && !slices.ContainsFunc(request.Tools, func(t chat.Tool) bool { return request.OnlyTool == "" || t.Name == request.OnlyTool }):
		return serving.BadInput(`"tool_choice" asks for a tool that is not among "tools"`)
	}
	return nil
}

func (r *textRequest) readTemplateSettings(request *chat.Request) error {
	request.Variables = objectOf(r.Variables.value)
	if request.Variables == nil && r.Variables.value != nil {
		return serving.BadInput(`"chat_template_kwargs" must be an object, such as {"enable_thinking": false}`)
	}
	request.Effort = wordOf(r.Effort)
	if !slices.Contains([]string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}, request.Effort) {
		return serving.BadInput(`"reasoning_effort" is %.40q: use none, minimal, low, medium, high, xhigh or max`, r.Effort)
	}
	return nil
}

func (r *textRequest) readContinuation(request *chat.Request) error {
	request.Continue = r.Continue
	last := request.Messages[len(request.Messages)-1]
	switch {
	case r.BeginAnswer != nil && *r.BeginAnswer == r.Continue:
		return serving.BadInput(`"add_generation_prompt" can be false only with "continue_final_message", and true only without it: leave it out`)
	case !r.Continue:
		return nil
	case last.Role != chat.Assistant || last.Calls != nil:
		return serving.BadInput(`"continue_final_message" needs the last message to be the assistant's text, with no tool calls`)
	case request.MustCall || request.Schema != nil || request.Choices != nil:
		return serving.BadInput(`"continue_final_message" cannot go with a schema, "guided_choice" or a "tool_choice" that demands a call, which each describe a whole answer`)
	}
	return nil
}
