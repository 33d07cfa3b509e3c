package api

import (
	"errors"
	"net/http"

	"edged/agent/internal/serving"
	"edged/task/chat"
	"edged/task/embed"
)

// openAIModel is OpenAI's model object, followed by fields of edged's own.
type openAIModel struct {
	ID       string   `json:"id"`
	Object   string   `json:"object"`
	Created  int64    `json:"created"`
	OwnedBy  string   `json:"owned_by"`
	Version  string   `json:"version"`
	Task     string   `json:"task"`
	Variant  string   `json:"variant"`
	Variants []string `json:"variants"`
	Backend  string   `json:"backend"`
	Ready    bool     `json:"ready"`
}

func (s *server) asOpenAIModel(m serving.Model) openAIModel {
	return openAIModel{m.Name, "model", s.began.Unix(), "edged", m.Version, m.Task, m.Variant, m.Variants, m.Backend, m.Ready}
}

// loadedModels waits out start-up, when a list would be wrongly short.
func (s *server) loadedModels(r *http.Request) []serving.Model {
	select {
	case <-s.models.Started():
	case <-r.Context().Done():
	}
	return s.models.Models()
}

func (s *server) listModels(w http.ResponseWriter, r *http.Request) error {
	list := []openAIModel{}
	for _, m := range s.loadedModels(r) {
		list = append(list, s.asOpenAIModel(m))
	}
	return sendJSON(w, http.StatusOK, map[string]any{"object": "list", "data": list})
}

func (s *server) showModel(w http.ResponseWriter, r *http.Request) error {
	m, err := s.model(w, r)
	if err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, s.asOpenAIModel(m))
}

func openAIError(status int, err error) map[string]any {
	described := map[string]any{"message": err.Error(), "type": "invalid_request_error", "param": nil, "code": nil}
	switch {
	case errors.Is(err, serving.ErrNotFound):
		described["code"] = "model_not_found"
	case errors.Is(err, chat.ErrTooLong), errors.Is(err, embed.ErrTextTooLong):
		described["code"] = chat.TooLongCode
	case status == http.StatusUnauthorized:
		described["code"] = "invalid_api_key"
	case status == http.StatusTooManyRequests:
		described["type"], described["code"] = "rate_limit_error", "rate_limit_exceeded"
	case status >= http.StatusInternalServerError:
		described["type"] = "server_error"
	}
	return described
}
