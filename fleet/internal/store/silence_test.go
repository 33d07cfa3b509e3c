package store

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"edged/internal/testenv"
)

// failingOver puts a proxy before a server. After failOver, the connections made so far stay open and carry nothing.
func failingOver(t *testing.T, serverURL string) (proxyURL string, failOver func()) {
	parsed, err := url.Parse(serverURL)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var era atomic.Int64
	carry := func(to, from net.Conn, born int64) {
		for buffer := make([]byte, 4096); ; {
			n, err := from.Read(buffer)
			if era.Load() != born {
				_, _ = io.Copy(io.Discard, from)
				return
			}
			_, writeErr := to.Write(buffer[:n])
			if err != nil || writeErr != nil {
				_ = to.Close()
				return
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("unix", parsed.Query().Get("host")+"/.s.PGSQL.5432")
			if err != nil {
				_ = client.Close()
				continue
			}
			context.AfterFunc(t.Context(), func() { _ = errors.Join(client.Close(), server.Close()) })
			go carry(server, client, era.Load())
			go carry(client, server, era.Load())
		}
	}()
	return "postgres://edged@" + listener.Addr().String() + "/postgres?sslmode=disable", func() { era.Add(1) }
}

func TestAServerThatGoesSilentIsGivenUp(t *testing.T) {
	maxSilence = 3 * time.Second
	t.Cleanup(func() { maxSilence = leaseTime })
	proxyURL, failOver := failingOver(t, testenv.Postgres(t))
	db, err := OpenPostgres(t.Context(), proxyURL)
	must(t, err)
	defer db.Close()
	_, err = db.Leader(t.Context())
	must(t, err)

	failOver()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	written := make(chan error)
	go func() { written <- db.AddHolder(ctx, "token", "ann", "operator") }()
	leading, resign, err := db.Lead(ctx, "here:1")
	if err != nil && strings.Contains(err.Error(), "silent for 3s") {
		leading, resign, err = db.Lead(ctx, "here:1")
	}
	<-written // whether it failed depends on whether the pool had tested its connection
	if leading == nil {
		t.Fatalf("no lead on the new server: %v", err)
	}
	defer resign()
	must(t, db.AddHolder(ctx, "another", "bea", "operator"))
}
