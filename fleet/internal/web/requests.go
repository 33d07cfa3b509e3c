package web

import (
	"net/http"
	"strings"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

// auditedArguments is how many characters of a request's arguments go in the audit log.
const auditedArguments = 200

// requestRoutes are those for a request to one device. Its result may be private, so viewers have none of them.
func (s *Server) requestRoutes() []route {
	return []route{
		{"POST /v1/devices/{name}/requests", changing("device.asked"), smallBody, withBody(s.openRequest)},
		{"PUT /v1/requests/{id}/blobs", operating, largeBody, s.attachBlobs},
		{"POST /v1/requests/{id}/send", operating, smallBody, withBody(s.sendRequest)},
		{"GET /v1/requests/{id}", operating, 0, s.request},
		{"DELETE /v1/requests/{id}", operating, 0, s.closeRequest},
	}
}

func (s *Server) openRequest(req *http.Request, wanted api.NewRequest) (any, error) {
	detail := strings.TrimSpace(wanted.Kind + " " + string(wanted.Arguments))
	describe(req, s.deviceName(req.PathValue("name")), protocol.Line(detail, auditedArguments))
	return s.Requests.Open(req.PathValue("name"), wanted)
}

func (s *Server) attachBlobs(req *http.Request) (any, error) {
	contents, err := readPacked(req)
	if err != nil {
		return nil, err
	}
	return struct{}{}, s.Requests.Put(req.PathValue("id"), contents)
}

func (s *Server) sendRequest(req *http.Request, sending api.Sending) (any, error) {
	return s.Requests.Send(req.PathValue("id"), sending.Attachment)
}

func (s *Server) request(req *http.Request) (any, error) {
	return s.Requests.Get(req.PathValue("id"))
}

func (s *Server) closeRequest(req *http.Request) (any, error) {
	s.Requests.Close(req.PathValue("id"))
	return struct{}{}, nil
}
