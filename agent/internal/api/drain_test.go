package api

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestACallerThatHasOnlyConnectedIsAnsweredWhileStopping(t *testing.T) {
	listener, err := net.Listen("unix", "")
	if err != nil {
		t.Fatal(err)
	}
	server, accepted, closed := NewServer(Config{}), make(chan bool, 9), make(chan error)
	server.ConnState = func(conn net.Conn, state http.ConnState) { server.track(conn, state); accepted <- true }
	go func() { closed <- server.Serve(listener) }()
	conn, err := net.Dial("unix", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	<-accepted
	go func() { _ = server.Drain(t.Context(), listener) }()
	<-closed
	fmt.Fprint(conn, "GET /v2/health/live HTTP/1.1\r\nHost: edged\r\n\r\n")
	if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, "200") {
		t.Errorf("got %q, %v", line, err)
	}
}
