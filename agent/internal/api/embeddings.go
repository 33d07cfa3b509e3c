package api

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"edged/agent/internal/serving"
	"edged/release/manifest"
	"edged/task"
	"edged/task/embed"
)

// maxTextBytes is three times what OpenAI takes in one request.
const maxTextBytes = 4 << 20

var errTextTooLarge = refuse(http.StatusRequestEntityTooLarge,
	"the request is larger than the limit of %d MiB for text: send fewer or shorter texts at once", maxTextBytes>>20)

// embeddingsRequest is OpenAI's.
type embeddingsRequest struct {
	Model      string          `json:"model"`
	Input      json.RawMessage `json:"input"`
	Encoding   string          `json:"encoding_format"`
	Dimensions *int            `json:"dimensions"`
	Truncate   *bool           `json:"truncate"`
	texts      []string
}

// embeddingsFields also admits "user", which only tells OpenAI who asked.
func embeddingsFields() fields {
	return fields{"": {"model", "input", "encoding_format", "dimensions", "truncate", "user"}}
}

type embedding struct {
	Object    string `json:"object"`
	Index     int    `json:"index"`
	Embedding any    `json:"embedding"`
}

func (s *server) embeddings(w http.ResponseWriter, r *http.Request) error {
	c := callOf(r)
	body, err := c.textBody(r)
	if err != nil {
		return err
	}
	request, err := decodeEmbeddings(body)
	if err != nil {
		return err
	}
	if request.Model == "" {
		return serving.BadInput(`"model" is missing: name one of those at /v1/models`)
	}
	c.lane = request.Model
	kind, err := c.task(r)
	if err != nil {
		return err
	}
	if kind != manifest.TaskEmbed {
		return serving.BadInput(`%s has the task %q: embeddings need a release with task = "embed"`, request.Model, kind)
	}
	result, err := c.runTask(r, request.task())
	if err != nil {
		return err
	}
	setOrigin(w, result.Origin)
	return c.sendEncoded(w, r, func(to io.Writer) error { return request.writeAnswer(to, result) })
}

func (r embeddingsRequest) writeAnswer(w io.Writer, result prediction) error {
	envelope := map[string]any{"object": "list", "model": result.Model,
		"usage": map[string]int{"prompt_tokens": result.Tokens, "total_tokens": result.Tokens}}
	if result.Truncated.Texts != nil {
		envelope["truncated"] = result.Truncated.Texts
	}
	err := writeWithList(w, envelope, "data", len(result.Embeddings), func(i int) error {
		item := embedding{"embedding", i, result.Embeddings[i]}
		if r.Encoding == "base64" { // which is how JSON writes bytes
			item.Embedding, _ = binary.Append(nil, binary.LittleEndian, result.Embeddings[i]) // floats always encode
		}
		return writeJSON(w, item)
	})
	if err == nil {
		_, err = io.WriteString(w, "\n")
	}
	return err
}

func decodeEmbeddings(body []byte) (r embeddingsRequest, err error) {
	if len(body) > maxTextBytes {
		return r, errTextTooLarge
	}
	if err := json.Unmarshal(body, &r); err != nil {
		return r, serving.BadInput(`%s: send a request like {"model": "NAME", "input": ["a text"], "truncate": false}`, describeJSONError(err))
	}
	if err := embeddingsFields().check(body); err != nil {
		return r, err
	}
	r.Model, r.Encoding = strings.TrimSpace(r.Model), strings.ToLower(strings.TrimSpace(r.Encoding))
	switch {
	case r.Encoding != "" && r.Encoding != "float" && r.Encoding != "base64":
		return r, serving.BadInput(`"encoding_format" is %.40q: use "float" or "base64"`, r.Encoding)
	case r.Dimensions != nil && *r.Dimensions < 1:
		return r, serving.BadInput(`"dimensions" is %d: use a whole number from 1`, *r.Dimensions)
	}
	r.texts, err = decodeTexts(r.Input)
	return r, err
}

// decodeTexts takes valid JSON or nothing.
func decodeTexts(input []byte) ([]string, error) {
	var texts []string
	for tokens := json.NewDecoder(bytes.NewReader(input)); len(texts) <= embed.MaxTexts; {
		token, err := tokens.Token()
		switch text, isText := token.(string); {
		case err != nil && texts == nil:
			return nil, serving.BadInput(`"input" is missing or empty: give a text, or a list of them`)
		case err != nil:
			return texts, nil
		case isText:
			texts = append(texts, text)
		case token != json.Delim(']') && (token != json.Delim('[') || tokens.InputOffset() > 1):
			return nil, serving.BadInput(`"input" must be a text or a list of texts. Token IDs belong to another tokenizer: ` +
				"with LangChain, set check_embedding_ctx_length=False")
		}
	}
	return nil, serving.BadInput(`"input" has more than %d texts: send fewer at once`, embed.MaxTexts)
}

func (r embeddingsRequest) task() task.Request {
	request := task.Request{Texts: r.texts, Truncate: r.Truncate}
	if r.Dimensions != nil {
		request.Dimensions = *r.Dimensions
	}
	return request
}
