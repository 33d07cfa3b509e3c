package chat

import (
	"context"
	"errors"
	"slices"
	"strings"

	"edged/task/text/jinja"
	"edged/task/text/ordered"
)

// A model with no template was not trained to chat, but can still continue a transcript.
const (
	transcript     = "{% for m in messages %}{{ m.role | capitalize }}: {{ m.content }}\n{% endfor %}Assistant:"
	transcriptStop = "\nUser:"
)

// template is a chat template, and what trying it showed.
type template struct {
	*jinja.Template
	err        error
	stop       []string
	hasSystem  bool
	calls      callFormat
	knowsTools bool // in that format; if not, edged explains them in the system message
}

func (m *Model) readTemplate(source string) (t template) {
	if strings.TrimSpace(source) == "" {
		source, t.stop = transcript, []string{transcriptStop}
	}
	if t.Template, t.err = jinja.Parse(source); t.err != nil {
		return t
	}
	ctx := context.Background()
	question := Message{Role: User, Content: "Hello"}
	if _, t.err = m.render(ctx, t, Request{Messages: []Message{question}}); t.err != nil {
		return t
	}
	text, _ := m.render(ctx, t, Request{Messages: []Message{{Role: System, Content: "probe_rule"}, question}})
	t.hasSystem = strings.Contains(text, "probe_rule")

	call := Call{ID: "call00001", Name: "probe_call", Arguments: "{}"}
	text, _ = m.render(ctx, t, Request{
		Tools: []Tool{{Description: ordered.Of("name", "probe_tool", "description", "A tool.",
			"parameters", ordered.Of("type", "object", "properties", ordered.Of()))}},
		Messages: []Message{question, {Role: Assistant, Calls: []Call{call}}, {Role: ToolRole, Content: "probe_result", CallID: call.ID, Name: call.Name}}})
	squeezed := strings.Join(strings.Fields(text), "")
	for _, t.calls = range []callFormat{bareCalls, taggedCalls} { // the last is the fallback
		if t.knowsTools = strings.Contains(text, "probe_tool") && strings.Contains(text, "probe_result") &&
			strings.Contains(squeezed, strings.Join(strings.Fields(t.calls.write(call)), "")); t.knowsTools {
			break
		}
	}
	return t
}

// converse gives the markup of a conversation, up to where the assistant speaks.
func (m *Model) converse(ctx context.Context, r Request) (string, error) {
	t := m.template
	if t.err != nil {
		return "", t.err
	}
	if !t.knowsTools {
		r.Messages, r.Tools = explainTools(r.Messages, r.Tools), nil
	}
	if !t.hasSystem {
		r.Messages = foldSystem(r.Messages)
	}
	text, err := m.render(ctx, t, r)
	if refusal := jinja.Refusal(""); errors.As(err, &refusal) {
		return "", badInput("the model's chat template refuses these messages: %.300s", strings.ToValidUTF8(string(refusal), ""))
	} else if err != nil {
		return "", badInput("the model's chat template fails on these messages: %w", err)
	}
	return text, nil
}

// foldSystem makes system messages the user's, for a template that has no place for them.
func foldSystem(messages []Message) []Message {
	folded := joinMessages(messages, "\n\n", func(i int) bool {
		return messages[i-1].Role == System && (messages[i].Role == User || messages[i].Role == System)
	})
	for i := range folded {
		if folded[i].Role == System {
			folded[i].Role = User
		}
	}
	return folded
}

// joinMessages adds the content of each message that continues to the one before it, in linear time.
func joinMessages(messages []Message, separator string, continues func(i int) bool) (joined []Message) {
	for i := 0; i < len(messages); {
		message := messages[i]
		contents := []string{message.Content}
		for i++; i < len(messages) && continues(i); i++ {
			contents = append(contents, messages[i].Content)
		}
		message.Content = strings.Join(contents, separator)
		joined = append(joined, message)
	}
	return joined
}

// render guards all that the caller wrote, so only the template's own text can name a control token.
func (m *Model) render(ctx context.Context, t template, r Request) (string, error) {
	variables := &ordered.Object{}
	if r.MustCall || r.Schema != nil { // the grammar leaves no room to think aloud
		variables.Set("enable_thinking", false)
	}
	for _, name := range r.Variables.Keys() {
		variables.Set(name, r.Variables.Get(name))
	}
	var messages, tools []any
	for _, message := range r.Messages {
		messages = append(messages, message.object())
	}
	for _, tool := range r.Tools {
		tools = append(tools, tool.object())
	}
	if variables.Set("messages", messages); tools != nil {
		variables.Set("tools", tools)
	} else {
		variables.Set("tools", nil)
	}
	variables = ordered.MapStrings(variables, m.Tokenizer.Guard).(*ordered.Object)
	variables.Set("add_generation_prompt", true)
	variables.Set("bos_token", m.Tokenizer.Name(m.Tokenizer.BOS))
	variables.Set("eos_token", m.Tokenizer.Name(m.Tokenizer.EOS))
	return t.Render(ctx, variables)
}

func (t Tool) object() *ordered.Object {
	return ordered.Of("type", "function", "function", t.Description)
}

func (m Message) object() *ordered.Object {
	object := ordered.Of("role", m.Role, "content", m.Content)
	if m.Role == ToolRole {
		object.Set("tool_call_id", m.CallID)
		object.Set("name", m.Name)
	}
	var calls []any
	for _, call := range m.Calls {
		calls = append(calls, ordered.Of("id", call.ID, "type", "function", "function", ordered.Of("name", call.Name, "arguments", call.arguments())))
	}
	if calls != nil {
		object.Set("tool_calls", calls)
	}
	return object
}

// tokens is the prompt that the model sees.
func (m *Model) tokens(ctx context.Context, r Request) (ids []int32, err error) {
	t, text, encode := m.Tokenizer, r.Prompt, m.Tokenizer.Encode
	if r.Tokens != nil {
		if i := slices.IndexFunc(r.Tokens, func(id int32) bool { return id < 0 || int(id) >= t.Size() }); i >= 0 {
			return nil, badInput("the prompt holds token %d, but the model's tokens are 0 to %d", r.Tokens[i], t.Size()-1)
		}
		return slices.Clone(r.Tokens), nil
	}
	if r.Messages != nil {
		if text, err = m.converse(ctx, r); err != nil {
			return nil, err
		}
		encode = t.EncodeMarkup
	}
	if len(text) > min(m.Context*t.Longest(), maxPromptBytes) {
		return nil, m.tooLong("%d bytes", len(text))
	}
	ids = encode(text)
	if t.AddBOS && (len(ids) == 0 || ids[0] != t.BOS) || len(ids) == 0 && t.BOS >= 0 {
		ids = slices.Insert(ids, 0, t.BOS)
	}
	return ids, nil
}
