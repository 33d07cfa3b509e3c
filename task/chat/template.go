package chat

import (
	"context"
	"strings"

	"edged/task/text/jinja"
	"edged/task/text/ordered"
	"edged/task/text/tokenizer"
)

// A model with no template was not trained to chat, but can still continue a transcript.
const (
	transcript     = "{% for m in messages %}{{ m.role | capitalize }}: {{ m.content }}\n{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
	transcriptStop = "\nUser:"
)

// template is a chat template, and what trying it showed.
type template struct {
	*jinja.Template
	tokenizer *tokenizer.Tokenizer
	err       error
	stop      []string
	// wantsParts reports that it shows a message only as a list of parts, as those of vision models do.
	wantsParts bool

	tags           thoughtTags
	writesThoughts bool

	form               *callForm // nil if it knows no tools in a form that edged reads
	showsTextWithCalls bool
	showsName          map[string]bool // by role
}

func (m *Model) readTemplate(source string) *template {
	t := &template{tokenizer: m.Tokenizer, tags: thinkTags}
	if strings.TrimSpace(source) == "" {
		source = transcript
		t.stop = []string{transcriptStop}
	}
	if strings.Contains(source, mistralThinkTags.opening) {
		t.tags = mistralThinkTags
	}
	t.writesThoughts = strings.Contains(source, t.tags.opening) || strings.Contains(source, t.tags.closing)
	t.Template, t.err = jinja.Parse(source)
	if t.err == nil {
		t.probeParts()
		_, t.err = t.render(context.Background(), []Message{{Role: User, Content: "Hello"}}, nil, nil, true)
	}
	if t.err == nil {
		t.probeNames()
		t.probeTools()
	}
	return t
}

// probe gives what the template writes, less white space and guards. That is nothing if it fails.
func (t *template) probe(tools []Tool, messages ...Message) string {
	text, err := t.render(context.Background(), messages, tools, nil, true)
	if err != nil {
		return ""
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), "")
}

func (t *template) probeParts() {
	shows := func() bool {
		return strings.Contains(t.probe(nil, Message{Role: User, Content: "probe_text"}), "probe_text")
	}
	if !shows() {
		t.wantsParts = true
		t.wantsParts = shows()
	}
}

func (t *template) probeNames() {
	question := Message{Role: User, Content: "Hello"}
	shows := func(messages ...Message) bool { return strings.Contains(t.probe(nil, messages...), "probe_name") }
	t.showsName = map[string]bool{
		System:    shows(Message{Role: System, Name: "probe_name", Content: "Be brief."}, question),
		User:      shows(Message{Role: User, Name: "probe_name", Content: "Hello"}),
		Assistant: shows(question, Message{Role: Assistant, Name: "probe_name", Content: "Hi"}, question),
	}
}

func (t *template) probeTools() {
	call := Call{ID: "call00001", Name: "probe_call", Arguments: "{}"}
	tools := []Tool{{Description: ordered.Of("name", "probe_tool", "description", "A tool.",
		"parameters", ordered.Of("type", "object", "properties", ordered.Of()))}}
	withText := func(content string) string {
		return t.probe(tools, Message{Role: User, Content: "Hello"},
			Message{Role: Assistant, Content: content, Calls: []Call{call}},
			Message{Role: ToolRole, Content: "probe_result", CallID: call.ID, Name: call.Name})
	}
	text := withText("")
	if !strings.Contains(text, "probe_tool") || !strings.Contains(text, "probe_result") {
		return
	}
	for _, form := range []*callForm{taggedCalls, listedCalls, namedCalls, bareCalls} {
		if strings.Contains(text, form.sample) {
			t.form = form
			t.showsTextWithCalls = strings.Contains(withText("probe_text"), "probe_text")
			return
		}
	}
}

// render guards all that the caller wrote, so only the template's own text can name a control token.
func (t *template) render(ctx context.Context, messages []Message, tools []Tool, more *ordered.Object, beginAnswer bool) (string, error) {
	variables := &ordered.Object{}
	for _, name := range more.Keys() {
		variables.Set(name, more.Get(name))
	}
	var messageList, toolList []any
	for _, message := range messages {
		object := message.object()
		if t.wantsParts {
			object.Set("content", []any{ordered.Of("type", "text", "text", message.Content)})
		}
		messageList = append(messageList, object)
	}
	for _, tool := range tools {
		toolList = append(toolList, ordered.Of("type", "function", "function", tool.Description))
	}
	variables.Set("messages", messageList)
	variables.Set("tools", nil)
	if toolList != nil {
		variables.Set("tools", toolList)
	}
	variables = ordered.MapStrings(variables, t.tokenizer.Guard).(*ordered.Object)
	variables.Set("add_generation_prompt", beginAnswer)
	variables.Set("bos_token", t.tokenizer.Name(t.tokenizer.BOS))
	variables.Set("eos_token", t.tokenizer.Name(t.tokenizer.EOS))
	return t.Render(ctx, variables)
}

func (m Message) object() *ordered.Object {
	object := ordered.Of("role", m.Role, "content", m.Content)
	if m.Role == ToolRole {
		object.Set("tool_call_id", m.CallID)
	}
	if m.Role == ToolRole || m.Name != "" {
		object.Set("name", m.Name)
	}
	if m.Thought != "" {
		object.Set("reasoning_content", m.Thought)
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
