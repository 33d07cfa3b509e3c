package api

import (
	"net/http"

	"edged/agent/internal/serving"
)

// lease takes the request's hold on a model.
func (s *server) lease(r *http.Request, name, version string) (*serving.Lease, error) {
	return s.models.Lease(r.Context(), name, version)
}

func setOrigin(w http.ResponseWriter, origin serving.Origin) {
	w.Header().Set("Edged-Version", origin.Version)
	w.Header().Set("Edged-Variant", origin.Variant)
	w.Header().Set("Edged-Backend", origin.Backend)
}
