// Package relay is the controller's side of MQTT: an ordinary client that hands
// reports to the dispatcher and samples to the archive, and sends assignments, requests, receipts and repository files.
package relay

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"edged/fleet/ca"
	"edged/fleet/internal/archive"
	"edged/fleet/internal/coordinator"
	"edged/fleet/internal/devices"
	"edged/fleet/internal/requests"
	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/protocol/mqttconn"
	"edged/internal/protocol/pki"
	"edged/ota/repository"
)

const (
	fetchWorkers = 8
	// Requests beyond this are dropped, and their devices ask again.
	fetchQueue = 16 << 10
	// Twice what a device sends at its busiest. The excess is dropped.
	reportsPerSecond = 20
	reportBurst      = 50
	// Enough to drain a day's samples in two minutes, and too few for one device to fill the database.
	sampleBytesPerSecond = 128 << 10
	sampleBurst          = 8 << 20
	// Receipts beyond this are dropped, and their devices send the batch again.
	receiptQueue = 16 << 10
	// Each piece sent leaves five times its size in garbage. Counting this much more as live spaces the collections out.
	ballastBytes = 24 << 20
)

// Relay connects the fleet and its repository to a broker.
type Relay struct {
	Brokers      []string // tried in turn
	TLS          *tls.Config
	Devices      *devices.Registry
	Dispatcher   *coordinator.Dispatcher
	Entitlements repository.Entitlements
	Archive      *archive.Archive
	Requests     *requests.Table
	Repository   *repository.Repository
	Authority    ca.Authority                // renews certificates
	Probe        func(context.Context) error // fails if the brokers admit no new client
	Log          *slog.Logger

	access *repository.Access
}

// session is one connection to the broker.
type session struct {
	Relay
	conn          *mqttconn.Conn
	fetches       chan fetch
	receipts      chan receipt
	rootsRequests chan rootsRequest
	quotas        map[string]*quota // by device; only receive uses the map
}

// quota keeps one device from crowding out the others.
type quota struct {
	reports *rate.Limiter
	samples *rate.Limiter // in bytes
	fetches chan struct{} // holds one for each unanswered request
	asked   rootsAsked
}

type receipt struct {
	device string
	protocol.Receipt
}

func offer(receipts chan<- receipt, device string, r protocol.Receipt) {
	select {
	case receipts <- receipt{device, r}:
	default:
	}
}

// Run works until ctx ends, reconnecting if it must. It calls ready once it is first subscribed.
func (r Relay) Run(ctx context.Context, ready func()) {
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	r.access = repository.NewAccess(r.Repository, r.Entitlements)
	ready = sync.OnceFunc(ready)
	delay := backoff.Delay{First: 100 * time.Millisecond, Longest: 5 * time.Second}
	receipts := make(chan receipt, receiptQueue)
	var archiving sync.WaitGroup
	defer archiving.Wait()
	archiving.Go(func() {
		r.Archive.Run(ctx, func(device string, given protocol.Receipt) { offer(receipts, device, given) })
	})
	for attempt := 0; ; attempt++ {
		broker := r.Brokers[attempt%len(r.Brokers)]
		err := r.runSession(ctx, broker, receipts, func() { delay.Reset(); ready() })
		if ctx.Err() != nil {
			return
		}
		r.Log.Error("no connection to the broker; trying again", "broker", broker, "error", err)
		if !delay.Sleep(ctx) {
			return
		}
	}
}

func (r Relay) runSession(ctx context.Context, broker string, receipts chan receipt, ready func()) (err error) {
	s := &session{Relay: r, fetches: make(chan fetch, fetchQueue), receipts: receipts, quotas: map[string]*quota{}}
	s.rootsRequests = make(chan rootsRequest, rootsQueue)
	s.conn, err = mqttconn.Dial(ctx, mqttconn.Options{
		Address: broker, TLS: r.TLS, ClientID: pki.ControllerID, Filter: protocol.Up(protocol.Any, protocol.Any), Handle: s.receive, Gather: true,
	})
	if err != nil {
		return err
	}
	r.Devices.SetLinked(true)
	defer r.Devices.SetLinked(false)
	ready()
	var workers sync.WaitGroup
	defer workers.Wait()
	defer s.conn.Close()
	for range fetchWorkers {
		workers.Go(func() { s.answerFetches(ctx) })
	}
	workers.Go(func() { s.sendReceipts(ctx) })
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	workers.Go(func() { s.watch(watching) })
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.conn.Done():
			return s.conn.Err()
		case <-r.Dispatcher.Due():
			s.sendAssignments(ctx)
		case m := <-r.Requests.Outbox():
			_ = s.conn.Publish(ctx, protocol.Down(m.Device, protocol.KindRequest), m.Payload) // it comes again
		}
	}
}

// sendAssignments retries nothing: the dispatcher repeats what is not acknowledged.
func (s *session) sendAssignments(ctx context.Context) {
	for _, assignment := range s.Dispatcher.Outbox() {
		payload, err := s.Repository.Assign(assignment)
		if err != nil {
			s.Log.Error("cannot sign an assignment", "device", assignment.Device, "error", err)
		} else if s.conn.Publish(ctx, protocol.Down(assignment.Device, protocol.KindAssignment), payload) != nil {
			return
		}
	}
}

func (s *session) sendReceipts(ctx context.Context) {
	for {
		select {
		case <-s.conn.Done():
			return
		case r := <-s.rootsRequests:
			if payload, err := protocol.Encode(r.AskRoots); err == nil {
				_ = s.conn.Publish(ctx, protocol.Down(r.device, protocol.KindAskRoots), payload) // it is asked again
			}
		case r := <-s.receipts:
			if payload, err := protocol.Encode(r.Receipt); err == nil {
				_ = s.conn.Publish(ctx, protocol.Down(r.device, protocol.KindReceipt), payload) // the device sends the batch again
			}
		}
	}
}

// heard takes a report, and invites the device to send its samples.
func (s *session) heard(device string, q *quota, status protocol.Status) {
	s.heardMetadata(device, q, status.Metadata)
	status.Metadata.Roots = nil
	s.Dispatcher.Heard(device, status)
	if status.Spool != nil && !status.Spool.Invited {
		offer(s.receipts, device, protocol.Receipt{})
	}
}

func (s *session) receive(topic string, payload []byte) {
	device, kind, ok := protocol.SplitUp(topic)
	enrolled := s.Devices.Enrolled(device)
	if !ok || enrolled.IsZero() {
		return
	}
	q := s.quotas[device]
	if q == nil {
		q = &quota{reports: rate.NewLimiter(reportsPerSecond, reportBurst), samples: rate.NewLimiter(sampleBytesPerSecond, sampleBurst),
			fetches: make(chan struct{}, protocol.MaxWindow)}
		s.quotas[device] = q
	}
	var err error
	switch kind {
	case protocol.KindStatus:
		if !q.reports.Allow() {
			return
		}
		var status protocol.Status
		if err = protocol.Decode(payload, &status); err == nil {
			status.Bound()
			s.heard(device, q, status)
		}
	case protocol.KindSamples:
		if !q.samples.AllowN(time.Now(), max(len(payload), sampleBytesPerSecond/reportsPerSecond)) {
			return
		}
		var batch protocol.Batch
		if err = protocol.Decode(payload, &batch); err == nil {
			s.Devices.HeardSamples(device, batch)
			s.Archive.Add(device, enrolled, batch)
		}
	case protocol.KindGoodbye:
		var goodbye protocol.Goodbye
		err = protocol.Decode(payload, &goodbye)
		if err == nil && goodbye.Stopped {
			s.Devices.Stopped(device, goodbye.Session)
		} else if err == nil {
			s.Devices.Left(device, goodbye.Session)
		}
	case protocol.KindFetch:
		request := fetch{device: device, quota: q}
		if err = protocol.Decode(payload, &request.Fetch); err == nil {
			s.enqueue(request)
		}
	}
	if err != nil && q.reports.Allow() {
		s.Log.Warn("ignored a message", "topic", topic, "error", fmt.Sprintf("%.200s", err)) // it may quote the message
	}
}
