// Package api holds what the controller's HTTP routes accept and return.
package api

import (
	"encoding/json"
	"fmt"
	"time"

	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

// Device is one enrolled device, as it last reported.
type Device struct {
	Name     string     `json:"name"`
	ID       string     `json:"id"`
	Online   bool       `json:"online"`
	LastSeen *time.Time `json:"last_seen"` // nil before the first report
	// Reconnecting reports that it is not online, but has yet to have its time to return after the controller's own absence.
	Reconnecting bool `json:"reconnecting,omitempty"`
	protocol.Report
	Updates []protocol.Update `json:"updates"`           // each model's newest release, unless it serves
	Problem string            `json:"problem,omitempty"` // why the device rejects its assignment

	Labels   map[string]string     `json:"labels"`
	Settings map[string]string     `json:"settings"` // the fleet's, as far as the device has applied them
	Spool    *protocol.SpoolReport `json:"spool,omitempty"`

	// Health is the device's own list of problems, with those that only the controller can see. The gravest comes first.
	Health []problem.Problem `json:"health"`
	Alerts []Alert           `json:"alerts"`
}

// Alert stands for a device's errors or warnings of one code, for monitoring. So that a rule that
// matches a code keeps firing, it stays while another problem explains it, unless the device is offline.
type Alert struct {
	Code   string `json:"code"`
	Severe bool   `json:"severe"`
	Text   string `json:"text"`
}

// Labels changes the labels of one device, or of all that a selector matches. An empty value removes a label.
type Labels struct {
	Device string            `json:"device,omitempty"`
	Where  string            `json:"where,omitempty"`
	Labels map[string]string `json:"labels"`
}

// Changed counts the devices that a request changed.
type Changed struct {
	Devices int `json:"devices"`
}

// TokenRequest asks for the secret of an enrolment token.
type TokenRequest struct {
	Uses            int   `json:"uses"`
	LifetimeSeconds int64 `json:"lifetime_seconds"`
}

// Check enforces the limits on a token.
func (t TokenRequest) Check() error {
	const maxUses, maxYears = 1_000_000, 10
	if t.Uses < 1 || t.Uses > maxUses {
		return fmt.Errorf("a token cannot have %d uses: give 1 to %d", t.Uses, maxUses)
	}
	if t.LifetimeSeconds < 1 || t.LifetimeSeconds > maxYears*366*24*60*60 {
		return fmt.Errorf("a token cannot last %d seconds: give 1 second to %d years", t.LifetimeSeconds, maxYears)
	}
	return nil
}

// TokenResponse is the controller's part of a token. The operator's client adds the pins.
type TokenResponse struct {
	Secret    []byte   `json:"secret"`
	Addresses []string `json:"addresses"`
}

// Meaning is what apps get from one signed release of a model.
type Meaning struct {
	Version string          `json:"version"`
	Current bool            `json:"current"`         // whether a new release would replace it
	Task    string          `json:"task"`            // empty if the release is damaged
	Space   json.RawMessage `json:"space,omitempty"` // the fingerprint of its vectors
}

// Hashes names blobs.
type Hashes struct {
	Hashes []string `json:"hashes"`
}

// Blobs uploads content.
type Blobs struct {
	Contents [][]byte `json:"contents"`
}

// Signed is TUF targets metadata, with the index of the release that it adds.
type Signed struct {
	Targets []byte `json:"targets"`
	Index   []byte `json:"index,omitempty"`
}
