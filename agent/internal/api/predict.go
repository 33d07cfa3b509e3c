package api

import (
	"io"
	"net/http"
	"strings"

	"edged/agent/internal/serving"
	"edged/task"
)

func (s *server) predict(w http.ResponseWriter, r *http.Request) error {
	c := callOf(r)
	kind, err := c.task(r)
	if err != nil {
		return err
	}
	body, err := c.body(r)
	if err != nil {
		return err
	}
	contentType := r.Header.Get("Content-Type")
	copies := 0
	if strings.Contains(strings.ToLower(contentType), "multipart/") {
		copies = len(body)
	}
	if takesTexts(kind) {
		copies += copiesOfText * min(len(body), maxTextBytes)
	}
	if err := c.reserve(r, copies); err != nil {
		return err
	}
	request, err := decodePredict(kind, r.URL.RawQuery, contentType, body)
	if err != nil {
		return err
	}
	result, err := c.runTask(r, request)
	if err != nil {
		return err
	}
	setOrigin(w, result.Origin)
	return c.sendEncoded(w, r, result.write)
}

// prediction is a task's answer.
type prediction struct {
	serving.Origin
	task.Answer
}

const (
	// bytesPerFinding allows for a label or a box, and for its JSON.
	bytesPerFinding = 256
	// copiesOfMask allows for a mask's counts, and for their JSON while its buffer grows.
	copiesOfMask = 3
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
	size := bytesPerFinding * (len(p.Labels) + len(p.Detections) + len(p.Lines))
	for _, d := range p.Detections {
		size += bytesPerFinding * len(d.Keypoints)
		if d.Mask != nil {
			size += copiesOfMask * len(d.Mask.Counts)
		}
	}
	for _, line := range p.Lines {
		size += bytesPerFinding + 2*len(line.Text)
	}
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
