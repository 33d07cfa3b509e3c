package chat

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	"edged/task/text/grammar"
	"edged/task/text/ordered"
)

// callFormat is how a family of models writes a call.
type callFormat struct {
	opening, closing string // empty if the call is bare JSON, and so the only one
	argumentsKey     string
	triggers         []string // that begin a call
}

const typedCall = `{"type": "function",`

var (
	// Qwen's, and Hermes's before it.
	taggedCalls = callFormat{"<tool_call>", "</tool_call>", "arguments", []string{"<tool_call>"}}
	// Llama 3's.
	bareCalls = callFormat{"", "", "parameters", []string{`{"name"`, typedCall}}
)

func (c Call) arguments() any {
	if value, err := ordered.Parse([]byte(c.Arguments)); err == nil {
		return value
	}
	return c.Arguments
}

func (f callFormat) write(c Call) string {
	return strings.TrimSpace(f.opening + "\n" + ordered.Text(ordered.Of("name", c.Name, f.argumentsKey, c.arguments())) + "\n" + f.closing)
}

// read takes text that is nothing but calls to these tools, and otherwise gives nil.
func (f callFormat) read(text string, tools []Tool) (calls []Call) {
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		var fields map[string]json.RawMessage
		var name string
		text = strings.TrimPrefix(text, f.opening)
		values := json.NewDecoder(strings.NewReader(text))
		if values.Decode(&fields) != nil || json.Unmarshal(fields["name"], &name) != nil || fields[f.argumentsKey] == nil ||
			!slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == name }) {
			return nil
		}
		calls = append(calls, Call{"call_" + rand.Text(), name, string(fields[f.argumentsKey])})
		text = strings.TrimPrefix(strings.TrimSpace(text[values.InputOffset():]), f.closing)
	}
	return calls
}

// grammar is the calls that a request allows.
func (f callFormat) grammar(ctx context.Context, g *grammar.Grammar, r Request) (*grammar.Term, error) {
	var options []*grammar.Term
	space := g.Space()
	for _, tool := range r.Tools {
		if r.OnlyTool != "" && tool.Name != r.OnlyTool {
			continue
		}
		schema := tool.Parameters
		if object, _ := schema.(*ordered.Object); len(object.Keys()) == 0 {
			schema = ordered.Of("properties", ordered.Of())
		}
		arguments, err := g.Schema(ctx, schema)
		if err != nil {
			return nil, badInput("the parameters of the tool %s: %w", tool.Name, err)
		}
		options = append(options, g.Sequence(g.Text(ordered.Text(tool.Name)+","), space, g.Text(`"`+f.argumentsKey+`":`), space, arguments))
	}
	named := g.Sequence(space, g.Text(`"name":`), space, g.Choice(options...), space, g.Text("}"))
	if f.opening == "" {
		return g.Sequence(g.Choice(g.Text("{"), g.Text(typedCall)), named), nil
	}
	call := g.Sequence(g.Text(f.opening), space, g.Text("{"), named, space, g.Text(f.closing))
	if r.OneCall || r.OnlyTool != "" {
		return call, nil
	}
	return g.Sequence(call, g.Repeat(g.Sequence(space, call), 0, maxCalls-1)), nil
}

// explainTools writes tools, calls and results as plain messages, for a template that knows none of them.
func explainTools(messages []Message, tools []Tool) (plain []Message) {
	for _, message := range messages {
		if message.Calls != nil {
			lines := []string{message.Content}
			for _, call := range message.Calls {
				lines = append(lines, taggedCalls.write(call))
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
	lines = append(lines, "To call one, answer in this form:", taggedCalls.write(Call{Name: "NAME", Arguments: `{"PARAMETER": "VALUE"}`}))
	plain[0].Content = strings.TrimSpace(strings.Join(lines, "\n"))
	return plain
}
