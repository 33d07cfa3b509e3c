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
	Temperature *float64  `json:"temperature,omitempty"` // nil for 1
	Seed        *int64    `json:"seed,omitempty"`        // nil for a random one
}

// Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"` // "system", "user" or "assistant"
	Content string `json:"content"`
}

// Chat yields the answer piece by piece. Leaving the loop stops the model.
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
			Choices []struct{ Delta Message }
			Error   *struct{ Message string }
		}](data)
		switch {
		case err != nil:
			return err
		case chunk.Error != nil:
			return &Error{StatusCode: http.StatusServiceUnavailable, Message: chunk.Error.Message}
		case len(chunk.Choices) > 0 && chunk.Choices[0].Delta.Content != "" && !yield(chunk.Choices[0].Delta.Content):
			return nil
		}
	}
	return fmt.Errorf("edged's answer broke off: %w", cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}
