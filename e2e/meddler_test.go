package e2e

import (
	"crypto/tls"
	"encoding/json"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"edged/fleet/ca"
	"edged/internal/protocol/pki"
)

// meddler is a bad network between one device and its broker. It holds the keys of both, so it sees single messages.
type meddler struct {
	loss     float64       // of messages, each way
	delay    time.Duration // each way
	cutEvery int64         // bytes of pieces
	record   bool

	pieceBytes, cuts, assignments, dropped atomic.Int64
	closed                                 atomic.Bool // holds new connections back

	mu     sync.Mutex
	random *rand.Rand
	heard  [2][]*packets.PublishPacket // down, up
	pipes  [2]chan<- delivery          // of the newest connection
}

type delivery struct {
	packet packets.ControlPacket
	due    time.Time
}

// interpose makes the device in state dial m instead of its broker.
func (m *meddler) interpose(t *testing.T, c *controller, state string) {
	m.random = rand.New(rand.NewPCG(1, 2))
	authority, err := pki.LoadCertificate(filepath.Join(c.dir, "ca.crt"))
	must(t, err)
	authorityKey, err := pki.LoadKey(filepath.Join(c.dir, "controller", "ca.key"))
	must(t, err)
	asController, err := ca.Authority{Certificate: authority, Key: authorityKey}.IssueController(nil)
	must(t, err)
	asDevice, err := tls.LoadX509KeyPair(filepath.Join(state, "identity", "device.crt"), filepath.Join(state, "identity", "device.key"))
	must(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{asController}})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })

	path := filepath.Join(state, "identity", "enrolment.json")
	var enrolment struct {
		V       int      `json:"v"`
		Name    string   `json:"name"`
		Brokers []string `json:"brokers"`
	}
	must(t, json.Unmarshal(read(t, path), &enrolment))
	broker := enrolment.Brokers[0]
	enrolment.Brokers = []string{listener.Addr().String()}
	data, err := json.Marshal(enrolment)
	must(t, err)
	write(t, path, data)

	go func() {
		for {
			device, err := listener.Accept()
			if err != nil {
				return
			}
			for m.closed.Load() && t.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
			if far, err := tls.Dial("tcp", broker, pki.ClientTLS(authority, asDevice)); err != nil {
				_ = device.Close()
			} else {
				go m.carry(0, far, device)
				go m.carry(1, device, far)
			}
		}
	}()
}

func (m *meddler) carry(direction int, from, to net.Conn) {
	defer from.Close()
	defer to.Close()
	pipe, ended := make(chan delivery, 4096), make(chan struct{})
	defer close(ended)
	m.mu.Lock()
	m.pipes[direction] = pipe
	m.mu.Unlock()
	go func() {
		for {
			select {
			case d := <-pipe:
				time.Sleep(time.Until(d.due))
				_ = d.packet.Write(to) // the other direction notices a closed connection
			case <-ended:
				return
			}
		}
	}()
	for {
		packet, err := packets.ReadPacket(from)
		if err != nil {
			return
		}
		if message, ok := packet.(*packets.PublishPacket); ok {
			if cut := m.count(message); cut {
				return
			}
			if m.lose(direction, message) {
				continue
			}
		}
		pipe <- delivery{packet, time.Now().Add(m.delay)}
	}
}

func (m *meddler) count(message *packets.PublishPacket) (cut bool) {
	switch {
	case strings.HasSuffix(message.TopicName, "/assignment"):
		m.assignments.Add(1)
	case strings.HasSuffix(message.TopicName, "/piece"):
		total := m.pieceBytes.Add(int64(len(message.Payload)))
		if cut = m.cutEvery > 0 && total/m.cutEvery > m.cuts.Load(); cut {
			m.cuts.Add(1)
		}
	}
	return cut
}

func (m *meddler) lose(direction int, message *packets.PublishPacket) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.record {
		m.heard[direction] = append(m.heard[direction], message)
	}
	lost := m.random.Float64() < m.loss
	if lost {
		m.dropped.Add(1)
	}
	return lost
}

// replay sends every recorded message again, and returns how many.
func (m *meddler) replay() (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for direction, messages := range m.heard {
		for _, message := range messages {
			again := *message
			m.pipes[direction] <- delivery{packet: &again}
			count++
		}
	}
	return count
}
