package api

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

const patience = 20 * time.Second

// peer is a caller that speaks HTTP by hand.
type peer struct {
	net.Conn
	t      testing.TB
	reader *bufio.Reader
}

func dial(t testing.TB, network, address, first string) peer {
	t.Helper()
	conn, err := net.Dial(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	p := peer{conn, t, bufio.NewReader(conn)}
	p.say(first)
	return p
}

func (s socket) dial(first string) peer { return dial(s.t, "unix", s.path, first) }

// say ignores a hang-up, which hear reports.
func (p peer) say(text string) { _, _ = io.WriteString(p, text) }

func (p peer) hear() (code int, body string) {
	p.t.Helper()
	response, err := http.ReadResponse(p.reader, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		p.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func (p peer) expect(code int, part string) {
	p.t.Helper()
	if got, body := p.hear(); got != code || !strings.Contains(body, part) {
		p.t.Errorf("got %d %.200s, want %d %s", got, body, code, part)
	}
}

func head(line string, headers ...string) string {
	return strings.Join(append([]string{line + " HTTP/1.1", "Host: edged", "Authorization: Bearer " + token}, headers...), "\r\n") + "\r\n\r\n"
}

func length(size int) string { return fmt.Sprint("Content-Length: ", size) }

var askLive = head("GET /v2/health/live")

func TestWaitingConnectionsGiveWayToNewCallers(t *testing.T) {
	const limit = 16
	for name, first := range map[string]string{
		"silent":         "",
		"idle":           askLive,
		"half a header":  "GET /v2/health/live HTTP/1.1\r\nHo",
		"stalled upload": head(inferSums, length(100)),
		"unwanted body":  head("GET /v1/status", length(100)),
		"event stream":   head("GET /v1/events"),
	} {
		for _, network := range []string{"unix", "tcp"} {
			t.Run(name+"/"+network, func(t *testing.T) {
				t.Parallel()
				s := serve(t, func(server *Server) {
					server.onSocket.limit = limit
					server.onPort.limit = limit
				})
				address, pool := s.path, s.server.onSocket
				if network == "tcp" {
					port, err := ListenPort("127.0.0.1:0", token)
					if err != nil {
						t.Fatal(err)
					}
					go func() { _ = s.server.Serve(port) }()
					address = port.Addr().String()
					pool = s.server.onPort
				}
				old := dial(t, network, address, askLive)
				old.expect(http.StatusOK, "live")
				for range 2 * limit {
					dial(t, network, address, first)
				}
				dial(t, network, address, askLive).expect(http.StatusOK, "live")
				old.say(askLive)
				old.expect(http.StatusOK, "live")
				pool.mu.Lock()
				defer pool.mu.Unlock()
				if len(pool.open) > limit {
					t.Errorf("%d connections are open", len(pool.open))
				}
			})
		}
	}
}

func TestTheProcessThatLeaksConnectionsIsTheOneToLoseThem(t *testing.T) {
	pool := &connectionPool{limit: 9}
	for _, process := range []int32{2, 2, 2, 1, 2, 1, 3, 3, 3} {
		c := &connection{caller: caller{process: process}}
		pool.add(c)
		if process == 3 {
			c.work()
		}
	}
	if victim, _ := pool.chooseVictim(); victim != pool.open[2] {
		t.Errorf("chose a connection of process %d", victim.process)
	}
}

func TestACallerIsRefusedAtOnceWhenEveryConnectionIsAtWork(t *testing.T) {
	s := serve(t, func(server *Server) {
		server.onSocket.limit = 1
		busy := new(connection)
		server.onSocket.add(busy)
		busy.work()
	})
	s.dial(askLive).expect(http.StatusServiceUnavailable, "send fewer at once")
}
