package logqueue

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// reader takes nothing until it is resumed, and then fails with its error if it has one.
type reader struct {
	resumed chan struct{}
	err     error
	text    strings.Builder
}

func (r *reader) Write(text []byte) (int, error) {
	<-r.resumed
	if r.err != nil {
		return 0, r.err
	}
	return r.text.Write(text)
}

func TestAStalledReaderCostsOnlyLinesThatAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const written = 5000
		out := &reader{resumed: make(chan struct{})}
		q := New(out)
		for i := range written {
			fmt.Fprintf(q, "%01000d\n", i)
		}
		began := time.Now()
		q.Flush()
		if waited := time.Since(began); waited != flushPatience {
			t.Errorf("Flush waited %s", waited)
		}

		close(out.resumed)
		q.Flush()
		fmt.Fprintln(q, "afterwards")
		q.Flush()
		lines := strings.Split(strings.TrimSpace(out.text.String()), "\n")
		kept := len(lines) - 2
		if kept < 900 || kept*1000 > maxBytes {
			t.Fatalf("kept %d lines of 1,000 bytes", kept)
		}
		for i, line := range lines[:kept] {
			if line != fmt.Sprintf("%01000d", i) {
				t.Fatalf("line %d is out of order", i)
			}
		}
		if !strings.HasSuffix(lines[kept], fmt.Sprint(" lines=", written-kept)) || lines[kept+1] != "afterwards" {
			t.Errorf("after %d of %d lines came %q", kept, written, lines[kept:])
		}
	})
}

func TestLinesThatCouldNotBeWrittenAreCountedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &reader{resumed: make(chan struct{}), err: syscall.ENOSPC}
		close(out.resumed)
		q := New(out)
		fmt.Fprint(q, "one\ntwo\n")
		q.Send(5, func() error { return syscall.EPIPE })
		q.Flush()
		out.err = nil
		fmt.Fprintln(q, "four")
		q.Flush()
		if got := out.text.String(); !strings.HasSuffix(got, " lines=3\nfour\n") {
			t.Errorf("got %q", got)
		}
	})
}
