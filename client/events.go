package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"time"
)

const maxEventBytes = 1 << 20

// Event is one change on the device. The manual lists the kinds and their states.
type Event struct {
	ID      uint64    `json:"id"` // counts from 1 each time the daemon starts
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Model   string    `json:"model,omitempty"`
	Version string    `json:"version,omitempty"`
	Variant string    `json:"variant,omitempty"`
	State   string    `json:"state,omitempty"`
	Message string    `json:"message"`
}

// Events yields the events after that ID, first those that the daemon remembers and then each
// as it happens. It ends with an error when ctx ends or the daemon stops.
func (c *Client) Events(ctx context.Context, after uint64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		response, err := c.open(ctx, http.MethodGet, "/v1/events", http.Header{"Last-Event-Id": {strconv.FormatUint(after, 10)}}, nil)
		if err != nil {
			yield(Event{}, err)
			return
		}
		defer response.Body.Close()
		readEvents(response.Body, yield)
	}
}

func readEvents(stream io.Reader, yield func(Event, error) bool) {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxEventBytes)
	for lines.Scan() {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if !ok {
			continue
		}
		event, err := decode[Event](data)
		if err != nil {
			yield(Event{}, err)
			return
		}
		if !yield(*event, nil) {
			return
		}
	}
	yield(Event{}, fmt.Errorf("edged's events ended: %w", cmp.Or(lines.Err(), io.EOF)))
}
