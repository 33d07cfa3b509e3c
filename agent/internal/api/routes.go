package api

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// access is what a caller must be allowed in order to use a route.
type access int

const (
	inference      access = iota + 1 // anyone who can open the socket, or has the TCP token
	administration                   // root and the daemon's own user, on the socket
)

type handler func(*server, http.ResponseWriter, *http.Request) error

type route struct {
	method, path string
	access       access
	handle       handler
}

var routes = []route{
	{http.MethodGet, "/v1/status", inference, (*server).deviceStatus},
	{http.MethodPost, "/v1/import", administration, (*server).importBundle},
	{http.MethodGet, "/v1/events", inference, (*server).streamEvents},
	{http.MethodGet, "/metrics", inference, (*server).sendMetrics},
	{http.MethodGet, "/v1/models", inference, (*server).listModels},
	{http.MethodGet, "/v1/models/{name}", inference, (*server).showModel},
	{http.MethodPost, "/v1/models/{name}/predict", inference, (*server).predict},
	{http.MethodPut, "/v1/models/{name}/pin", administration, (*server).pin},
	{http.MethodDelete, "/v1/models/{name}/pin", administration, (*server).unpin},
	{http.MethodPost, "/v1/embeddings", inference, (*server).embeddings},
	{http.MethodPost, "/v1/chat/completions", inference, (*server).chatCompletions},
	{http.MethodPost, "/v1/completions", inference, (*server).completions},
	{http.MethodGet, "/v2", inference, (*server).serverMetadata},
	{http.MethodGet, "/v2/health/live", inference, (*server).live},
	{http.MethodGet, "/v2/health/ready", inference, (*server).ready},
	{http.MethodGet, "/v2/models/{name}", inference, (*server).modelMetadata},
	{http.MethodGet, "/v2/models/{name}/ready", inference, (*server).modelReady},
	{http.MethodGet, "/v2/models/{name}/config", inference, (*server).modelConfig},
	{http.MethodPost, "/v2/models/{name}/infer", inference, (*server).infer},
	{http.MethodGet, "/v2/models/{name}/versions/{version}", inference, (*server).modelMetadata},
	{http.MethodGet, "/v2/models/{name}/versions/{version}/ready", inference, (*server).modelReady},
	{http.MethodGet, "/v2/models/{name}/versions/{version}/config", inference, (*server).modelConfig},
	{http.MethodPost, "/v2/models/{name}/versions/{version}/infer", inference, (*server).infer},
	{http.MethodPost, "/v2/repository/index", inference, (*server).repositoryIndex},
}

func (r route) runsModel() bool {
	return r.method == http.MethodPost && slices.Contains([]string{"infer", "predict", "embeddings", "completions"}, path.Base(r.path))
}

// takesNoQuery leaves out predict, which reads its own, and the stand-ins for a wrong path or method.
func (r route) takesNoQuery() bool {
	return r.method != "" && !strings.HasSuffix(r.path, "/predict")
}

// speaksOpenAI says whether the route's errors take OpenAI's form.
func (r route) speaksOpenAI() bool {
	return slices.Contains([]string{"/v1/models", "/v1/models/{name}", "/v1/embeddings", "/v1/completions", "/v1/chat/completions"}, r.path)
}

func (s *server) mux(table []route) *http.ServeMux {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range table {
		mux.Handle(route.method+" "+route.path, s.adapt(route))
		methods[route.path] = append(methods[route.path], route.method)
	}
	for pattern, allowed := range methods {
		mux.Handle(pattern, s.adapt(route{"", pattern, inference, func(_ *server, w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			return refuse(http.StatusMethodNotAllowed, "%s takes %s, not %.20s", pattern, strings.Join(allowed, " or "), r.Method)
		}}))
	}
	mux.Handle("/", s.adapt(route{"", "/", inference, (*server).unknownRoute}))
	return mux
}

func (s *server) unknownRoute(_ http.ResponseWriter, r *http.Request) error {
	return refuse(http.StatusNotFound, "no route %.200q: try /v1/status, /v2/models/NAME/infer or /v1/models/NAME/predict", r.URL.Path)
}
