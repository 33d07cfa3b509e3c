package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// systemPlace is where a template can take system messages.
type systemPlace int

const (
	systemAnywhere systemPlace = iota
	systemFirst
	systemNowhere
)

// layout is one way to fit a conversation to a template.
type layout struct {
	system systemPlace
	// plainTools has edged write tools, calls and results into the messages' text.
	plainTools bool
}

// layouts lists those worth trying, the closest to what the caller sent first.
func (t *template) layouts(r *Request) (layouts []layout) {
	usesTools := len(r.Tools) > 0 || slices.ContainsFunc(r.Messages, func(m Message) bool { return m.Calls != nil || m.Role == ToolRole })
	hasSystem := slices.ContainsFunc(r.Messages, func(m Message) bool { return m.Role == System })
	for _, plain := range []bool{false, true} {
		if plain && !usesTools || !plain && usesTools && t.form == nil {
			continue
		}
		layouts = append(layouts, layout{systemAnywhere, plain})
		if hasSystem || plain {
			layouts = append(layouts, layout{systemFirst, plain}, layout{systemNowhere, plain})
		}
	}
	return layouts
}

// arrange returns the messages and the tools to give the template.
func (t *template) arrange(messages []Message, tools []Tool, l layout) ([]Message, []Tool) {
	messages = t.labelled(messages)
	orderResults(messages)
	if l.plainTools {
		messages = explainTools(messages, tools)
		tools = nil
	}
	if !t.showsTextWithCalls {
		messages = separateCalls(messages)
	}
	if t.form == listedCalls {
		shortenCallIDs(messages)
	}
	return foldSystem(messages, l.system), tools
}

// hasLabel reports whether a message's name says who wrote some text.
func (m Message) hasLabel() bool {
	return m.Name != "" && m.Role != ToolRole && (m.Content != "" || m.Calls == nil)
}

// labelled copies the messages, and puts each name that the template would not show before its text.
func (t *template) labelled(messages []Message) []Message {
	messages = slices.Clone(messages)
	called := map[string]string{}
	for i := range messages {
		m := &messages[i]
		for _, call := range m.Calls {
			called[call.ID] = call.Name
		}
		tool, answersCall := called[m.CallID]
		if m.Role == ToolRole && answersCall { // the call shows the name
			m.Name = cmp.Or(m.Name, tool)
			continue
		}
		if t.showsName[m.Role] || !m.hasLabel() && (m.Role != ToolRole || m.Name == "") {
			continue
		}
		start := 0
		if at := strings.LastIndex(m.Content, t.tags.closing); at >= 0 && m.Role == Assistant { // templates drop old thoughts
			start = at + len(t.tags.closing)
		}
		m.Content = m.Content[:start] + m.Name + ": " + m.Content[start:]
	}
	return messages
}

// orderResults puts results in the order of their calls, which is all that pairs them in most templates.
func orderResults(messages []Message) {
	for i, m := range messages {
		if len(m.Calls) < 2 {
			continue
		}
		place := map[string]int{}
		for n, call := range m.Calls {
			place[call.ID] = n
		}
		if len(place) < len(m.Calls) { // the IDs tell nothing apart
			continue
		}
		end := i + 1
		for end < len(messages) && messages[end].Role == ToolRole {
			end++
		}
		slices.SortStableFunc(messages[i+1:end], func(a, b Message) int { return cmp.Compare(place[a.CallID], place[b.CallID]) })
	}
}

// separateCalls gives the text that came with calls a message of its own.
func separateCalls(messages []Message) (separate []Message) {
	for _, m := range messages {
		if m.Calls != nil && strings.TrimSpace(m.Content) != "" {
			separate = append(separate, Message{Role: m.Role, Name: m.Name, Content: m.Content})
			m.Content = ""
		}
		separate = append(separate, m)
	}
	return separate
}

// shortenCallIDs numbers the calls, since Mistral's templates insist on nine letters and digits.
func shortenCallIDs(messages []Message) {
	numbers := map[string]int{}
	short := func(id string) string {
		if numbers[id] == 0 {
			numbers[id] = len(numbers) + 1
		}
		return fmt.Sprintf("c%08d", numbers[id])
	}
	for i := range messages {
		m := &messages[i]
		m.Calls = slices.Clone(m.Calls)
		for j := range m.Calls {
			m.Calls[j].ID = short(m.Calls[j].ID)
		}
		if m.Role == ToolRole {
			m.CallID = short(m.CallID)
		}
	}
}

// foldSystem joins the system messages at the start into one. Those for which
// the template has no place become part of the user's turn, where they stand.
func foldSystem(messages []Message, place systemPlace) []Message {
	if place == systemAnywhere {
		return messages
	}
	given := joinMessages(messages, "\n\n", func(i int) bool { return messages[i-1].Role == System && messages[i].Role == System })
	folded := slices.Clone(given)
	for i := range folded {
		if folded[i].Role == System && (i > 0 || place == systemNowhere) {
			folded[i].Role = User
		}
	}
	return joinMessages(folded, "\n\n", func(i int) bool {
		return folded[i-1].Role == User && folded[i].Role == User && given[i-1].Role != given[i].Role
	})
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
