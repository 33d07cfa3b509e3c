package web

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"

	"edged/fleet/internal/api"
	"edged/internal/protocol/enroll"
)

// trustRoutes are those for certificates, enrolment tokens, uploads, keys and bundles.
func (s *Server) trustRoutes() []route {
	return []route{
		{"POST " + enroll.RenewalRoute, public, smallBody, withBody(s.renewCertificate)},
		{"GET /v1/tokens", operating, 0, s.enrolmentTokens},
		{"DELETE /v1/tokens/{id}", changing("token.revoked"), 0, s.revokeEnrolmentToken},
		{"PUT /v1/blobs", operating, largeBody, s.putPacked},
		{"GET /v1/keys", viewing, 0, s.signingKeys},
		{"POST /v1/keys", publishing("keys.changed"), largeBody, withBody(s.amendKeys)},
		{"POST /v1/keys/online", changing("keys.prepared"), smallBody, s.nextOnlineKey},
		{"POST /v1/bundles", changing("bundle.sealed"), smallBody, withBody(s.sealBundle)},
	}
}

func (s *Server) enrolmentTokens(req *http.Request) (any, error) {
	tokens, err := s.DB.Tokens(req.Context())
	list := []api.Token{}
	for _, token := range tokens {
		list = append(list, token.Describe())
	}
	return list, err
}

func (s *Server) revokeEnrolmentToken(req *http.Request) (any, error) {
	tokens, err := s.DB.Tokens(req.Context())
	if err != nil {
		return nil, err
	}
	for _, token := range tokens {
		if strings.EqualFold(hex.EncodeToString(token.Hash[:enroll.TokenIDBytes]), req.PathValue("id")) {
			return struct{}{}, s.DB.RevokeToken(req.Context(), token.Hash)
		}
	}
	return nil, withStatus{fmt.Errorf("there is no token %.40q: 'edgectl token list' shows them", req.PathValue("id")), http.StatusNotFound}
}

func (s *Server) putPacked(req *http.Request) (any, error) {
	contents, err := readPacked(req)
	if err != nil {
		return nil, err
	}
	return struct{}{}, s.Repository.Put(req.Context(), contents)
}

func readPacked(req *http.Request) ([][]byte, error) {
	packed := bytes.NewBuffer(make([]byte, 0, min(max(req.ContentLength, 0), largeBody)+bytes.MinRead))
	if _, err := packed.ReadFrom(req.Body); err != nil {
		return nil, badRequest(err)
	}
	contents, err := api.Unpack(packed.Bytes())
	return contents, badRequest(err)
}
