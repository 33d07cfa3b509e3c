package chat

import (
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

	Tools       []Tool
	MustCall    bool
	OnlyTool    string // if set, the one to call
	NoCalls     bool   // although the model is told of the tools
	OneCall     bool
	Schema      any             // of the answer, if set
	Variables   *ordered.Object // more for the template
	MaxTokens   int             // zero for as many as fit
	Stop        []string
	Sampling    sample.Settings
	LogProbs    bool
	TopLogProbs int
}

// Message is one turn of a conversation.
type Message struct {
	Role, Content string
	Calls         []Call // that the assistant made
	CallID, Name  string // that a tool answers
}

// Tool is a function that the model may call.
type Tool struct {
	Name        string
	Parameters  any // a JSON schema, or nil for none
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

// Delta is more of an answer. Text is whole characters.
type Delta struct {
	Text     string
	LogProbs []LogProb
	Calls    []Call
}

// Add appends more.
func (d *Delta) Add(more Delta) {
	d.Text, d.LogProbs, d.Calls = d.Text+more.Text, append(d.LogProbs, more.LogProbs...), append(d.Calls, more.Calls...)
}

// Empty says whether there is nothing to send.
func (d Delta) Empty() bool { return d.Text == "" && d.LogProbs == nil && d.Calls == nil }
