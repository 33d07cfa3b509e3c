package api

import (
	"crypto/rand"
	"time"
)

// The roles of a Holder.
const (
	Viewer   = "viewer"   // may look
	Operator = "operator" // may also change the fleet
)

// Holder is a person or program with an API token.
type Holder struct {
	Name    string    `json:"name"`
	Role    string    `json:"role"`
	Created time.Time `json:"created,omitzero"`
}

// NewToken makes an API token.
func NewToken() string { return "edgedapi1_" + rand.Text() }

// Secret is shown once, and stored only as a hash.
type Secret struct {
	Token string `json:"token"`
}

// Entry is a line of the audit log, and the body of a webhook.
type Entry struct {
	ID      int64     `json:"id"`
	Time    time.Time `json:"time"`
	Actor   string    `json:"actor"` // a Holder's name, "controller" or "device"
	Action  string    `json:"action"`
	Subject string    `json:"subject"`
	Detail  string    `json:"detail,omitempty"`
	Refusal string    `json:"refusal,omitempty"` // why it was not done
}
