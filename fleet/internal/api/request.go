package api

import (
	"encoding/json"
	"time"

	"edged/internal/protocol"
)

// NewRequest opens a request to a device.
type NewRequest struct {
	Kind      string          `json:"kind"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Unattended sends the request at once, with no attachment. It goes on, and its result is kept a while, though nobody asks after it.
	Unattended bool `json:"unattended,omitempty"`
}

// Sending lets an open request go to its device.
type Sending struct {
	Attachment []byte `json:"attachment,omitempty"`
}

// The states of a Request, besides those of a protocol.Reply.
const (
	RequestOpen = "open" // it takes blobs
	RequestSent = "sent" // the device has yet to reply
	RequestLost = "lost" // the device has left, or fallen silent
)

// Request is one that the controller holds, with the device's latest reply.
type Request struct {
	ID      string `json:"id"`
	Device  string `json:"device"` // its ID
	Session string `json:"session"`

	Kind      string          `json:"kind"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Opened    time.Time       `json:"opened"`
	protocol.Reply
}

// HasEnded reports whether the request has its result, or will get none.
func (r Request) HasEnded() bool {
	return r.State != RequestOpen && r.State != RequestSent && r.State != protocol.ReplyWorking
}
