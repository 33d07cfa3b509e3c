package api

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"edged/agent/internal/serving"
	"edged/task/chat"
)

const maxMessages, maxTools = 2048, 128

type textMessage struct {
	Role      string      `json:"role"`
	Content   orderedJSON `json:"content"`
	Name      string      `json:"name"`
	ToolCalls []toolCall  `json:"tool_calls"`
	CallID    string      `json:"tool_call_id"`
	Thought   string      `json:"reasoning_content"`
	Reasoning string      `json:"reasoning"` // vLLM's and Ollama's name for the thought
	Refusal   string      `json:"refusal"`
}

type toolCall struct {
	Index    *int   `json:"index,omitempty"` // in a stream
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func (r *textRequest) readMessages(request *chat.Request) error {
	if len(r.Messages) == 0 || len(r.Messages) > maxMessages {
		return serving.BadInput(`"messages" has %d: give 1 to %d, such as {"role": "user", "content": "Hello"}`, len(r.Messages), maxMessages)
	}
	argumentValues := 0 // which are JSON within JSON
	for i, given := range r.Messages {
		m := chat.Message{Role: wordOf(given.Role), CallID: given.CallID, Name: given.Name, Thought: cmp.Or(given.Thought, given.Reasoning)}
		if m.Role == "developer" {
			m.Role = chat.System
		}
		if !slices.Contains([]string{chat.System, chat.User, chat.Assistant, chat.ToolRole}, m.Role) {
			return serving.BadInput("messages[%d] has the role %.40q: use system, user, assistant or tool", i, given.Role)
		}
		var ok bool
		if m.Content, ok = textOf(given.Content.value); !ok || given.Content.value == nil && m.Role != chat.Assistant {
			return serving.BadInput(`messages[%d].content must be a text, or a list of {"type": "text", "text": "..."}: this model takes no images or sound`, i)
		}
		if field := given.misplaced(m.Role); field != "" {
			return serving.BadInput("messages[%d].%s does not belong in a message with the role %s", i, field, m.Role)
		}
		if given.Reasoning != "" && given.Reasoning != m.Thought {
			return serving.BadInput(`messages[%d] has both "reasoning" and "reasoning_content", and they differ: give one of them`, i)
		}
		if given.Refusal != "" {
			m.Content = strings.TrimSpace(m.Content + "\n" + given.Refusal)
		}
		for _, call := range given.ToolCalls {
			argumentValues += countValues([]byte(call.Function.Arguments))
			m.Calls = append(m.Calls, chat.Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		if argumentValues > maxJSONValues {
			return serving.BadInput("the arguments of the tool calls have more than %d JSON values: send less at once", maxJSONValues)
		}
		if len(m.Calls) > maxTools {
			return serving.BadInput("messages[%d] has more than %d tool calls", i, maxTools)
		}
		request.Messages = append(request.Messages, m)
	}
	return nil
}

// misplaced names a field that no template would show for this role, or is empty.
func (m textMessage) misplaced(role string) string {
	switch {
	case role != chat.ToolRole && m.CallID != "":
		return "tool_call_id"
	case role == chat.Assistant:
		return ""
	case len(m.ToolCalls) > 0:
		return "tool_calls"
	case m.Thought != "" || m.Reasoning != "":
		return "reasoning_content"
	case m.Refusal != "":
		return "refusal"
	}
	return ""
}

func textOf(content any) (string, bool) {
	parts, isList := content.([]any)
	if !isList {
		text, ok := content.(string)
		return text, ok || content == nil
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		var ok bool
		if texts[i], ok = objectOf(part).Get("text").(string); !ok {
			return "", false
		}
	}
	return strings.Join(texts, "\n"), true
}

var toolName = regexp.MustCompile(`^[\w.-]+$`)

func (r *textRequest) readTools(request *chat.Request) error {
	tools, isList := r.Tools.value.([]any)
	if !isList && r.Tools.value != nil || len(tools) > maxTools {
		return serving.BadInput(`give up to %d functions in "tools", as [{"type": "function", "function": {"name": "NAME", "parameters": {...}}}]`, maxTools)
	}
	exact, _ := r.Tools.exact.([]any)
	for i, tool := range tools {
		function := objectOf(objectOf(tool).Get("function"))
		name, _ := function.Get("name").(string)
		if len(name) > 64 || !toolName.MatchString(name) || slices.ContainsFunc(request.Tools, func(t chat.Tool) bool { return t.Name == name }) {
			return serving.BadInput("tools[%d].function.name is %.80q: give each function its own name, of up to 64 letters, digits, dots, dashes and underscores", i, name)
		}
		parameters := objectOf(objectOf(exact[i]).Get("function")).Get("parameters")
		if parameters != nil && objectOf(parameters) == nil {
			return serving.BadInput("tools[%d].function.parameters must be a JSON schema, as an object", i)
		}
		strict := false
		for _, given := range []any{function.Get("strict"), objectOf(tool).Get("strict")} {
			flag, ok := given.(bool)
			if !ok && given != nil {
				return serving.BadInput("tools[%d].function.strict must be true or false", i)
			}
			strict = strict || flag
		}
		request.Tools = append(request.Tools, chat.Tool{Name: name, Parameters: parameters, Strict: strict, Description: function})
	}
	return nil
}
