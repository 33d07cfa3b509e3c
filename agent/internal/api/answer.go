package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"
)

const (
	// JSON up to this size is encoded once and kept, if there is memory for it. Any other is
	// encoded twice: first for its length and its errors, and again as the caller takes it.
	maxKeptBytes = 16 << 20
	// An encoder writes about this much at a time.
	encodeBytes = 32 << 10
	// A caller has transferTimeout to take an answer, and a second more for each of this many bytes.
	slowestRate = 1 << 20
)

func sendJSON(w http.ResponseWriter, code int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	send(w, code, append(body, '\n'))
	return nil
}

// send ignores write errors, since nobody is left to tell.
func send(w http.ResponseWriter, code int, body []byte) {
	sendHeader(w, code, len(body))
	_, _ = w.Write(body)
}

func sendHeader(w http.ResponseWriter, code, size int) {
	w.Header().Set("Content-Type", cmp.Or(w.Header().Get("Content-Type"), "application/json"))
	w.Header().Set("Content-Length", strconv.Itoa(size))
	allowed := transferTimeout + time.Duration(size/slowestRate)*time.Second
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(allowed)) // a closed connection fails the write too
	w.WriteHeader(code)
}

// sendEncoded answers with JSON of any size, followed by any binary tensors. encode must write the same each time.
func (c *call) sendEncoded(w http.ResponseWriter, r *http.Request, encode func(io.Writer) error, binary ...[]byte) error {
	measured := &measure{ctx: r.Context(), call: c}
	if err := encode(measured); err != nil {
		return err
	}
	size := measured.size
	for _, part := range binary {
		size += len(part)
	}
	if binary != nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set(headerLength, strconv.Itoa(measured.size))
	}
	sendHeader(w, http.StatusOK, size)
	if len(measured.kept) == measured.size {
		_, _ = w.Write(measured.kept) // nobody is left to tell
	} else {
		_ = encode(w) // only the connection can fail now
	}
	for _, part := range binary {
		_, _ = w.Write(part)
	}
	c.answered()
	return nil
}

// measure counts what is written to it, and keeps it for as long as there is memory to spare.
type measure struct {
	ctx  context.Context
	call *call
	size int
	kept []byte
}

func (m *measure) Write(part []byte) (int, error) {
	whole := len(m.kept) == m.size
	m.size += len(part)
	if whole && m.makeRoom() {
		m.kept = append(m.kept, part...)
	} else {
		m.kept = nil
	}
	return len(part), m.ctx.Err()
}

func (m *measure) makeRoom() bool {
	if m.size <= cap(m.kept) {
		return true
	}
	room := min(2*m.size, maxKeptBytes)
	if room < m.size || !m.call.answerMemory.tryGrow(m.call.lane, int64(room-cap(m.kept))) {
		return false
	}
	m.kept = append(make([]byte, 0, room), m.kept...)
	return true
}

// writeWithList writes an object that has fields, and after them a list whose items are written one at a time.
func writeWithList(w io.Writer, object any, key string, count int, writeItem func(i int) error) error {
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	if _, err := w.Write(append(bytes.TrimSuffix(text, []byte("}")), `,"`+key+`":[`...)); err != nil {
		return err
	}
	for i := range count {
		if i > 0 {
			_, _ = io.WriteString(w, ",") // the next write fails too
		}
		if err := writeItem(i); err != nil {
			return err
		}
	}
	_, err = io.WriteString(w, "]}")
	return err
}

func writeJSON(w io.Writer, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}
