package api

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"edged/agent/internal/serving"
	"edged/internal/plaintext"
	"edged/release/manifest"
	"edged/task"
)

func (s *server) predict(w http.ResponseWriter, r *http.Request) error {
	request, err := predictOptions(r.URL.Query())
	if err != nil {
		return err
	}
	c := callOf(r)
	kind, err := c.task(r)
	if err != nil {
		return err
	}
	contentType := r.Header.Get("Content-Type")
	file, err := c.file(r, contentType)
	if err != nil {
		return err
	}
	request.Image.Data = file
	if kind == manifest.TaskEmbed {
		if err := c.reserve(r, copiesOfText*min(len(file), maxTextBytes)); err != nil {
			return err
		}
		request, err = postedTexts(contentType, file)
		if err != nil {
			return err
		}
	}
	result, err := c.runTask(r, request)
	if err != nil {
		return err
	}
	setOrigin(w, result.Origin)
	return c.sendEncoded(w, r, result.write)
}

// file is the body, or the first file in it if it is a form.
func (c *call) file(r *http.Request, contentType string) ([]byte, error) {
	body, err := c.body(r)
	if err != nil {
		return nil, err
	}
	if strings.Contains(strings.ToLower(contentType), "multipart/") {
		if err := c.reserve(r, len(body)); err != nil {
			return nil, err
		}
	}
	return uploadedFile(contentType, body)
}

// prediction is a task's answer.
type prediction struct {
	serving.Origin
	task.Answer
}

const (
	// bytesPerFinding allows for a label or a box, and for its JSON.
	bytesPerFinding = 256
	// usualVectorBytes is admitted for each text before the model runs, since vectors pile up as it does.
	usualVectorBytes = 4 * 1024
)

func (c *call) runTask(r *http.Request, request task.Request) (prediction, error) {
	return withAnswerMemory(c, r, len(request.Texts)*usualVectorBytes, func(lease *serving.Lease) (prediction, error) {
		answer, origin, err := lease.Predict(r.Context(), request)
		return prediction{origin, answer}, err
	})
}

func (p prediction) size() int {
	size := bytesPerFinding * (len(p.Labels) + len(p.Detections))
	for _, vector := range p.Embeddings {
		size += 4 * len(vector)
	}
	return size
}

func (p prediction) write(w io.Writer) (err error) {
	vectors := p.Embeddings
	p.Embeddings = nil
	if vectors == nil {
		err = writeJSON(w, p)
	} else {
		err = writeWithList(w, p, "embeddings", len(vectors), func(i int) error { return writeJSON(w, vectors[i]) })
	}
	if err == nil {
		_, err = io.WriteString(w, "\n")
	}
	return err
}

func predictOptions(query url.Values) (request task.Request, err error) {
	for key, value := range map[string]*int{"top_k": &request.TopK, "width": &request.Image.Width, "height": &request.Image.Height} {
		if query.Has(key) {
			if *value, err = strconv.Atoi(strings.TrimSpace(query.Get(key))); err != nil || *value < 1 {
				return request, serving.BadInput("%s is %.40q: use a whole number from 1", key, query.Get(key))
			}
		}
	}
	if query.Has("min_score") {
		score, err := strconv.ParseFloat(strings.TrimSpace(query.Get("min_score")), 64)
		if request.MinScore = &score; err != nil || !(score >= 0 && score <= 1) {
			return request, serving.BadInput("min_score is %.40q: use a number from 0 to 1", query.Get("min_score"))
		}
	}
	image := &request.Image
	if image.Format = query.Get("format"); image.Format != "" && min(image.Width, image.Height) == 0 {
		return request, serving.BadInput("format is for raw frames, which also need their size, as in ?format=nv12&width=1280&height=720")
	}
	return request, nil
}

// postedTexts takes JSON as /v1/embeddings does, even unlabelled as curl -d sends it, or else one plain text.
func postedTexts(contentType string, body []byte) (task.Request, error) {
	if len(body) > maxTextBytes {
		return task.Request{}, errTextTooLarge
	}
	kind, _, _ := mime.ParseMediaType(contentType) // a malformed one says nothing
	body = plaintext.UTF8(body)
	switch {
	case kind == "application/json" || !strings.HasPrefix(kind, "text/") && bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")):
		request, err := decodeEmbeddings(body)
		return request.task(), err
	case len(body) == 0 || !utf8.Valid(body):
		return task.Request{}, serving.BadInput(`the model takes text: send one in UTF-8, or several as {"input": ["a text", "another"]}`)
	}
	return task.Request{Texts: []string{string(body)}}, nil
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
			file := bytes.NewBuffer(make([]byte, 0, len(body)+bytes.MinRead))
			if _, err := file.ReadFrom(part); err != nil {
				return nil, serving.BadInput("read the form's file: %w", err)
			}
			return file.Bytes(), nil
		}
	}
}
