package api

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strconv"

	"edged/agent/internal/serving"
	"edged/internal/task"
	"edged/internal/task/picture"
)

func (s *server) predict(w http.ResponseWriter, r *http.Request) error {
	topK := 0
	if query := r.URL.Query(); query.Has("top_k") {
		var err error
		if topK, err = strconv.Atoi(query.Get("top_k")); err != nil || topK < 1 {
			return serving.BadInput("top_k is %.40q: use a whole number from 1", query.Get("top_k"))
		}
	}
	return s.withBody(w, r, func(lease *serving.Lease, body []byte) error {
		image, err := uploadedFile(r.Header.Get("Content-Type"), body)
		if err != nil {
			return err
		}
		answer, origin, err := lease.Predict(r.Context(), task.Request{Image: picture.Image{Data: image}, TopK: topK})
		if err != nil {
			return err
		}
		setOrigin(w, origin)
		return sendJSON(w, http.StatusOK, struct {
			serving.Origin
			Labels []task.Label `json:"labels"`
		}{origin, answer.Labels})
	})
}

// uploadedFile returns the first file of a form, or any other body as it is.
func uploadedFile(contentType string, body []byte) ([]byte, error) {
	kind, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || kind != "multipart/form-data" {
		return body, nil
	}
	form := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	for {
		part, err := form.NextPart()
		if err != nil {
			return nil, serving.BadInput("the form holds no file (%w): attach one image", err)
		}
		if part.FileName() != "" {
			file, err := io.ReadAll(part)
			if err != nil {
				return nil, serving.BadInput("read the form's file: %w", err)
			}
			return file, nil
		}
	}
}
