package api

import (
	"errors"
	"strings"
	"testing"

	"edged/engine"
	"edged/task/text/ordered"
)

const greeting = `{"model": "m", "messages": [{"role": "user", "content": "Hi"}], `

func readConversation(body string) error {
	r, err := decodeTextRequest([]byte(body), chatFields)
	if err == nil {
		_, err = r.conversation()
	}
	return err
}

func TestChatRequestsAreReadKindlyOrRefusedClearly(t *testing.T) {
	for body, want := range map[string]string{
		"\uFEFF" + `{"model": "m"}`: "byte order mark",
		`{"model": " m ", "messages": [{"role": " Developer", "content": [{"type": "text", "text": "Hi"}]}]}`:         "",
		greeting + `"stop": null, "tools": null, "seed": -1, "max_tokens": null, "user": "x", "tool_choice": "AUTO"}`: "",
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

func TestAFieldThatWouldBeIgnoredIsRefusedByName(t *testing.T) {
	message := func(fields string) string { return `{"model": "m", "messages": [{` + fields + `}]}` }
	const continued = `{"model": "m", "continue_final_message": true, "messages": [{"role": "assistant", "content": "a"}], `
	for body, want := range map[string]string{
		greeting + `"never_heard_of": false}`:                                        `"never_heard_of"`,
		greeting + `"Temperature": 0}`:                                               `"Temperature"`,
		greeting + `"modalities": ["text", "audio"]}`:                                `"modalities" only as ["text"]`,
		greeting + `"grammar": "root ::= a"}`:                                        `"grammar"`,
		greeting + `"web_search_options": {}}`:                                       `"web_search_options"`,
		greeting + `"mirostat": 2}`:                                                  `"mirostat"`,
		greeting + `"prompt": "a"}`:                                                  `"prompt"`,
		greeting + `"functions": [{"name": "a"}]}`:                                   `use "tools"`,
		greeting + `"reasoning_effort": "some"}`:                                     `"reasoning_effort" is "some"`,
		greeting + `"chat_template_kwargs": "x"}`:                                    `"chat_template_kwargs" must be`,
		greeting + `"add_generation_prompt": false}`:                                 `"add_generation_prompt"`,
		greeting + `"continue_final_message": true}`:                                 `the assistant's text`,
		continued + `"guided_choice": ["a"]}`:                                        `cannot go with`,
		greeting + `"guided_choice": []}`:                                            `"guided_choice" must be`,
		greeting + `"guided_choice": ["a"], "json_schema": {}}`:                      `"json_schema" and "guided_choice"`,
		greeting + `"json_schema": {"name": "a", "schema": {}}}`:                     `the schema itself`,
		greeting + `"json_schema": "{}"}`:                                            `must be a JSON object`,
		greeting + `"repeat_penalty": 1.1, "repetition_penalty": 1.2}`:               `disagree`,
		greeting + `"stream_options": {"chunk_size": 2}}`:                            `"stream_options.chunk_size"`,
		greeting + `"response_format": {"type": "text", "schema": {}}}`:              `"response_format" must be`,
		greeting + `"response_format": {"json_schema": {"regex": "a"}}}`:             `"response_format.json_schema.regex"`,
		greeting + `"tools": [{"type": "custom", "function": {"name": "a"}}]}`:       `"tools[0].type"`,
		greeting + `"tools": [{"function": {"name": "a", "input_schema": {}}}]}`:     `"tools[0].function.input_schema"`,
		greeting + `"tools": [{"function": {"name": "a", "strict": "yes"}}]}`:        `strict must be`,
		greeting + `"tools": [{"function": {"name": "a", "parameters": "{}"}}]}`:     `parameters must be`,
		greeting + `"tool_choice": {"type": "allowed_tools"}}`:                       `"tool_choice.type"`,
		message(`"role": "user", "content": "a", "images": ["AAAA"]`):                `"messages[0].images"`,
		message(`"role": "user", "content": [{"text": "a", "image_url": "b"}]`):      `"messages[0].content[0].image_url"`,
		message(`"role": "user", "content": "a", "tool_calls": [{}]`):                `messages[0].tool_calls`,
		message(`"role": "assistant", "function_call": {"name": "a"}`):               `"messages[0].function_call"`,
		message(`"role": "assistant", "tool_calls": [{"function": {"input": "a"}}]`): `"messages[0].tool_calls[0].function.input"`,
	} {
		if err := readConversation(body); !errors.Is(err, engine.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
	for _, field := range []string{"messages", "tools", "reasoning_effort"} {
		_, err := decodeTextRequest([]byte(`{"model": "m", "prompt": "a", "`+field+`": "x"}`), completionFields)
		if err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("a completion with %s: got %v", field, err)
		}
	}
}

func TestWhatClientsAddIsTakenAndTheRestReachesTheModel(t *testing.T) {
	given, err := decodeTextRequest([]byte(`{"model": "m", "user": "u", "metadata": {"a": "b"}, "store": false, "service_tier": "auto",
		"n": 1, "audio": null, "modalities": ["text"], "typical_p": 1.0, "stop_token_ids": [], "functions": null,
		"stream_options": {"include_usage": true}, "max_tokens": 9, "max_completion_tokens": 30, "top_k": 0,
		"reasoning_effort": "low", "guided_choice": ["yes", "no"],
		"tools": [{"type": "function", "function": {"name": "a", "description": "", "strict": true, "parameters": {"maximum": 18446744073709551615}}}],
		"messages": [
			{"role": "user", "name": "Ada", "content": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]},
			{"role": "assistant", "content": null, "refusal": null, "annotations": [], "audio": null, "function_call": null, "parsed": null,
				"provider_specific_fields": {"refusal": null}, "reasoning_content": "Hm.",
				"tool_calls": [{"index": 0, "id": "1", "type": "function", "function": {"name": "a", "arguments": "{}", "parsed_arguments": {}}}]},
			{"role": "tool", "tool_call_id": "1", "name": "a", "content": "Done."}]}`), chatFields)
	if err != nil {
		t.Fatal(err)
	}
	r, err := given.conversation()
	if err != nil {
		t.Fatal(err)
	}
	if r.Messages[0].Name != "Ada" || r.Messages[1].Thought != "Hm." || !r.Tools[0].Strict || r.Effort != "low" || len(r.Choices) != 2 ||
		r.MaxTokens != 9 || r.Unset.TopK || !r.Unset.Temperature {
		t.Errorf("got %+v", r)
	}
	if got := ordered.Text(r.Tools[0].Parameters); got != `{"maximum": 18446744073709551615}` {
		t.Errorf("the schema was rounded to %s", got)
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
