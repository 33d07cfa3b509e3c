// Package api is the HTTP that a device's socket speaks.
package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"edged/agent/internal/serving"
	"edged/agent/internal/task"
	"edged/agent/internal/worker"
	"edged/engine"
)

const (
	maxBodyBytes    = 64 << 20 // also bounds a request's tensors once decoded
	maxHeldBytes    = 4 * maxBodyBytes
	maxHeaderBytes  = 64 << 10
	maxTensors      = 256
	maxRank         = 16
	transferTimeout = 30 * time.Second // for a request to arrive, and for its answer to be taken
	idleTimeout     = 10 * time.Minute
)

type server struct {
	models *serving.Registry
	status func() any
	held   *semaphore.Weighted // bytes of request bodies in memory; others wait
}

type handler func(*server, http.ResponseWriter, *http.Request) error

var routes = []struct {
	method, path string
	handle       handler
}{
	{http.MethodGet, "/v1/status", (*server).deviceStatus},
	{http.MethodPost, "/v1/models/{name}/predict", (*server).predict},
	{http.MethodGet, "/v2", (*server).serverMetadata},
	{http.MethodGet, "/v2/health/live", (*server).live},
	{http.MethodGet, "/v2/health/ready", (*server).ready},
	{http.MethodGet, "/v2/models/{name}", (*server).modelMetadata},
	{http.MethodGet, "/v2/models/{name}/ready", (*server).modelReady},
	{http.MethodPost, "/v2/models/{name}/infer", (*server).infer},
	{http.MethodGet, "/v2/models/{name}/versions/{version}", (*server).modelMetadata},
	{http.MethodGet, "/v2/models/{name}/versions/{version}/ready", (*server).modelReady},
	{http.MethodPost, "/v2/models/{name}/versions/{version}/infer", (*server).infer},
}

// NewServer answers from models, and at /v1/status with what status returns.
func NewServer(models *serving.Registry, status func() any) *http.Server {
	s := &server{models, status, semaphore.NewWeighted(maxHeldBytes)}
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.Handle(route.method+" "+route.path, s.adapt(route.handle))
		mux.Handle(route.path, s.adapt(func(_ *server, w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Allow", route.method)
			return refuse(http.StatusMethodNotAllowed, "%s takes %s, not %.20s", route.path, route.method, r.Method)
		}))
	}
	mux.Handle("/", s.adapt((*server).unknownRoute))
	return &http.Server{Handler: mux, ReadHeaderTimeout: transferTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes}
}

func (s *server) unknownRoute(_ http.ResponseWriter, r *http.Request) error {
	return refuse(http.StatusNotFound, "no route %.200q: try /v1/status, /v2/models/NAME/infer or /v1/models/NAME/predict", r.URL.Path)
}

func (s *server) adapt(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := handle(s, w, r)
		if err == nil {
			return
		}
		code := statusCode(err)
		if code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		_ = http.NewResponseController(w).EnableFullDuplex()           // for discardBody
		_ = sendJSON(w, code, map[string]string{"error": err.Error()}) // text always encodes
		discardBody(w, r)
	}
}

// refusal is an error that knows its status code.
type refusal struct {
	code int
	error
}

func refuse(code int, format string, args ...any) error {
	return refusal{code, fmt.Errorf(format, args...)}
}

func statusCode(err error) int {
	var known refusal
	switch {
	case errors.As(err, &known):
		return known.code
	case errors.Is(err, worker.ErrUnavailable):
		return http.StatusServiceUnavailable
	case errors.Is(err, engine.ErrInput), errors.Is(err, task.ErrImage):
		return http.StatusBadRequest
	case errors.Is(err, serving.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, task.ErrImageSize):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, serving.ErrBusy):
		return http.StatusTooManyRequests
	}
	return http.StatusInternalServerError
}

func sendJSON(w http.ResponseWriter, code int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	send(w, code, append(body, '\n'))
	return nil
}

// send ignores write errors, since nobody is left to tell.
func send(w http.ResponseWriter, code int, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	w.Header().Set("Content-Type", cmp.Or(w.Header().Get("Content-Type"), "application/json"))
	w.Header().Set("Content-Length", strconv.Itoa(size))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	w.WriteHeader(code)
	for _, part := range parts {
		_, _ = w.Write(part)
	}
}

func setOrigin(w http.ResponseWriter, origin serving.Origin) {
	w.Header().Set("Edged-Version", origin.Version)
	w.Header().Set("Edged-Variant", origin.Variant)
	w.Header().Set("Edged-Backend", origin.Backend)
}
