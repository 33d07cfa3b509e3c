package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"edged/fleet/ca"
	"edged/fleet/internal/folder"
	"edged/internal/protocol"
	"edged/internal/protocol/mqttconn"
	"edged/internal/protocol/pki"
	"edged/internal/testenv"
)

const patience = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freeListen(t *testing.T) folder.Listen {
	address, err := folder.ParseListen(testenv.FreeAddress(t))
	must(t, err)
	return address
}

func newAuthority(t *testing.T) ca.Authority {
	authority, err := ca.New()
	must(t, err)
	return authority
}

func isMember(id string) bool { return id == "device" }

func startEmbedded(t *testing.T, authority ca.Authority) (b *Broker, address string) {
	certificate, err := authority.IssueController(nil)
	must(t, err)
	listen := freeListen(t)
	b, err = Start(Config{Host: listen.Host, Port: listen.Port, Dir: t.TempDir(), Certificate: certificate, Authority: authority.Certificate,
		IsMember: isMember, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	t.Cleanup(b.Stop)
	return b, listen.String()
}

func connect(t *testing.T, authority ca.Authority, address, name, filter string, lifetime time.Duration) *mqttconn.Conn {
	der, key, err := issueClient(authority, name, lifetime)
	must(t, err)
	conn, err := mqttconn.Dial(t.Context(), mqttconn.Options{Address: address, ClientID: name, Filter: filter, Handle: func(string, []byte) {},
		TLS: pki.ClientTLS(authority.Certificate, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key})})
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// startLoneNode runs a server with the configuration that 'edgectl broker config' writes.
func startLoneNode(t *testing.T, authority ca.Authority) (s *server.Server, node folder.Broker) {
	node = folder.Broker{MQTT: freeListen(t), NATS: freeListen(t), Route: freeListen(t)}
	files, err := WriteConfig(t.TempDir(), []folder.Broker{node}, authority)
	must(t, err)
	options, err := server.ProcessConfigFile(files[0])
	must(t, err)
	options.NoSigs = true
	options.AuthTimeout = 5 // a shutdown waits this long for a question that nobody answers
	s, err = server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup(s.WaitForShutdown)
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(patience) {
		t.Fatal("the node did not start")
	}
	return s, node
}

func keep(t *testing.T, authority ca.Authority, address string) (stop func()) {
	stop, err := Keep([]string{address}, authority, isMember, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(stop)
	return stop
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func awaitGatekeeper(t *testing.T, s *server.Server, present bool) {
	t.Helper()
	await(t, "the gatekeeper to come or go", func() bool {
		return s.GlobalAccount().SubscriptionInterest(server.AuthCalloutSubject) == present
	})
}

func TestAdmittingAClientWritesNoFile(t *testing.T) {
	authority := newAuthority(t)
	embedded, address := startEmbedded(t, authority)
	lone, node := startLoneNode(t, authority)
	keep(t, authority, node.NATS.String())
	awaitGatekeeper(t, lone, true)
	for s, address := range map[*server.Server]string{embedded.server: address, lone: node.MQTT.String()} {
		connect(t, authority, address, "device", protocol.Down("device", protocol.Any), time.Hour)
		must(t, filepath.WalkDir(s.StoreDir(), func(path string, entry os.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				t.Errorf("%s wrote %s", s.Name(), path)
			}
			return err
		}))
	}
}

func TestAnObserverIsDisconnectedWhenItsCertificateExpires(t *testing.T) {
	authority := newAuthority(t)
	_, address := startEmbedded(t, authority)
	device := connect(t, authority, address, "device", protocol.Down("device", protocol.Any), time.Second)
	observer := connect(t, authority, address, observerName, "edged/up/#", 4*time.Second)
	select {
	case <-observer.Done():
	case <-time.After(patience):
		t.Error("the observer is still connected")
	}
	must(t, device.Ping(t.Context())) // membership decides for a device, not dates
}

func TestTheProbeFailsWhileNobodyIsAdmitted(t *testing.T) {
	authority := newAuthority(t)
	s, node := startLoneNode(t, authority)
	stop := keep(t, authority, node.NATS.String())
	awaitGatekeeper(t, s, true)
	device := connect(t, authority, node.MQTT.String(), "device", protocol.Down("device", protocol.Any), time.Hour)
	probe, err := NewProbe([]string{testenv.FreeAddress(t), node.MQTT.String()}, pki.ClientTLS(authority.Certificate), authority)
	must(t, err)
	must(t, probe(t.Context()))

	stop()
	awaitGatekeeper(t, s, false)
	soon, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if probe(soon) == nil {
		t.Error("the probe passed with nobody to admit it")
	}
	must(t, device.Ping(t.Context()))
}

// proxy passes one connection on until it is frozen, and then holds it open.
func proxy(t *testing.T, to string) (address string, freeze func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	upstream, err := net.Dial("tcp", to)
	must(t, err)
	t.Cleanup(func() { _ = errors.Join(listener.Close(), upstream.Close()) })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		context.AfterFunc(t.Context(), func() { _ = client.Close() })
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}()
	return listener.Addr().String(), func() { must(t, upstream.SetDeadline(time.Now())) }
}

func TestANodeStopsAskingAFrozenController(t *testing.T) {
	t.Parallel()
	authority := newAuthority(t)
	s, node := startLoneNode(t, authority)
	address, freeze := proxy(t, node.NATS.String())
	keep(t, authority, address)
	awaitGatekeeper(t, s, true)
	freeze()
	awaitGatekeeper(t, s, false) // by default it takes six minutes
}

func TestPingNoticesASilentConnection(t *testing.T) {
	authority := newAuthority(t)
	_, address := startEmbedded(t, authority)
	address, freeze := proxy(t, address)
	conn := connect(t, authority, address, pki.ControllerID, protocol.Up(protocol.Any, protocol.Any), time.Hour)
	must(t, conn.Ping(t.Context()))
	freeze()
	soon, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	err := conn.Ping(soon)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestTwoNodesAreRefusedAndMosquittoGetsItsDescriptors(t *testing.T) {
	authority := newAuthority(t)
	local := folder.Listen{Host: "127.0.0.1", Port: 1}
	node := folder.Broker{MQTT: local, NATS: local, Route: local}
	_, err := WriteConfig(t.TempDir(), []folder.Broker{node, node}, authority)
	if err == nil || !strings.Contains(err.Error(), "at least three") {
		t.Errorf("two nodes gave %v", err)
	}
	_, err = WriteConfig(t.TempDir(), []folder.Broker{node, node, node}, authority)
	must(t, err)

	files, err := WriteConfig(t.TempDir(), []folder.Broker{{MQTT: local}}, authority)
	must(t, err)
	dropIn, err := os.ReadFile(files[1])
	must(t, err)
	if !strings.Contains(string(dropIn), "\nLimitNOFILE=1048576\n") || !strings.Contains(string(dropIn), files[0]) {
		t.Errorf("the drop-in is:\n%s", dropIn)
	}
}
