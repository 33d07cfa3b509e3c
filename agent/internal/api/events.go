package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"edged/agent/internal/serving"
)

// streamEvents counts as a connection that waits, so an app that leaks streams is the one to lose them.
func (s *server) streamEvents(w http.ResponseWriter, r *http.Request) error {
	after, err := s.resumePoint(r)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	defer context.AfterFunc(s.stopping, stop)()

	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	conn := http.NewResponseController(w)
	write := func(text string) bool {
		_ = conn.SetWriteDeadline(time.Now().Add(transferTimeout)) // a closed connection fails the flush too
		_, _ = w.Write([]byte(text))
		return conn.Flush() == nil
	}
	if !write("retry: 1000\n\n") || r.Method == http.MethodHead {
		return nil
	}
	for e := range s.config.Events.Follow(ctx, after) {
		data, err := json.Marshal(e)
		if err != nil || !write(fmt.Sprintf("id: %d\nevent: %s\ndata: %s\n\n", e.ID, e.Kind, data)) {
			break
		}
	}
	_ = conn.SetWriteDeadline(time.Now().Add(transferTimeout)) // for the end of the stream
	return nil
}

// resumePoint is the ID after which a stream starts: the caller's, or else the newest.
func (s *server) resumePoint(r *http.Request) (uint64, error) {
	text, last := strings.TrimSpace(r.Header.Get("Last-Event-ID")), s.config.Events.Last()
	if text == "" {
		return last, nil
	}
	after, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, serving.BadInput("Last-Event-ID is %.40q: give an event's id, or 0 for all that are remembered", text)
	}
	if after > last { // from before a restart
		return 0, nil
	}
	return after, nil
}
