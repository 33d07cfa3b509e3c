package chat

import (
	"slices"
	"strings"

	"edged/task/text/ordered"
)

// callForm is how a family of models writes calls.
type callForm struct {
	opening, closing string
	separators       string // the characters, besides white space, that may stand around its objects
	argumentsKey     string
	// sample is how a template of this form writes the probe's call, less white space.
	sample string
}

// Mistral's tags.
const (
	callsTag     = "[TOOL_CALLS]"
	callIDTag    = "[CALL_ID]"
	argumentsTag = "[ARGS]"
)

var (
	// Qwen's, and Hermes's before it.
	taggedCalls = &callForm{opening: "<tool_call>", closing: "</tool_call>", argumentsKey: "arguments",
		sample: `<tool_call>{"name":"probe_call","arguments":{}}</tool_call>`}
	// Llama 3's, which is JSON and nothing else.
	bareCalls = &callForm{separators: ";", argumentsKey: "parameters",
		sample: `{"name":"probe_call","parameters":{}}`}
	// Mistral's earlier form, which is a JSON list.
	listedCalls = &callForm{opening: callsTag, closing: "]", separators: "[,", argumentsKey: "arguments",
		sample: callsTag + `[{"name":"probe_call","arguments":{}`}
	// Mistral's later form. What reads listedCalls reads this too.
	namedCalls = &callForm{opening: callsTag,
		sample: callsTag + "probe_call" + argumentsTag + "{}"}
)

// formsToRead are those that the answer to r may use, when its prompt asked for one.
// A model that was told of another form often keeps to the one that it was trained on.
func (t *template) formsToRead(r *Request, asked *callForm) []*callForm {
	switch {
	case r.Messages == nil || len(r.Tools) == 0 && !r.NoCalls || r.NoCalls && r.hasFormat():
		return nil
	case r.leavesNoFreeText():
		return []*callForm{asked}
	case t.form == bareCalls:
		return []*callForm{taggedCalls, listedCalls, bareCalls}
	}
	return []*callForm{taggedCalls, listedCalls}
}

func (c Call) arguments() any {
	if strings.TrimSpace(c.Arguments) == "" {
		return ordered.Of()
	}
	if value, err := ordered.Parse([]byte(c.Arguments)); err == nil {
		return value
	}
	return c.Arguments
}

func (c Call) tagged() string {
	return taggedCalls.opening + "\n" + ordered.Text(ordered.Of("name", c.Name, "arguments", c.arguments())) + "\n" + taggedCalls.closing
}

// explainTools writes tools, calls and results as plain messages, for a template that knows none of them.
func explainTools(messages []Message, tools []Tool) (plain []Message) {
	for _, message := range messages {
		if message.Calls != nil {
			lines := []string{message.Content}
			for _, call := range message.Calls {
				lines = append(lines, call.tagged())
			}
			message.Content = strings.TrimSpace(strings.Join(lines, "\n"))
			message.Calls = nil
		}
		if message.Role == ToolRole {
			message = Message{Role: User, Content: "<tool_response>\n" + message.Content + "\n</tool_response>"}
		}
		plain = append(plain, message)
	}
	// Templates insist on taking turns.
	plain = joinMessages(plain, "\n", func(i int) bool { return messages[i-1].Role == ToolRole && plain[i].Role == User })
	if len(tools) == 0 {
		return plain
	}
	if plain[0].Role != System {
		plain = slices.Insert(plain, 0, Message{Role: System})
	}
	lines := []string{plain[0].Content, "", "You can call these functions:"}
	for _, tool := range tools {
		lines = append(lines, ordered.Text(tool.Description))
	}
	lines = append(lines, "To call one, answer in this form:", Call{Name: "NAME", Arguments: `{"PARAMETER": "VALUE"}`}.tagged())
	plain[0].Content = strings.TrimSpace(strings.Join(lines, "\n"))
	return plain
}
