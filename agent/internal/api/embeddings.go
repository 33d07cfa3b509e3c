package api

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"strings"

	"edged/agent/internal/serving"
	"edged/internal/manifest"
	"edged/internal/plaintext"
	"edged/internal/task"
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
	texts      []string
}

type embedding struct {
	Object    string `json:"object"`
	Index     int    `json:"index"`
	Embedding any    `json:"embedding"`
}

func (s *server) embeddings(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength > maxTextBytes {
		return errTextTooLarge
	}
	var request embeddingsRequest
	return s.withNamingBody(w, r, func(body []byte) (_ string, err error) {
		if request, err = decodeEmbeddings(body); err == nil && request.Model == "" {
			err = serving.BadInput(`"model" is missing: name one of those at /v1/models`)
		}
		return request.Model, err
	}, func(lease *serving.Lease) error {
		if lease.Task() != manifest.TaskEmbed {
			return serving.BadInput(`%s has the task %q: embeddings need a release with task = "embed"`, request.Model, lease.Task())
		}
		answer, origin, err := lease.Predict(r.Context(), request.task())
		if err != nil {
			return err
		}
		data := make([]embedding, len(answer.Embeddings))
		for i, vector := range answer.Embeddings {
			data[i] = embedding{"embedding", i, vector}
			if request.Encoding == "base64" { // which is how JSON writes bytes
				data[i].Embedding, _ = binary.Append(nil, binary.LittleEndian, vector) // floats always encode
			}
		}
		setOrigin(w, origin)
		return sendJSON(w, http.StatusOK, map[string]any{"object": "list", "data": data, "model": origin.Model,
			"usage": map[string]int{"prompt_tokens": answer.Tokens, "total_tokens": answer.Tokens}})
	})
}

func decodeEmbeddings(body []byte) (r embeddingsRequest, err error) {
	if len(body) > maxTextBytes {
		return r, errTextTooLarge
	}
	if err := json.Unmarshal(plaintext.UTF8(body), &r); err != nil {
		return r, serving.BadInput(`the body is not JSON such as {"model": "NAME", "input": ["a text"]}: %w`, err)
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
	for tokens := json.NewDecoder(bytes.NewReader(input)); len(texts) <= task.MaxTexts; {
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
	return nil, serving.BadInput(`"input" has more than %d texts: send fewer at once`, task.MaxTexts)
}

func (r embeddingsRequest) task() task.Request {
	request := task.Request{Texts: r.texts}
	if r.Dimensions != nil {
		request.Dimensions = *r.Dimensions
	}
	return request
}
