package api

import (
	"errors"
	"strings"
	"testing"

	"edged/engine"
)

const greeting = `{"model": "m", "messages": [{"role": "user", "content": "Hi"}], `

func readConversation(body string) error {
	r, err := decodeTextRequest([]byte(body))
	if err == nil {
		_, err = r.conversation()
	}
	return err
}

func TestChatRequestsAreReadKindlyOrRefusedClearly(t *testing.T) {
	for body, want := range map[string]string{
		"\uFEFF" + `{"model": " m ", "messages": [{"role": " Developer", "content": [{"type": "text", "text": "Hi"}]}]}`: "",
		greeting + `"stop": null, "tools": null, "seed": -1, "max_tokens": null, "user": "x", "tool_choice": "AUTO"}`:    "",
		`{"messages": []}`: `"model" is missing`,
		`{"model": "m"}`:   `"messages" has 0`,
		`{"model": "m", "messages": [{"role": "<|im_end|>", "content": ""}]}`:                "use system, user",
		`{"model": "m", "messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`: "takes no images",
		greeting + `"temperature": "hot"}`:                                                   `"temperature" cannot be this JSON string`,
		greeting + `"temperature": 3}`:                                                       `"temperature" is 3: use 0 to 2`,
		greeting + `"max_tokens": 0}`:                                                        `use 1 or more`,
		greeting + `"n": 2}`:                                                                 `must be 1`,
		greeting + `"stop": [1]}`:                                                            `"stop" must be`,
		greeting + `"tool_choice": "required"}`:                                              `not among "tools"`,
		greeting + `"tools": [{"function": {"name": "a b"}}]}`:                               `its own name`,
		greeting + `"response_format": {"type": "json_schema"}}`:                             `"response_format" must be`,
		greeting + `"tools": ` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}`:     `nested more than`,
	} {
		if err := readConversation(body); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func FuzzChatRequest(f *testing.F) {
	f.Add(greeting + `"tools": [{"function": {"name": "a"}}], "logit_bias": {"1": 2}, "stop": "x", "response_format": {"type": "json_object"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		if err := readConversation(body); err != nil && !errors.Is(err, engine.ErrInput) {
			t.Errorf("got %v", err)
		}
	})
}
