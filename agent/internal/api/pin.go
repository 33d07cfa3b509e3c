package api

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"edged/agent/internal/serving"
)

const maxPinBytes = 4 << 10

type pinBody struct {
	Variant string `json:"variant"`
}

func (s *server) pin(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxPinBytes))
	var pin pinBody
	if err == nil {
		err = json.Unmarshal(body, &pin)
	}
	if err != nil {
		return serving.BadInput(`%s: name the variant to pin, as in {"variant": "small"}`, describeJSONError(err))
	}
	if strings.TrimSpace(pin.Variant) == "" {
		return serving.BadInput(`name the variant to pin, as in {"variant": "small"}`)
	}
	if err := (fields{"": {"variant"}}).check(body); err != nil {
		return err
	}
	return s.setPin(w, r, strings.TrimSpace(pin.Variant))
}

func (s *server) unpin(w http.ResponseWriter, r *http.Request) error { return s.setPin(w, r, "") }

func (s *server) setPin(w http.ResponseWriter, r *http.Request, variant string) error {
	if err := s.models.Pin(r.PathValue("name"), variant); err != nil {
		return err
	}
	return sendJSON(w, http.StatusOK, pinBody{variant})
}
