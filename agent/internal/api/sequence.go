package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"edged/agent/internal/sequence"
	"edged/agent/internal/serving"
)

const maxSequenceIDBytes = 128

// sequenceParameters are Triton's.
type sequenceParameters struct {
	SequenceID    json.RawMessage `json:"sequence_id"`
	SequenceStart bool            `json:"sequence_start"`
	SequenceEnd   bool            `json:"sequence_end"`
}

// id is empty for no sequence, which Triton's clients write as 0 or "". A text comes back in quotes.
func (p sequenceParameters) id() (string, error) {
	var number uint64
	var text string
	switch {
	case p.SequenceID == nil:
	case json.Unmarshal(p.SequenceID, &number) == nil:
	case json.Unmarshal(p.SequenceID, &text) != nil || len(text) > maxSequenceIDBytes:
		return "", serving.BadInput("sequence_id is %.40s: give a whole number from 1, or a text of up to %d bytes", p.SequenceID, maxSequenceIDBytes)
	}
	switch {
	case number > 0:
		return strconv.FormatUint(number, 10), nil
	case text != "":
		return strconv.Quote(text), nil
	case p.SequenceStart || p.SequenceEnd:
		return "", serving.BadInput("sequence_start and sequence_end need a sequence_id: give a whole number from 1, or a text")
	}
	return "", nil
}

// beginStep returns nil for a request that is in no sequence.
func (c *call) beginStep(r *http.Request, p sequenceParameters) (*sequence.Step, error) {
	id, err := p.id()
	c.inSequence = new(id != "")
	if id == "" {
		return nil, err
	}
	who := c.conn.caller
	return c.models.BeginStep(r.Context(), sequence.Request{
		Caller: sequence.Caller{User: who.user, Process: int(who.process)},
		Model:  c.lane, ID: id, Start: p.SequenceStart, End: p.SequenceEnd,
	})
}

// InSequence reports whether a request that Config.Wrap has passed on may depend on state that only this device holds.
func InSequence(r *http.Request) bool {
	c := callOf(r)
	if c.inSequence != nil {
		return *c.inSequence
	}
	if !strings.HasSuffix(r.URL.Path, "/infer") || r.Header.Get(headerLength) == "0" {
		return false
	}
	// It was refused before it was decoded.
	body, err := c.body(r)
	if err != nil {
		return true
	}
	var request struct{ Parameters sequenceParameters }
	_ = json.NewDecoder(bytes.NewReader(body)).Decode(&request) // whoever answers says what is wrong
	id, err := request.Parameters.id()
	return id != "" || err != nil
}
