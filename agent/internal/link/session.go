package link

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/protocol/mqttconn"
	"edged/internal/protocol/problem"
)

const (
	// Changes closer together than this share a report.
	reportGap      = 100 * time.Millisecond
	goodbyeTimeout = time.Second
	// Assignments beyond this many unread are dropped; the controller sends the latest again.
	assignmentQueue = 4
	// So are receipts; the batch is then sent again.
	receiptQueue = 4
)

// Until the controller answers with an assignment, reports are repeated this often.
var helloDelay = backoff.Delay{First: time.Second, Longest: 30 * time.Second}

// session is one MQTT connection.
type session struct {
	*Link
	name        string
	conn        *mqttconn.Conn
	fetcher     *fetcher
	assignments chan []byte
	assigned    atomic.Bool
	receipts    chan protocol.Receipt
	requests    chan []byte
	invited     atomic.Bool  // to send samples
	rootsFrom   atomic.Int64 // the first root that the controller has asked for, or 0
}

// runSession returns when the connection is lost or ctx ends.
func (l *Link) runSession(ctx context.Context) error {
	s := &session{Link: l, name: rand.Text(), assignments: make(chan []byte, assignmentQueue), receipts: make(chan protocol.Receipt, receiptQueue)}
	s.requests = make(chan []byte, 1) // the controller repeats one that is dropped
	s.fetcher = newFetcher(func(ctx context.Context, request protocol.Fetch) error {
		return s.publish(ctx, protocol.KindFetch, request)
	})
	if err := s.connect(ctx); err != nil {
		return err
	}
	defer s.conn.Close()

	online, hangUp := context.WithCancel(ctx)
	var work sync.WaitGroup
	defer work.Wait()
	defer hangUp()
	work.Go(func() { s.acceptAssignments(online) })
	work.Go(func() { s.deliver(online) })
	work.Go(func() { s.acceptRequests(online) })
	err := s.report(online)

	farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), goodbyeTimeout)
	defer cancel()
	goodbye := protocol.Goodbye{Session: s.name, Stopped: ctx.Err() != nil}
	_ = s.publish(farewell, protocol.KindGoodbye, goodbye) // on a dead link, the will says it
	return err
}

// connect tries the broker that last worked, then the others.
func (s *session) connect(ctx context.Context) error {
	will, err := protocol.Encode(protocol.Goodbye{Session: s.name})
	if err != nil {
		return err
	}
	var first error
	for i := range s.who.Brokers {
		broker := s.who.Brokers[i]
		s.conn, err = mqttconn.Dial(ctx, mqttconn.Options{
			Address: broker, TLS: s.who.tls, ClientID: s.who.id,
			WillTopic: protocol.Up(s.who.id, protocol.KindGoodbye), Will: will,
			Filter: protocol.Down(s.who.id, protocol.Any), Handle: s.receive,
		})
		switch {
		case err == nil:
			s.who.Brokers = slices.Insert(slices.Delete(s.who.Brokers, i, i+1), 0, broker)
			s.problems.Clear(problem.Link, "")
			s.problems.Clear(problem.Assignment, "")
			s.note(func(status *Status) { status.Broker, status.Connected = broker, true })
			s.config.Log.Info("connected to the controller", "broker", broker, "name", s.who.Name)
			return nil
		case errors.Is(err, mqttconn.ErrNotAuthorized):
			return fmt.Errorf("%s %w", broker, errTurnedAway)
		case first == nil:
			first = fmt.Errorf("cannot reach %s: %w", broker, err)
		}
	}
	return first
}

func (s *session) receive(topic string, payload []byte) {
	switch topic {
	case protocol.Down(s.who.id, protocol.KindPiece):
		s.fetcher.deliver(payload)
	case protocol.Down(s.who.id, protocol.KindReceipt):
		var receipt protocol.Receipt
		if protocol.Decode(payload, &receipt) == nil {
			select {
			case s.receipts <- receipt:
			default:
			}
		}
	case protocol.Down(s.who.id, protocol.KindAskRoots):
		s.askedForRoots(payload)
	case protocol.Down(s.who.id, protocol.KindRequest):
		select {
		case s.requests <- payload:
		default:
		}
	case protocol.Down(s.who.id, protocol.KindAssignment):
		select {
		case s.assignments <- payload:
		default:
		}
	}
}

func (s *session) publish(ctx context.Context, kind string, message any) error {
	payload, err := protocol.Encode(message)
	if err != nil {
		return err
	}
	return s.conn.Publish(ctx, protocol.Up(s.who.id, kind), payload)
}

func (s *session) report(online context.Context) error {
	for hello := helloDelay; ; {
		if payload, err := s.encodeStatus(); err != nil {
			s.config.Log.Error("cannot encode a report", "error", err)
		} else if err := s.conn.Publish(online, protocol.Up(s.who.id, protocol.KindStatus), payload); err != nil {
			return err
		}
		var repeat <-chan time.Time
		if !s.assigned.Load() {
			repeat = time.After(hello.Next())
		}
		gap := time.After(reportGap)
		select {
		case <-online.Done():
			return online.Err()
		case <-s.conn.Done():
			return s.conn.Err()
		case <-repeat:
		case <-s.changed:
		}
		<-gap
	}
}

func (s *session) encodeStatus() ([]byte, error) {
	status := protocol.Status{
		Session: s.name, IntervalMs: s.interval().Milliseconds(), Assigned: s.assigned.Load(),
		Problem: s.problems.Text(problem.Assignment, ""),
		Spool:   new(s.spool.Report()), Settings: s.settings.report.Load(),
	}
	s.updater.Describe(&status) // before the host's report, so that "serving" is never ahead of it
	status.Report = s.config.Host.Report()
	status.Metadata = s.metadata()
	status.Requests = s.requestKinds()
	status.Spool.Invited = s.invited.Load()
	if s.config.Problems != nil {
		status.Health = s.problems.Due()
		status.TimeMs = time.Now().UnixMilli()
	}
	return encodeToFit(status)
}
