package link

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"edged/agent/internal/update"
	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/ota"
)

// errWithdrawn means that the controller has forgotten a request, so that nobody waits for its result.
var errWithdrawn = errors.New("the request was withdrawn")

// Handler carries out one kind of request, and returns its result for JSON. It stops soon after ctx ends.
type Handler func(ctx context.Context, request *Request) (result any, _ error)

// Request is one that has been verified.
type Request struct {
	protocol.Request
	session  *session
	progress atomic.Pointer[protocol.Reply]
}

// Report tells the operator what the device is doing. total is zero unless that is a download.
func (r *Request) Report(doing string, done, total int64) {
	r.progress.Store(&protocol.Reply{State: protocol.ReplyWorking, Text: doing, DoneBytes: done, TotalBytes: total})
}

// Files fails unless the operator has signed files for this request, and for its arguments.
func (r *Request) Files(ctx context.Context) (update.Attachment, error) {
	return r.session.updater.Attachment(ctx, r.session.fetcher.fetch, r.Request)
}

func (l *Link) requestKinds() []string { return slices.Sorted(maps.Keys(l.config.Requests)) }

// acceptRequests works on one at a time. The controller sends another only once it has forgotten the last.
func (s *session) acceptRequests(online context.Context) {
	inbox := ota.Inbox{Store: s.store, Device: s.who.id, Session: s.name}
	stop := func() {}
	for {
		select {
		case <-online.Done():
			stop()
			return
		case payload := <-s.requests:
			request, err := inbox.Accept(online, s.fetcher.fetch, payload)
			if err == nil {
				stop()
				stop = s.begin(online, request)
			} else if !errors.Is(err, ota.ErrRepeated) { // the controller repeats each until it has a reply
				s.config.Log.Warn("refused a request", "error", err)
			}
		}
	}
}

// begin returns a function that ends the request, and waits until it has cleaned up.
func (s *session) begin(online context.Context, request protocol.Request) (stop func()) {
	ctx, cancel := context.WithTimeout(online, protocol.MaxRequestLife)
	var work sync.WaitGroup
	work.Go(func() {
		defer cancel()
		if err := s.carryOut(ctx, &Request{Request: request, session: s}); err != nil {
			s.config.Log.Info("gave up a request", "kind", request.Kind, "id", request.ID, "cause", err)
		}
	})
	return func() {
		cancel()
		work.Wait()
	}
}

// carryOut replies before it starts, and then again and again, so that no work outlasts whoever asked for it.
func (s *session) carryOut(ctx context.Context, r *Request) error {
	r.Report("starting", 0, 0)
	if err := s.reply(ctx, r.ID, *r.progress.Load()); err != nil {
		return err
	}
	s.config.Log.Info("took a request", "kind", r.Kind, "id", r.ID)
	working, stop := context.WithCancelCause(ctx)
	var replying sync.WaitGroup
	replying.Go(func() {
		for backoff.Sleep(working, protocol.ReplyEvery) {
			if err := s.reply(working, r.ID, *r.progress.Load()); err != nil {
				stop(err)
			}
		}
	})
	replies, err := s.handle(working, r)
	abandoned := context.Cause(working)
	stop(nil)
	replying.Wait()
	switch {
	case abandoned != nil:
		return abandoned
	case errors.Is(err, update.ErrLink): // the controller notices the silence, and the operator asks again
		return err
	case err != nil:
		// A withdrawal takes the files away, so the reply may show that to be the true cause.
		return cmp.Or(s.reply(ctx, r.ID, protocol.Reply{State: protocol.ReplyRefused, Text: err.Error()}), err)
	}
	for _, reply := range replies {
		if err := s.reply(ctx, r.ID, reply); err != nil {
			return err
		}
	}
	return nil
}

// handle returns the replies that deliver the result.
func (s *session) handle(ctx context.Context, r *Request) ([]protocol.Reply, error) {
	handler := s.config.Requests[r.Kind]
	if handler == nil {
		return nil, fmt.Errorf("this version of edged takes no request of the kind %.40q", r.Kind)
	}
	result, err := handler(ctx, r)
	var encoded json.RawMessage
	if err == nil && result != nil {
		encoded, err = json.Marshal(result)
	}
	if err != nil {
		return nil, err
	}
	return protocol.RepliesFor(encoded)
}

func (s *session) reply(ctx context.Context, id string, reply protocol.Reply) error {
	reply.Bound()
	piece, err := s.fetcher.request(ctx, protocol.Fetch{Path: protocol.RequestPath(id, protocol.ReplyName), Reply: &reply})
	if err == nil && piece.Outcome != protocol.Found {
		return errWithdrawn
	}
	return err
}
