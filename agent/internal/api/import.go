package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

// anyAnswersHeader accepts a release however its answers differ from those of the one that serves.
const anyAnswersHeader = "Edged-Any-Answers"

// leastImportBytes must arrive in each transferTimeout that the daemon waits for a bundle.
const leastImportBytes = 64 << 10

var errImportStalled = fmt.Errorf("less than %d KiB of it arrived in %s: copy the bundle to the device, and import that file", leastImportBytes>>10, transferTimeout)

// importBundle streams its body, which may be larger than memory and take many minutes.
func (s *server) importBundle(w http.ResponseWriter, r *http.Request) error {
	if s.config.Import == nil {
		return refuse(http.StatusConflict, "this device takes no bundles")
	}
	anyAnswers, err := strconv.ParseBool(cmp.Or(r.Header.Get(anyAnswersHeader), "false"))
	if err != nil {
		return refuse(http.StatusBadRequest, "%s is %.40q: give true or false", anyAnswersHeader, r.Header.Get(anyAnswersHeader))
	}
	conn := connectionOf(r)
	conn.work()
	body := &stallReader{body: r.Body, conn: conn}
	outcome, err := s.config.Import(body, anyAnswers)
	_, _ = io.Copy(io.Discard, body) // a caller that is still sending might not hear the answer
	if body.waited >= transferTimeout {
		w.Header().Set("Connection", "close") // net/http has cancelled all that would follow on it
	}
	if err != nil {
		return refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	return sendJSON(w, http.StatusOK, outcome)
}

// stallReader fails for good once the body stops or only trickles, so that a stuck caller does not hold up other updates.
type stallReader struct {
	body io.Reader
	conn net.Conn

	// These count from when leastImportBytes last arrived.
	arrived int
	waited  time.Duration
}

func (s *stallReader) Read(buffer []byte) (int, error) {
	if s.waited >= transferTimeout {
		return 0, errImportStalled
	}
	began := time.Now()
	_ = s.conn.SetReadDeadline(began.Add(transferTimeout - s.waited)) // a closed connection fails the read too
	n, err := s.body.Read(buffer)
	_ = s.conn.SetReadDeadline(time.Time{})
	s.arrived += n
	s.waited += time.Since(began)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, errImportStalled
	}
	if s.arrived >= leastImportBytes {
		s.arrived = 0
		s.waited = 0
	}
	return n, err
}
