package api

import (
	"fmt"
	"math"
	"time"

	"edged/internal/protocol"
)

// The kinds of change that a rollout carries.
const (
	KindRelease = "release"
	KindSetting = "setting" // its model is the key and its version the value, which is empty to unset it
	KindRemoval = "removal"
)

// The states of a Rollout.
const (
	Canary     = "canary"      // only the devices of the waves so far get it
	Open       = "open"        // every device that it targets gets it
	Paused     = "paused"      // no more devices get it for now
	Halted     = "halted"      // devices refused it, or a gate failed
	Aborted    = "aborted"     // the devices that have it keep it, and no more get it
	RolledBack = "rolled_back" // every device goes back to what came before
	Superseded = "superseded"  // a later rollout took over
)

// Plan says whom a rollout reaches, and how carefully. Each empty field takes its default.
type Plan struct {
	Where string            `json:"where,omitempty"` // a selector
	Waves []string          `json:"waves,omitempty"` // running totals, such as "3" or "10%"
	Soak  string            `json:"soak,omitempty"`  // how long the gates watch each wave, such as "5m"
	Gates map[string]string `json:"gates,omitempty"` // a limit or "off", by gate
}

// RolloutRequest starts a rollout, or previews one.
type RolloutRequest struct {
	Kind      string `json:"kind,omitempty"`
	Model     string `json:"model"`
	Version   string `json:"version"`
	Digest    string `json:"digest"`
	AllAtOnce bool   `json:"all_at_once"`
	Plan
	MemoryBytes int64            `json:"memory_bytes,omitempty"` // that the release needs at least
	DiskBytes   int64            `json:"disk_bytes,omitempty"`   // likewise
	Chunks      map[string]int64 `json:"chunks,omitempty"`       // for a preview: each chunk's size, by hash
}

// Rollout is the progress of one change through the fleet.
type Rollout struct {
	ID      int64    `json:"id"`
	Model   string   `json:"model"`
	Version string   `json:"version"`
	Digest  string   `json:"digest"`
	State   string   `json:"state"`
	Reason  string   `json:"reason,omitempty"` // why it stopped
	Targets []Target `json:"targets,omitzero"` // absent from a list of rollouts

	Kind string `json:"kind"`
	Plan
	Wave     int       `json:"wave"`               // from 1
	Done     bool      `json:"done"`               // the last wave has passed
	Retrying bool      `json:"retrying,omitempty"` // it halted on refusals, and goes on if they are mended
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	SoakEnds time.Time `json:"soak_ends,omitzero"` // while the wave soaks
	Counts   Counts    `json:"counts"`
	Verdict  *Verdict  `json:"trial,omitempty"`

	// EndsEarly says that the soak is the default one, which ends as soon as the evidence is enough.
	EndsEarly bool `json:"soak_ends_early,omitempty"`
	// Awaits names what such a soak still needs, such as "more requests".
	Awaits []string `json:"awaits,omitempty"`
	// Unjudged names the gates that have judged too few devices in every wave of a rollout that soaked and is done.
	Unjudged []string `json:"unjudged,omitempty"`
	// HaltedBy names the gate that halted it. Only such a halt can be accepted.
	HaltedBy string `json:"halted_by,omitempty"`
	// Accepts is the ID of the halted rollout that this one takes on again.
	Accepts int64 `json:"accepts,omitempty"`
}

// HowToAccept tells an operator how to overrule the rollout's halt. It is empty if that cannot be done.
func (r Rollout) HowToAccept() string {
	if r.State != Halted || r.HaltedBy == "" {
		return ""
	}
	return fmt.Sprintf("If that is intended, 'edgectl accept %d' rolls it out again without the %s gate.", r.ID, r.HaltedBy)
}

// Title names the change in a few words.
func (r Rollout) Title() string {
	switch {
	case r.Kind == KindRemoval:
		return "the removal of " + r.Model
	case r.Kind == KindSetting && r.Version == "":
		return "the unsetting of " + r.Model
	case r.Kind == KindSetting:
		return r.Model + "=" + r.Version
	}
	return r.Model + " " + r.Version
}

// Live reports whether the rollout is still meant to reach all its targets.
func (r Rollout) Live() bool { return r.State == Canary || r.State == Open || r.State == Paused }

// Watched reports whether the gates watch each wave for a time.
func (p Plan) Watched() bool { return p.Soak != "" && p.Soak != "0s" }

// SoakInWords gives the soak's length, which is only its longest if it ends early.
func (p Plan) SoakInWords(endsEarly bool) string {
	switch {
	case !p.Watched():
		return "no soak"
	case endsEarly:
		return "a soak of up to " + p.Soak
	}
	return "a soak of " + p.Soak
}

// Counts sorts a rollout's targets. The four parts add up to Targets.
type Counts struct {
	Targets  int `json:"targets"`
	Serving  int `json:"serving"`
	Updating int `json:"updating"`
	Rejected int `json:"rejected"`
	Waiting  int `json:"waiting"`
}

// Target is one device's part in a rollout.
type Target struct {
	Device string `json:"device"`
	Online bool   `json:"online"`
	State  string `json:"state"` // Waiting, or the state of a protocol.Update
	Reason string `json:"reason,omitempty"`
	Wave   int    `json:"wave,omitempty"` // that took it in
	Done   int64  `json:"done_bytes,omitempty"`
	Total  int64  `json:"total_bytes,omitempty"`
	Kept   bool   `json:"kept,omitempty"` // it serves a withdrawn release, for want of any other
	Gate   string `json:"gate,omitempty"` // "answers", if the release failed there for what it answers
}

// Reasons of a Target that come from the controller, and not from the device.
const (
	KeptReason      = "the device has no other release to go back to, so it keeps this one: push another, or retire the model"
	OvertakenReason = "it goes by a later order, from a bundle or from before a restore: push again to overrule that"
)

// Rejected reports whether the device has turned the release down, for now or for good.
func (t Target) Rejected() bool { return t.State == protocol.Refused || t.State == protocol.Failed }

// Waiting is the state of a Target that has not begun.
const Waiting = "waiting"

// Verdict is what the gates found when they last compared a wave with the rest.
type Verdict struct {
	Wave     int       `json:"wave"`
	From     time.Time `json:"from"`    // the figures from before run from here
	Changed  time.Time `json:"changed"` // to here
	To       time.Time `json:"to"`
	Model    string    `json:"model,omitempty"` // whose figures they are; empty for each device's busiest
	Canaries []string  `json:"canaries"`        // IDs of the devices compared
	Controls []string  `json:"controls"`
	Findings []Finding `json:"findings"`
}

// Finding is one gate's verdict. Its figures are those of a typical canary, and of a typical device like it.
type Finding struct {
	Gate     string  `json:"gate"`
	Measure  string  `json:"measure"`
	Verdict  string  `json:"verdict"` // one of those below
	Limit    string  `json:"limit"`
	Unit     string  `json:"unit"`
	Worse    int     `json:"worse"` // canaries past the limit
	Judged   int     `json:"judged"`
	Canaries *Change `json:"canaries,omitempty"`
	Controls *Change `json:"controls,omitempty"`
	Reason   string  `json:"reason,omitempty"`
}

// The verdicts of a Finding.
const (
	Passed    = "passed"
	Failed    = "failed"
	NoData    = "no data"         // no canary could be judged
	TooFew    = "too few devices" // some could, but too few to speak for the wave
	Undecided = "undecided"       // the soak had yet to give enough evidence
)

// Change is a figure before a wave and since.
type Change struct {
	Before float64 `json:"before"`
	After  float64 `json:"after"`
}

// Preview is what a rollout would do.
type Preview struct {
	Model   string `json:"model"`
	Version string `json:"version"`
	Plan
	EndsEarly bool       `json:"soak_ends_early,omitempty"`
	Bytes     int64      `json:"bytes"` // to send to all the devices that fit
	Devices   []Prospect `json:"devices"`
}

// Prospect is one device's part in a Preview.
type Prospect struct {
	Device string `json:"device"`
	Online bool   `json:"online"`
	Wave   int    `json:"wave"`
	Bytes  int64  `json:"bytes"`
	Unfit  string `json:"unfit,omitempty"` // why it is expected to refuse
}

// Release is a version of a model that has been rolled out.
type Release struct {
	Model   string    `json:"model"`
	Version string    `json:"version"`
	Digest  string    `json:"digest"`
	Devices int       `json:"devices"` // that last reported serving it
	Rollout int64     `json:"rollout"` // its latest
	State   string    `json:"state"`   // of that rollout
	Pushed  time.Time `json:"pushed,omitzero"`
}

// Figure writes a number to about three digits, and never with an exponent.
func Figure(n float64) string {
	switch size := math.Abs(n); {
	case size >= 100 || n == math.Trunc(n):
		return fmt.Sprintf("%.0f", n)
	case size >= 1:
		return fmt.Sprintf("%.1f", n)
	}
	return fmt.Sprintf("%.2f", n)
}

// In writes the change with its unit, or a dash if there is none.
func (c *Change) In(unit string) string {
	if c == nil {
		return "-"
	}
	return Figure(c.Before) + " → " + Figure(c.After) + unit
}
