// Package relay is the controller's side of MQTT: an ordinary client that hands
// reports to the roster, and sends assignments and repository files.
package relay

import (
	"context"
	"crypto/tls"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"edged/fleet/internal/roster"
	"edged/internal/backoff"
	"edged/internal/mqttconn"
	"edged/internal/pki"
	"edged/internal/wire"
	"edged/ota"
)

const (
	fetchWorkers = 8
	// Requests beyond this are dropped, and their devices ask again.
	fetchQueue = 16 << 10
	// Twice what a device sends at its busiest. The excess is dropped.
	reportsPerSecond = 20
	reportBurst      = 50
)

// Relay connects a roster and a repository to a broker.
type Relay struct {
	Broker     string
	TLS        *tls.Config
	Roster     *roster.Roster
	Repository *ota.Repository
	Authority  pki.Authority // renews certificates
	Log        *slog.Logger
}

// session is one connection to the broker.
type session struct {
	Relay
	conn    *mqttconn.Conn
	fetches chan fetch
	quotas  map[string]*quota // by device; only receive uses the map
}

// quota keeps one device from crowding out the others.
type quota struct {
	reports *rate.Limiter
	fetches chan struct{} // holds one for each unanswered request
}

// Run works until ctx ends, reconnecting if it must. It calls ready once it is first subscribed.
func (r Relay) Run(ctx context.Context, ready func()) {
	ready = sync.OnceFunc(ready)
	delay := backoff.Delay{First: 100 * time.Millisecond, Longest: 5 * time.Second}
	for {
		err := r.runSession(ctx, ready)
		if ctx.Err() != nil {
			return
		}
		r.Log.Error("no connection to the broker; trying again", "error", err)
		if !delay.Sleep(ctx) {
			return
		}
	}
}

func (r Relay) runSession(ctx context.Context, ready func()) (err error) {
	s := &session{Relay: r, fetches: make(chan fetch, fetchQueue), quotas: map[string]*quota{}}
	s.conn, err = mqttconn.Dial(ctx, mqttconn.Options{
		Address: r.Broker, TLS: r.TLS, ClientID: pki.ControllerID, Filter: wire.Up(wire.Any, wire.Any), Handle: s.receive,
	})
	if err != nil {
		return err
	}
	ready()
	var workers sync.WaitGroup
	defer workers.Wait()
	defer s.conn.Close()
	for range fetchWorkers {
		workers.Go(func() { s.answerFetches(ctx) })
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.conn.Done():
			return s.conn.Err()
		case <-r.Roster.Due():
			s.sendAssignments(ctx)
		}
	}
}

// sendAssignments retries nothing: the roster repeats what is not acknowledged.
func (s *session) sendAssignments(ctx context.Context) {
	for _, assignment := range s.Roster.Outbox() {
		payload, err := s.Repository.Assign(assignment)
		if err != nil {
			s.Log.Error("cannot sign an assignment", "device", assignment.Device, "error", err)
		} else if s.conn.Publish(ctx, wire.Down(assignment.Device, wire.KindAssignment), payload) != nil {
			return
		}
	}
}

func (s *session) receive(topic string, payload []byte) {
	device, kind, ok := wire.SplitUp(topic)
	if !ok || !s.Roster.IsMember(device) {
		return
	}
	q := s.quotas[device]
	if q == nil {
		q = &quota{rate.NewLimiter(reportsPerSecond, reportBurst), make(chan struct{}, wire.MaxWindow)}
		s.quotas[device] = q
	}
	var err error
	switch kind {
	case wire.KindStatus:
		if !q.reports.Allow() {
			return
		}
		var status wire.Status
		if err = wire.Decode(payload, &status); err == nil {
			s.Roster.Heard(device, status)
		}
	case wire.KindGoodbye:
		var goodbye wire.Goodbye
		if err = wire.Decode(payload, &goodbye); err == nil {
			s.Roster.Left(device, goodbye.Session)
		}
	case wire.KindFetch:
		request := fetch{device: device, quota: q}
		if err = wire.Decode(payload, &request.Fetch); err == nil {
			s.enqueue(request)
		}
	}
	if err != nil && q.reports.Allow() {
		s.Log.Warn("ignored a message", "topic", topic, "error", err)
	}
}
