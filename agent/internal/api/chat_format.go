package api

import (
	"cmp"

	"edged/agent/internal/serving"
	"edged/task/chat"
	"edged/task/text/ordered"
)

// readFormat takes the one field that says what the answer may be, by OpenAI's, llama-server's or vLLM's name.
func (r *textRequest) readFormat(request *chat.Request) error {
	schema, err := r.responseSchema()
	if err != nil {
		return err
	}
	request.Schema = schema
	var given []string
	if schema != nil {
		given = append(given, "response_format")
	}
	if r.JSONSchema.value != nil {
		given = append(given, "json_schema")
		request.Schema = r.JSONSchema.exact
	}
	if r.GuidedJSON.value != nil {
		given = append(given, "guided_json")
		request.Schema = r.GuidedJSON.exact
	}
	if r.GuidedChoice.value != nil {
		given = append(given, "guided_choice")
	}
	if len(given) > 1 {
		return serving.BadInput("%q and %q both say what the answer may be: give one of them", given[0], given[1])
	}
	return cmp.Or(r.readChoices(request), checkSchema(request.Schema, given))
}

func checkSchema(schema any, given []string) error {
	if schema == nil || schema == true {
		return nil
	}
	object := objectOf(schema)
	if object == nil {
		return serving.BadInput("the schema in %q must be a JSON object", given[0])
	}
	// A schema may hold any keyword, so OpenAI's wrapper would pass for one that allows everything.
	if objectOf(object.Get("schema")) != nil && object.Get("type") == nil {
		return serving.BadInput(`%q holds {"schema": ...} where the schema itself belongs`, given[0])
	}
	return nil
}

func (r *textRequest) responseSchema() (any, error) {
	format := objectOf(r.ResponseFormat.exact)
	schema := objectOf(format.Get("json_schema")).Get("schema")
	beside := format.Get("schema") // where llama.cpp takes it
	if schema != nil && beside != nil {
		return nil, serving.BadInput(`"response_format" has both "schema" and "json_schema": give one of them`)
	}
	if schema == nil {
		schema = beside
	}
	switch kind := wordOf(format.Get("type")); {
	case r.ResponseFormat.value == nil || kind == "text" && schema == nil:
		return nil, nil
	case schema != nil && (kind == "json_schema" || kind == "json_object"):
		return schema, nil
	case kind == "json_object":
		return ordered.Of("type", "object"), nil
	}
	return nil, serving.BadInput(`"response_format" must be {"type": "text"}, {"type": "json_object"} or {"type": "json_schema", "json_schema": {"schema": {...}}}`)
}

func (r *textRequest) readChoices(request *chat.Request) error {
	if r.GuidedChoice.value == nil {
		return nil
	}
	items, _ := r.GuidedChoice.value.([]any)
	for _, item := range items {
		if choice, _ := item.(string); choice != "" {
			request.Choices = append(request.Choices, choice)
		}
	}
	if len(items) == 0 || len(request.Choices) < len(items) {
		return serving.BadInput(`"guided_choice" must be a list of texts, none of them empty, such as ["yes", "no"]`)
	}
	return nil
}
