package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"edged/agent/internal/serving"
	"edged/task/text/ordered"
)

// A request may hold only the fields listed here, so that none can change the answer unnoticed.
// A bare name is honoured, or cannot matter. NAME=JSON is taken with that value alone, which asks for what edged does anyway.
// Any field may be null.
const (
	honouredFields = `model n best_of stream stream_options max_tokens max_completion_tokens stop logprobs top_logprobs
		temperature top_p top_k min_p frequency_penalty presence_penalty repetition_penalty repeat_penalty repeat_last_n logit_bias seed
		response_format json_schema guided_json guided_choice `
	// These say who asks, or how to account, cache or hurry.
	bookkeepingFields = `user safety_identifier metadata store service_tier prediction request_id chat_id session_id
		prompt_cache_key prompt_cache_retention prompt_cache_options cache_prompt keep_alive `
	// Mirostat's and DRY's figures count only when the sampler itself is on.
	idleFields = `mirostat=0 mirostat_tau mirostat_eta dry_multiplier=0 dry_base dry_allowed_length dry_penalty_last_n
		xtc_probability=0 xtc_threshold dynatemp_range=0 dynatemp_exponent typical_p=1 tfs_z=1 top_a=0 n_probs=0
		min_tokens=0 ignore_eos=false use_beam_search=false length_penalty=1 stop_token_ids=[] grammar=""
		skip_special_tokens=true include_stop_str_in_output=false extra_body={} `

	completionFields = honouredFields + bookkeepingFields + idleFields + `prompt echo suffix`
	chatFields       = honouredFields + bookkeepingFields + idleFields + `messages tools tool_choice parallel_tool_calls
		chat_template_kwargs reasoning_effort continue_final_message add_generation_prompt
		modalities=["text"] modalities=[] verbosity="medium" functions=[] function_call="none" function_call="auto" echo=false
		reasoning_format="auto" reasoning_format="deepseek" include_reasoning=true`

	// Clients send an answer back with whatever they added to it on its way in.
	messageFields = `role content name tool_calls tool_call_id reasoning_content reasoning refusal
		id parsed annotations cache_control provider_specific_fields images=[] thinking_blocks=[] reasoning_details=[] prefix=false`
	partFields           = `type="text" text id index annotations cache_control`
	callFields           = `type="function" function id index`
	calledFunctionFields = `name arguments parsed_arguments`
	toolFields           = `type="function" function strict cache_control`
	functionFields       = `name description parameters strict return response`
	streamFields         = `include_usage include_obfuscation continuous_usage_stats=false`
)

// checkFields refuses the first field of a request, at any depth, that edged would ignore.
func checkFields(fields map[string]json.RawMessage, allowed string) error {
	top := rulesOf(allowed)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		inside := checkInside(name)
		if _, known := top[name]; known && top[name] == nil && inside == nil {
			continue
		}
		value, err := ordered.Parse(fields[name])
		if err != nil {
			return serving.BadInput("%.80q: %w", name, err)
		}
		if err := top.checkField("", name, value); err != nil {
			return err
		}
		if inside == nil {
			continue
		}
		if err := inside(name, value); err != nil {
			return err
		}
	}
	return nil
}

// check looks at the value that stands at path in a request.
type check func(path string, value any) error

// checkInside is nil for a field with no fields of its own, or with ones that only its caller names.
func checkInside(name string) check {
	switch name {
	case "messages":
		calls := eachOf(fieldsOf(callFields, map[string]check{"function": fieldsOf(calledFunctionFields, nil)}))
		return eachOf(fieldsOf(messageFields, map[string]check{"content": eachOf(checkPart(fieldsOf(partFields, nil))), "tool_calls": calls}))
	case "tools":
		return eachOf(fieldsOf(toolFields, map[string]check{"function": fieldsOf(functionFields, nil)}))
	case "tool_choice":
		return fieldsOf(`type="function" function`, map[string]check{"function": fieldsOf("name", nil)})
	case "response_format":
		return fieldsOf("type json_schema schema", map[string]check{"json_schema": fieldsOf("name description schema strict", nil)})
	case "stream_options":
		return fieldsOf(streamFields, nil)
	}
	return nil
}

// checkPart gives the usual reason for a part that is not text.
func checkPart(checkText check) check {
	return func(path string, value any) error {
		if kind := wordOf(objectOf(value).Get("type")); kind != "" && kind != "text" {
			return serving.BadInput("%s has the type %.40q: this model takes no images, sound or files, only text", path, kind)
		}
		return checkText(path, value)
	}
}

// eachOf checks a list's items. What reads the field refuses a value of the wrong type.
func eachOf(checkItem check) check {
	return func(path string, value any) error {
		items, _ := value.([]any)
		for i, item := range items {
			if err := checkItem(fmt.Sprintf("%s[%d]", path, i), item); err != nil {
				return err
			}
		}
		return nil
	}
}

func fieldsOf(allowed string, inside map[string]check) check {
	rules := rulesOf(allowed)
	return func(path string, value any) error {
		object := objectOf(value)
		for _, name := range object.Keys() {
			err := rules.checkField(path+".", name, object.Get(name))
			if err == nil && inside[name] != nil {
				err = inside[name](path+"."+name, object.Get(name))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// fieldRules has the values that each field may take, as JSON. Nil stands for any.
type fieldRules map[string][]string

func rulesOf(list string) fieldRules {
	rules := fieldRules{}
	for entry := range strings.FieldsSeq(list) {
		name, value, restricted := strings.Cut(entry, "=")
		if restricted {
			rules[name] = append(rules[name], value)
		} else {
			rules[name] = nil
		}
	}
	return rules
}

func (r fieldRules) checkField(parent, name string, value any) error {
	values, known := r[name]
	switch {
	case value == nil || known && values == nil:
		return nil
	case !known:
		return serving.BadInput("edged does not support %.120q, and will not ignore it: %s", parent+name, cmp.Or(insteadOf(name), "leave it out"))
	case slices.Contains(values, strings.TrimSuffix(ordered.Text(value), ".0")):
		return nil
	}
	return serving.BadInput("edged supports %q only as %s: %s", parent+name, strings.Join(values, " or "), cmp.Or(insteadOf(name), "leave it out"))
}

// insteadOf names the field that does the same job, if there is one.
func insteadOf(name string) string {
	switch name {
	case "functions", "function_call":
		return `use "tools", "tool_choice" and "tool_calls"`
	case "grammar", "guided_grammar", "guided_regex", "structured_outputs", "format":
		return `use "response_format" or "guided_choice"`
	case "think", "thinking", "enable_thinking", "reasoning":
		return `use "reasoning_effort"`
	case "n_predict", "num_predict", "max_new_tokens", "max_output_tokens":
		return `use "max_tokens"`
	case "prefix":
		return `use "continue_final_message"`
	}
	return ""
}
