package api

import (
	"net/http"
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
	{http.MethodGet, "/v1/events", inference, (*server).streamEvents},
	{http.MethodPost, "/v1/models/{name}/predict", inference, (*server).predict},
	{http.MethodGet, "/v2", inference, (*server).serverMetadata},
	{http.MethodGet, "/v2/health/live", inference, (*server).live},
	{http.MethodGet, "/v2/health/ready", inference, (*server).ready},
	{http.MethodGet, "/v2/models/{name}", inference, (*server).modelMetadata},
	{http.MethodGet, "/v2/models/{name}/ready", inference, (*server).modelReady},
	{http.MethodPost, "/v2/models/{name}/infer", inference, (*server).infer},
	{http.MethodGet, "/v2/models/{name}/versions/{version}", inference, (*server).modelMetadata},
	{http.MethodGet, "/v2/models/{name}/versions/{version}/ready", inference, (*server).modelReady},
	{http.MethodPost, "/v2/models/{name}/versions/{version}/infer", inference, (*server).infer},
}

func (s *server) mux(table []route) *http.ServeMux {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range table {
		mux.Handle(route.method+" "+route.path, s.adapt(route.access, route.handle))
		methods[route.path] = append(methods[route.path], route.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, s.adapt(inference, func(_ *server, w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			return refuse(http.StatusMethodNotAllowed, "%s takes %s, not %.20s", path, strings.Join(allowed, " or "), r.Method)
		}))
	}
	mux.Handle("/", s.adapt(inference, (*server).unknownRoute))
	return mux
}

func (s *server) unknownRoute(_ http.ResponseWriter, r *http.Request) error {
	return refuse(http.StatusNotFound, "no route %.200q: try /v1/status, /v2/models/NAME/infer or /v1/models/NAME/predict", r.URL.Path)
}
