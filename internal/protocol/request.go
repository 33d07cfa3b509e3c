package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"
)

// KindRequest is the down topic of a signed Request.
const KindRequest = "request"

// The kinds of Request, besides those of package diagnosis. A device lists those that it knows in its Status.
const (
	RequestPing = "ping" // has no arguments and no result
	RequestTime = "time" // takes a Candidate and an attachment, and gives a Timing
)

const (
	// MaxArgumentBytes and MaxResultBytes keep a Request and a Reply each within one message. A longer result goes in parts.
	MaxArgumentBytes = 8 << 10
	MaxResultBytes   = 32 << 10
	// MaxRequestLife is how long either end keeps a request.
	MaxRequestLife = 6 * time.Hour
	// ReplyEvery is how often a device replies while it works.
	ReplyEvery = time.Second

	maxRequestKinds = 32
)

// Request asks one device to do one thing, once. It changes nothing that the device serves or stores.
type Request struct {
	ID     string `json:"id"`
	Device string `json:"device"`
	// Session is the device's own random name for its connection, so no other connection takes the request.
	Session   string          `json:"session"`
	Kind      string          `json:"kind"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Number rises with each request, so that a connection takes none twice.
	Number int64 `json:"number,omitempty"`
	// Attachment is the operator's signed list of the files that come with the request.
	Attachment []byte `json:"attachment,omitempty"`
}

// SameAs compares all that the operator knows of a request before it is sent.
func (r Request) SameAs(other Request) bool {
	return r.ID == other.ID && r.Device == other.Device && r.Session == other.Session &&
		r.Kind == other.Kind && bytes.Equal(r.Arguments, other.Arguments)
}

// A Fetch of RequestPrefix, a request's ID, a slash and a name is about that request.
// The name is ReplyName or the path of a blob in the attachment.
const (
	RequestPrefix = "requests/"
	ReplyName     = "reply"
)

// RequestPath is the path of a Fetch about a request.
func RequestPath(id, name string) string { return RequestPrefix + id + "/" + name }

// The states of a Reply.
const (
	ReplyWorking = "working"
	ReplyDone    = "done"
	ReplyRefused = "refused"
)

// Reply says how far a device has come with a request. It travels in a Fetch, which
// every broker's rules already allow, and whose answer says whether to go on.
type Reply struct {
	State string `json:"state"`
	// Text says what the device is doing, or why it refuses.
	Text       string          `json:"text,omitempty"`
	DoneBytes  int64           `json:"done_bytes,omitempty"`
	TotalBytes int64           `json:"total_bytes,omitempty"`
	Result     json.RawMessage `json:"result,omitempty"`
	Part       *Part           `json:"part,omitempty"`
}

// Bound is Status.Bound for a reply. Whoever decodes the result bounds what is in it.
func (r *Reply) Bound() {
	switch {
	case len(r.Result) > MaxResultBytes, r.Part != nil && len(r.Part.Data) > MaxResultBytes:
		*r = Reply{State: ReplyRefused, Text: fmt.Sprintf("its result is over the limit of %d KiB", MaxResultBytes>>10)}
	case r.State != ReplyWorking && r.State != ReplyDone:
		r.State = ReplyRefused
	}
	r.Text = Line(r.Text, MaxReasonLength)
	r.TotalBytes = clamp(r.TotalBytes, maxTotal)
	r.DoneBytes = clamp(r.DoneBytes, r.TotalBytes)
}

// Candidate is a model to time. Its paths are within the request's attachment.
type Candidate struct {
	File     string   `json:"file"`
	Inputs   []string `json:"inputs,omitempty"` // .npy files, in the order of the model's inputs
	SelfTest string   `json:"self_test,omitempty"`
	// MemoryBytes is the least that it needs, so that a device without that much fetches nothing.
	MemoryBytes int64 `json:"memory_bytes,omitempty"`
	// Chat is set for a language model, which is timed by the token.
	Chat *CandidateChat `json:"chat,omitempty"`
}

// CandidateChat has the keys of model.toml's [chat] that affect time and memory.
type CandidateChat struct {
	Context int    `json:"context"`
	Slots   int    `json:"slots"`
	Cache   string `json:"cache"`
}

// Timing is what a device found of a Candidate. It has one of LatencyMs, NoRoom and Failure.
type Timing struct {
	LatencyMs float64 `json:"latency_ms,omitempty"`
	// Estimated reports that other work overlapped the runs, so that the latency was worked out from their share of the hardware.
	Estimated bool   `json:"estimated,omitempty"`
	Backend   string `json:"backend,omitempty"`
	Device    string `json:"device,omitempty"`

	NoRoom  string `json:"no_room,omitempty"` // what the device lacks, beside what it serves
	Failure string `json:"failure,omitempty"` // why the model does not run there
}

// Bound is Status.Bound for a timing.
func (t *Timing) Bound() {
	boundNames(&t.Backend, &t.Device)
	t.NoRoom = Line(t.NoRoom, MaxReasonLength)
	t.Failure = Line(t.Failure, MaxReasonLength)
	t.LatencyMs = min(max(t.LatencyMs, 0), dayMs)
}
