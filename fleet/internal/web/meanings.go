package web

import (
	"net/http"
	"slices"

	"edged/fleet/internal/api"
)

// maxMeanings bounds the releases that are described besides the current ones.
const maxMeanings = 32

// meanings describes the releases of a model that a new one would follow.
func (s *Server) meanings(req *http.Request) (any, error) {
	published, err := s.Repository.Published(req.PathValue("name"))
	if err != nil {
		return nil, err
	}
	var current []string
	for _, release := range s.Fleet.Releases() {
		if release.Model == req.PathValue("name") && release.State == api.Open {
			current = append(current, release.Digest)
		}
	}
	if len(current) == 0 && len(published) > 0 { // it is retired, or goes only by bundles
		current = []string{published[0].Digest}
	}
	meanings := []api.Meaning{}
	for i, p := range published {
		isCurrent := slices.Contains(current, p.Digest)
		if i >= maxMeanings && !isCurrent {
			continue
		}
		// A damaged release has no task, so that it does not stand in the way of the push that mends it.
		meanings = append(meanings, api.Meaning{Version: p.Version, Current: isCurrent, Task: s.Repository.Task(p), Space: s.Repository.Space(p)})
	}
	return meanings, nil
}
