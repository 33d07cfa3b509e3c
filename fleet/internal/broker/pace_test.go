package broker

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
)

// greet has the pacer judge a real handshake. If gone, the client closes its socket once it has said hello.
func greet(t *testing.T, pace func(*tls.ClientHelloInfo) (*tls.Config, error), gone bool, protocols ...string) (verdict error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer client.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: "broker", NextProtos: protocols}).Handshake() }()
	accepted, err := listener.Accept()
	must(t, err)
	defer accepted.Close()
	_ = tls.Server(accepted, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if gone {
			must(t, client.Close())
			_, _ = accepted.Read(make([]byte, 1)) // returns once the end has arrived
		}
		_, verdict = pace(hello)
		return nil, errors.New("that is enough")
	}}).Handshake()
	return verdict
}

func TestOnlyClientsThatStillWaitTakeAPlaceInTheQueue(t *testing.T) {
	pace := paceHandshakes("pass")
	must(t, greet(t, pace, false))
	err := greet(t, pace, true, "guess")
	if !errors.Is(err, errHungUp) {
		t.Errorf("a client that had left got %v", err)
	}
	must(t, greet(t, pace, true, "pass")) // it is not even looked at
}
