package api

import (
	"net/http"
	"time"

	"edged/agent/internal/serving"
)

// lease takes the request's hold on a model.
func (s *server) lease(r *http.Request, name, version string) (*serving.Lease, error) {
	allowed, err := serving.ParseDeadline(r.Header.Get(serving.DeadlineHeader))
	if err != nil {
		return nil, err
	}
	wishes := serving.Wishes{Lowest: r.Header.Get(serving.LowestHeader)}
	if allowed > 0 {
		wishes.Deadline = time.Now().Add(allowed)
	}
	return s.models.Lease(serving.WithWishes(r.Context(), wishes), name, version)
}

func setOrigin(w http.ResponseWriter, origin serving.Origin) {
	w.Header().Set("Edged-Version", origin.Version)
	w.Header().Set("Edged-Variant", origin.Variant)
	w.Header().Set("Edged-Backend", origin.Backend)
}
