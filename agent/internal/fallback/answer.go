package fallback

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strconv"
	"time"
)

type answer struct {
	code   int
	header http.Header
	body   []byte
	rest   io.Reader // if set, follows body
}

func (a answer) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.header.Clone())
	if a.rest == nil {
		w.Header().Set("Content-Length", strconv.Itoa(len(a.body)))
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	w.WriteHeader(a.code)
	_, _ = w.Write(a.body) // nobody is left to tell
	if a.rest == nil {
		return
	}
	if _, err := io.Copy(w, a.rest); err != nil {
		panic(http.ErrAbortHandler) // breaks the connection, so that a part cannot pass for the whole
	}
}

// explain adds to a refusal, in either form of error, why the remote did not help.
func (a *answer) explain(remote error) {
	var refusal map[string]any
	if json.Unmarshal(a.body, &refusal) != nil {
		return
	}
	holder, field := refusal, "error"
	if described, ok := refusal[field].(map[string]any); ok {
		holder, field = described, "message"
	}
	if text, ok := holder[field].(string); ok {
		holder[field] = text + "; " + remote.Error()
		body, _ := json.Marshal(refusal) // it came from JSON
		a.body = append(body, '\n')
	}
}

// recorder holds back a failure that a fallback might mend, and copies a small success for the cache.
type recorder struct {
	http.ResponseWriter
	answer
	room int // for the copy; negative once it has overflowed
}

func (r *recorder) failed() bool {
	return r.code == http.StatusTooManyRequests || r.code >= http.StatusInternalServerError
}

// cacheable excludes streams, whose length is not known beforehand.
func (r *recorder) cacheable() bool {
	return r.code == http.StatusOK && r.room > 0 && r.header.Get("Content-Length") == strconv.Itoa(len(r.body))
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(code int) {
	if r.code = code; !r.failed() {
		maps.Copy(r.ResponseWriter.Header(), r.header)
		r.ResponseWriter.WriteHeader(code)
	}
}

func (r *recorder) Write(part []byte) (int, error) {
	if r.code == 0 {
		r.WriteHeader(http.StatusOK)
	}
	if r.room -= len(part); r.failed() || r.room > 0 {
		r.body = append(r.body, part...)
	}
	if r.failed() {
		return len(part), nil
	}
	return r.ResponseWriter.Write(part)
}

// FlushError is for http.ResponseController, like Unwrap.
func (r *recorder) FlushError() error {
	if r.failed() {
		return nil
	}
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// SetReadDeadline does nothing: the body has been read, and a deadline would now cancel the request.
func (r *recorder) SetReadDeadline(time.Time) error { return nil }

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
