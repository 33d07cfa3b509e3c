package chat

import (
	"slices"
	"strings"

	"edged/task/text/ordered"
	"edged/task/text/sample"
)

// Roles of a message. A template sees no other.
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
	ToolRole  = "tool"
)

// Why an answer ended, in OpenAI's words.
const (
	Stopped   = "stop"
	TooLong   = "length"
	ToolCalls = "tool_calls"
)

// Request is a conversation, or else a text or tokens to continue.
type Request struct {
	Messages []Message
	Prompt   string
	Tokens   []int32
	Continue bool // the last message, which is the assistant's

	Tools       []Tool
	MustCall    bool
	OnlyTool    string // if set, the one to call
	NoCalls     bool
	OneCall     bool
	Schema      any             // of the answer, if set
	Choices     []string        // the texts that the answer may be, if set
	Effort      string          // OpenAI's reasoning_effort, if set
	Variables   *ordered.Object // more for the template
	MaxTokens   int             // zero for as many as fit
	Stop        []string
	Sampling    sample.Settings
	Unset       Unset
	LogProbs    bool
	TopLogProbs int
}

// hasFormat reports whether an answer that is not a call must be one of certain texts.
func (r *Request) hasFormat() bool { return r.Schema != nil || r.Choices != nil }

func (r *Request) leavesNoFreeText() bool { return r.hasFormat() || r.MustCall }

// choosesSpace reports whether white space at the start of the answer is part of a choice.
func (r *Request) choosesSpace() bool {
	return slices.ContainsFunc(r.Choices, func(choice string) bool { return strings.TrimLeft(choice, blanks) != choice })
}

func (r *Request) offers(name string) bool {
	return (r.OnlyTool == "" || r.OnlyTool == name) && slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Name == name })
}

// Message is one turn of a conversation.
type Message struct {
	Role, Content string
	Calls         []Call // that the assistant made
	Thought       string // that the assistant had first
	CallID        string // that a tool answers
	Name          string // of the writer, or of the tool
}

// Tool is a function that the model may call.
type Tool struct {
	Name        string
	Parameters  any  // a JSON schema, or nil for none
	Strict      bool // the arguments must satisfy that schema
	Description *ordered.Object
}

// Call is the use of a tool. Arguments is JSON.
type Call struct{ ID, Name, Arguments string }

// LogProb is a token's odds before any sampler changed them. Token may be part of a character.
type LogProb struct {
	Token string
	Value float64
	Top   []LogProb
}

// Delta is more of an answer. Thought and Text are whole characters.
type Delta struct {
	Thought  string
	Text     string
	LogProbs []LogProb
	Calls    []Call
}

// Add appends more.
func (d *Delta) Add(more Delta) {
	d.Thought += more.Thought
	d.Text += more.Text
	d.LogProbs = append(d.LogProbs, more.LogProbs...)
	d.Calls = append(d.Calls, more.Calls...)
}

// Empty says whether there is nothing to send.
func (d Delta) Empty() bool {
	return d.Thought == "" && d.Text == "" && d.LogProbs == nil && d.Calls == nil
}
