package api

import (
	"io"
	"net/http"
	"time"
)

// importBundle streams its body, which may be larger than memory and take many minutes.
func (s *server) importBundle(w http.ResponseWriter, r *http.Request) error {
	if s.config.Import == nil {
		return refuse(http.StatusConflict, "this device takes no bundles")
	}
	body := stallReader{r.Body, http.NewResponseController(w)}
	outcome, err := s.config.Import(body)
	_, _ = io.Copy(io.Discard, body) // a caller that is still sending might not hear the answer
	if err != nil {
		return refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	return sendJSON(w, http.StatusOK, outcome)
}

// stallReader fails when nothing arrives for a while, so that a stuck caller does not hold up other updates.
type stallReader struct {
	body       io.Reader
	connection *http.ResponseController
}

func (s stallReader) Read(buffer []byte) (int, error) {
	_ = s.connection.SetReadDeadline(time.Now().Add(transferTimeout)) // a connection without deadlines just waits
	defer func() { _ = s.connection.SetReadDeadline(time.Time{}) }()
	return s.body.Read(buffer)
}
