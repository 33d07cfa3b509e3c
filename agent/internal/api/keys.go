package api

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"edged/agent/internal/serving"
	"edged/internal/tomlfile"
)

const (
	maxKeys       = 64 // of a query or a form
	deepestFields = 3  // as in inputs[].parameters
)

// unknownKey refuses a key that would otherwise be ignored, and suggests the one that was meant. kind says where it stood.
func unknownKey(kind, key string, known []string) error {
	advice := "this route takes none"
	if len(known) > 0 {
		advice = "use " + strings.Join(known, ", ")
	}
	if instead := otherWay(key); instead != "" {
		advice = instead
	} else if meant := meantKey(key, known); meant != "" {
		advice = "did you mean " + meant + "?"
	}
	return serving.BadInput("the %s %.40q is unknown here: %s", kind, key, advice)
}

// meantKey knows what other servers call a setting, and near spellings.
func meantKey(key string, known []string) string {
	meant := ""
	switch strings.ToLower(key) {
	case "conf", "confidence", "min_confidence", "conf_thres", "threshold", "score", "score_threshold":
		meant = "min_score"
	case "k", "limit", "max_det", "max_results", "top_n":
		meant = "top_k"
	case "class", "label", "labels", "category_allowlist":
		meant = "classes"
	case "truncation", "truncate_prompt_tokens":
		meant = "truncate"
	case "text", "texts", "prompt":
		meant = "input"
	case "output_dimension", "output_dimensionality", "truncate_dim":
		meant = "dimensions"
	}
	if slices.Contains(known, meant) {
		return meant
	}
	return tomlfile.Nearest(strings.ToLower(key), known)
}

// otherWay says how to get what a key asks for, where no key does it.
func otherWay(key string) string {
	switch strings.ToLower(key) {
	case "iou", "iou_threshold", "agnostic_nms", "class_agnostic", "tile_size", "imgsz", "size", "normalize", "pooling":
		return "that is a setting of the release, in its model.toml"
	case "prompt_name", "input_type", "instruction", "task":
		return "start each text with the prompt that the model's card gives"
	case "variant":
		return "name the lightest variant that may answer in the header " + serving.LowestHeader
	case "version":
		return "ask under /v2/models/NAME/versions/VERSION, or read the answer's header Edged-Version"
	case "last_event_id", "lasteventid", "since", "after":
		return "give the event to go on from in the header Last-Event-ID"
	case "sequence_id", "sequence_start", "sequence_end":
		return "that goes in the \"parameters\" of a request to /v2/models/NAME/infer"
	case "shared_memory_region", "shared_memory_byte_size", "shared_memory_offset":
		return "edged lacks Triton's shared memory, so send and ask for plain tensors"
	}
	return ""
}

// parseQuery refuses the pairs that URL.Query would drop in silence, and leaves out the keys that cannot bear on an answer.
func parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil || len(query) > maxKeys {
		return nil, serving.BadInput(`the query %.80q cannot be read: give up to %d of KEY=VALUE, with no percent sign or semicolon in them, as in min_score=0.5`, raw, maxKeys)
	}
	delete(query, "_")           // defeats a browser's cache
	delete(query, "api-version") // Azure's form of OpenAI's client adds it
	return query, nil
}

// checkQuery is for a route that takes no query. Triton's clients pass their callers' own keys on, for
// proxies to read, so outside /v1 only a key that looks like a setting is refused.
func checkQuery(r *http.Request) error {
	if r.URL.RawQuery == "" {
		return nil
	}
	query, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		return err
	}
	settings := append(predictKeys(""), "dimensions", "truncate", "outputs", "classification", "binary_data", "binary_data_output", "ready")
	for _, key := range slices.Sorted(maps.Keys(query)) {
		switch {
		case otherWay(key) != "":
			return unknownKey("query key", key, nil)
		case !strings.HasPrefix(r.URL.Path, "/v1/") && meantKey(key, settings) == "":
		case r.Method == http.MethodGet:
			return unknownKey("query key", key, nil)
		default:
			return serving.BadInput("the query key %.40q is unknown here: this route takes its settings in the body", key)
		}
	}
	return nil
}

// fields lists the keys that each object of a request may have, by the keys that lead to it: "", "inputs", "inputs.parameters".
// An object that is not listed may have any.
type fields map[string][]string

// check refuses a key of valid JSON that is neither known nor null. Keys match in any case, as they do for the decoder.
// It makes one pass and copies no value, since the text may be tens of megabytes of tensors.
func (f fields) check(text []byte) error {
	var open []string // for each open object, the key that leads to it
	var last []byte   // the latest string
	key := ""
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			end := endOfString(text, i)
			last = text[i:end]
			i = end - 1
		case '{':
			open = append(open, strings.ToLower(key))
		case '}':
			key = open[len(open)-1] // for the next object of a list
			open = open[:len(open)-1]
		case ':':
			if len(open) > deepestFields {
				continue
			}
			_ = json.Unmarshal(last, &key) // it is a valid string
			known, listed := f[strings.Join(open[1:], ".")]
			isNull := bytes.HasPrefix(bytes.TrimLeft(text[i+1:], " \t\r\n"), []byte("null"))
			if listed && !isNull && !slices.Contains(known, strings.ToLower(key)) {
				return unknownKey(fieldKind(open[1:]), key, known)
			}
		}
	}
	return nil
}

func fieldKind(path []string) string {
	if len(path) == 0 {
		return "field"
	}
	return strings.Join(path, ".") + " field"
}

// endOfString finds the byte after the string that opens at start.
func endOfString(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}
