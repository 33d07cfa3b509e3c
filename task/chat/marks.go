package chat

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edged/task/text/ordered"
)

// A template may trim or quote what it is given, so looking for that in its output proves nothing.
// Instead it is tried on a copy in which each part ends in a numbered mark, which no quoting changes.
const (
	markStart = "edgedmark"
	markEnd   = "x"
)

// marked is a copy of a conversation with marks.
type marked struct {
	messages []Message
	tools    []Tool
	parts    []string // what each mark stands for, in the words of the request
}

func markParts(messages []Message, tools []Tool) *marked {
	m := &marked{messages: slices.Clone(messages), tools: slices.Clone(tools)}
	for i := range m.messages {
		message := &m.messages[i]
		if message.hasLabel() {
			message.Name += m.mark("messages[%d].name", i)
		}
		if strings.TrimSpace(message.Content) != "" {
			message.Content += m.mark("messages[%d].content", i)
		}
		message.Calls = slices.Clone(message.Calls)
		if message.Calls != nil {
			mark := m.mark("messages[%d].tool_calls", i)
			message.Calls[len(message.Calls)-1].Name += mark
		}
	}
	for i, tool := range tools {
		description := ordered.Of()
		for _, key := range tool.Description.Keys() {
			description.Set(key, tool.Description.Get(key))
		}
		description.Set("name", tool.Name+m.mark("tools[%d]", i))
		m.tools[i].Description = description
	}
	return m
}

func (m *marked) mark(format string, index int) string {
	m.parts = append(m.parts, fmt.Sprintf(format, index))
	return markStart + strconv.Itoa(len(m.parts)-1) + markEnd
}

// missingFrom names the first part that a template's output lacks, or is empty.
func (m *marked) missingFrom(text string) string {
	found := make([]bool, len(m.parts))
	for after := range strings.SplitSeq(strings.ToValidUTF8(text, ""), markStart) { // without the tokenizer's guards
		digits, _, _ := strings.Cut(after, markEnd)
		if n, err := strconv.Atoi(digits); err == nil && n >= 0 && n < len(found) {
			found[n] = true
		}
	}
	if i := slices.Index(found, false); i >= 0 {
		return m.parts[i]
	}
	return ""
}
