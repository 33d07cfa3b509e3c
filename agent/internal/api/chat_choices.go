package api

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"edged/task/chat"
)

func chatChoice(t *textReply, d chat.Delta, streamed bool) map[string]any {
	message := map[string]any{}
	if !t.started {
		message["role"], message["content"] = chat.Assistant, ""
	}
	if d.Text != "" {
		message["content"] = d.Text
	}
	if d.Thought != "" {
		message["reasoning_content"] = d.Thought
	}
	if d.Calls != nil {
		if message["tool_calls"] = toolCallsOf(d.Calls, streamed); strings.TrimSpace(d.Text) == "" {
			message["content"] = nil
		}
	}
	choice := map[string]any{"index": 0, "logprobs": nil}
	if t.request.LogProbs {
		choice["logprobs"] = map[string]any{"content": chatLogProbs(d.LogProbs, true)}
	}
	if streamed {
		choice["delta"] = message
	} else {
		choice["message"] = message
	}
	return choice
}

func toolCallsOf(calls []chat.Call, streamed bool) []toolCall {
	list := make([]toolCall, len(calls))
	for i, call := range calls {
		if list[i] = (toolCall{ID: call.ID, Type: "function"}); streamed {
			list[i].Index = &i
		}
		list[i].Function.Name, list[i].Function.Arguments = call.Name, call.Arguments
	}
	return list
}

// bytesPerLogProb allows for one token's odds in memory, and for the copies of its JSON.
const bytesPerLogProb = 512

type chatLogProb struct {
	Token   string        `json:"token"`
	LogProb float64       `json:"logprob"`
	Bytes   []uint16      `json:"bytes"` // JSON would write []byte as base64
	Top     []chatLogProb `json:"top_logprobs,omitzero"`
}

func chatLogProbs(odds []chat.LogProb, withTop bool) []chatLogProb {
	list := make([]chatLogProb, len(odds))
	for i, o := range odds {
		list[i] = chatLogProb{Token: tokenText(o.Token), LogProb: o.Value, Bytes: make([]uint16, len(o.Token))}
		for j := range len(o.Token) {
			list[i].Bytes[j] = uint16(o.Token[j])
		}
		if withTop {
			list[i].Top = chatLogProbs(o.Top, false)
		}
	}
	return list
}

// tokenText spells out a token that is only part of a character, as OpenAI does.
func tokenText(token string) string {
	if utf8.ValidString(token) {
		return token
	}
	return `bytes:\x` + strings.ReplaceAll(fmt.Sprintf("% x", token), " ", `\x`)
}

func completionChoice(t *textReply, d chat.Delta, _ bool) map[string]any {
	if !t.started {
		if t.offset = utf8.RuneCountInString(t.request.Prompt); t.given.Echo {
			d.Text = t.request.Prompt + d.Text
		}
	}
	choice := map[string]any{"index": 0, "text": d.Text, "logprobs": nil}
	if !t.request.LogProbs {
		return choice
	}
	tokens, values, tops, offsets := []string{}, []float64{}, []map[string]float64{}, []int{}
	for _, o := range d.LogProbs {
		top := map[string]float64{tokenText(o.Token): o.Value}
		for _, other := range o.Top {
			top[tokenText(other.Token)] = other.Value
		}
		tokens, values, tops, offsets = append(tokens, tokenText(o.Token)), append(values, o.Value), append(tops, top), append(offsets, t.offset)
		for _, b := range []byte(o.Token) {
			if utf8.RuneStart(b) {
				t.offset++
			}
		}
	}
	choice["logprobs"] = map[string]any{"tokens": tokens, "token_logprobs": values, "top_logprobs": tops, "text_offset": offsets}
	return choice
}
