package web

import (
	"net/http"
	"slices"

	"edged/fleet/internal/api"
	"edged/internal/protocol/enroll"
)

const (
	smallBody = 64 << 10
	largeBody = 64 << 20 // the chunk list of the largest file, in base 64
)

type route struct {
	pattern string
	access  access
	maxBody int64
	handle  func(*http.Request) (any, error)
}

// access says who may use a route, and what follows from its use.
type access struct {
	role      string // empty for anyone
	action    string // in the audit log, if any
	publishes bool   // it changes the repository, which other controllers need too
}

var (
	public    = access{}
	viewing   = access{role: api.Viewer}
	operating = access{role: api.Operator}
)

func changing(action string) access { return access{role: api.Operator, action: action} }
func publishing(action string) access {
	return access{role: api.Operator, action: action, publishes: true}
}

func (s *Server) routes() []route {
	return append([]route{
		{"POST " + enroll.Route, public, smallBody, withBody(s.enroll)},
		{"POST /v1/tokens", changing("token.created"), smallBody, withBody(s.token)},

		{"GET /v1/devices", viewing, 0, s.devices},
		{"GET /v1/devices/{name}", viewing, 0, s.device},
		{"GET /v1/devices/{name}/samples", viewing, 0, s.samples},
		{"DELETE /v1/devices/{name}", changing("device.removed"), 0, s.remove},
		{"POST /v1/labels", changing("device.labelled"), smallBody, withBody(s.label)},

		{"POST /v1/blobs/missing", operating, smallBody, withBody(s.missing)},
		{"POST /v1/blobs", operating, largeBody, withBody(s.put)},
		{"GET /v1/releases", viewing, 0, s.targets},
		{"POST /v1/releases", publishing("release.published"), largeBody, withBody(s.publish)},
		{"GET /v1/models", viewing, 0, s.releases},
		{"GET /v1/models/{name}/meanings", viewing, 0, s.meanings},

		{"GET /v1/rollouts", viewing, 0, s.rollouts},
		{"POST /v1/rollouts", changing("rollout.started"), smallBody, withBody(s.startRollout)},
		{"POST /v1/previews", operating, largeBody, withBody(s.preview)},
		{"GET /v1/rollouts/{id}", viewing, 0, s.rollout},
		{"POST /v1/rollouts/{id}/pause", changing("rollout.paused"), 0, s.steer},
		{"POST /v1/rollouts/{id}/resume", changing("rollout.resumed"), 0, s.steer},
		{"POST /v1/rollouts/{id}/abort", changing("rollout.aborted"), 0, s.steer},
		{"POST /v1/rollouts/{id}/rollback", changing("rollout.rolled_back"), 0, s.steer},
		{"POST /v1/rollouts/{id}/accept", changing("rollout.accepted"), 0, s.accept},

		{"GET /v1/audit", viewing, 0, s.auditLog},
		{"GET /v1/access", operating, 0, s.holders},
		{"POST /v1/access", changing("access.granted"), smallBody, withBody(s.grant)},
		{"DELETE /v1/access/{name}", changing("access.revoked"), 0, s.revoke},
		{"POST /v1/tickets", viewing, 0, s.ticket},
		{"POST /v1/session", public, smallBody, withBody(s.signIn)},
		{"DELETE /v1/session", viewing, 0, s.signOut},
	}, slices.Concat(s.trustRoutes(), s.requestRoutes())...)
}
