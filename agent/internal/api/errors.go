package api

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"edged/agent/internal/sequence"
	"edged/agent/internal/serving"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/task"
)

// statusHungUp is nginx's code for a caller that left. Only /metrics shows it.
const statusHungUp = 499

// refusal is an error that knows its status code.
type refusal struct {
	code int
	error
}

func (r refusal) Unwrap() error { return r.error }

func refuse(code int, format string, args ...any) error {
	return refusal{code, fmt.Errorf(format, args...)}
}

func statusCode(err error) int {
	var known refusal
	switch {
	case errors.As(err, &known):
		return known.code
	case errors.Is(err, worker.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	case errors.Is(err, engine.ErrInput), errors.Is(err, task.ErrImage):
		return http.StatusBadRequest
	case errors.Is(err, serving.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, task.ErrImageSize):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, sequence.ErrLost):
		return http.StatusGone
	case errors.Is(err, serving.ErrBusy), errors.Is(err, sequence.ErrFull):
		return http.StatusTooManyRequests
	case errors.Is(err, context.Canceled):
		return statusHungUp
	}
	return http.StatusInternalServerError
}

func sendError(w http.ResponseWriter, r *http.Request, route route, err error) {
	code := statusCode(err)
	switch code {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", strconv.Itoa(retrySeconds(err)))
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="edged"`)
	}
	var cause any = err.Error()
	if route.speaksOpenAI() {
		cause = openAIError(code, err)
	}
	_ = http.NewResponseController(w).EnableFullDuplex()  // for discardBody
	_ = sendJSON(w, code, map[string]any{"error": cause}) // text always encodes
	discardBody(w, r)
}

func retrySeconds(err error) int {
	var advice interface{ RetryAfter() time.Duration }
	if !errors.As(err, &advice) {
		return 1
	}
	return max(1, int(math.Ceil(advice.RetryAfter().Seconds())))
}
