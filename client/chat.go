package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
)

// ChatRequest is a conversation for a model whose task is chat. An OpenAI client reaches the other settings.
type ChatRequest struct {
	Model       string    `json:"model"`
	Messages    []Message `json:"messages"`
	MaxTokens   int       `json:"max_tokens,omitempty"`  // zero for as many as fit
	Temperature *float64  `json:"temperature,omitempty"` // nil for what the model's file recommends, or else 1
	Seed        *int64    `json:"seed,omitempty"`        // nil for a random one

	// OnThought, if set, is called with each piece of what the model thinks before it answers.
	OnThought func(text string) `json:"-"`
}

// Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"` // "system", "user" or "assistant"
	Content string `json:"content"`
}

type chatDelta struct {
	Content string `json:"content"`
	Thought string `json:"reasoning_content"`
}

// Chat yields the answer piece by piece, without the model's thoughts. Leaving the loop stops the model.
func (c *Client) Chat(ctx context.Context, request ChatRequest) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if err := c.chat(ctx, request, func(text string) bool { return yield(text, nil) }); err != nil {
			yield("", err)
		}
	}
}

func (c *Client) chat(ctx context.Context, request ChatRequest, yield func(string) bool) error {
	body, err := json.Marshal(struct {
		ChatRequest
		Stream bool `json:"stream"`
	}{request, true})
	if err != nil {
		return err
	}
	response, err := c.open(ctx, http.MethodPost, "/v1/chat/completions", http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Buffer(nil, maxPresized); lines.Scan(); {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !ok {
			continue
		} else if string(data) == "[DONE]" {
			return nil
		}
		chunk, err := decode[struct {
			Choices []struct{ Delta chatDelta }
			Error   *struct{ Message, Code string }
		}](data)
		switch {
		case err != nil:
			return err
		case chunk.Error != nil:
			return &Error{StatusCode: http.StatusServiceUnavailable, Message: chunk.Error.Message, Code: chunk.Error.Code}
		case len(chunk.Choices) == 0:
			continue
		}
		delta := chunk.Choices[0].Delta
		if delta.Thought != "" && request.OnThought != nil {
			request.OnThought(delta.Thought)
		}
		if delta.Content != "" && !yield(delta.Content) {
			return nil
		}
	}
	return fmt.Errorf("edged's answer broke off: %w", cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}
