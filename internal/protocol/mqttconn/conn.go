// Package mqttconn is one paho session with its sharp edges covered: no silent
// reconnects, no call that hangs, and no packet of unbounded size.
package mqttconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	dialTimeout = 5 * time.Second
	ioTimeout   = 20 * time.Second
	keepAlive   = 20 * time.Second
	flushMillis = 500
	mqtt311     = 4
	subRefused  = 0x80
)

// ErrNotAuthorized means that the broker knew the certificate's issuer but turned the client away.
var ErrNotAuthorized = packets.ErrorRefusedNotAuthorised

// ErrBusy means that the broker has more clients connecting than it can admit soon.
var ErrBusy = errors.New("the broker is too busy for now")

// Options describes a session. Everything is at QoS 0: the protocol above acknowledges and retries.
type Options struct {
	Address   string // HOST:PORT
	TLS       *tls.Config
	ClientID  string
	WillTopic string // optional
	Will      []byte
	Gather    bool // small messages wait a moment for others; the last may be lost on Close
	Filter    string
	Handle    func(topic string, payload []byte) // called in order; must not wait for the broker
}

// Conn is a connected, subscribed session.
type Conn struct {
	client mqtt.Client
	socket net.Conn
	alive  context.Context
	end    context.CancelCauseFunc
}

// Dial connects and subscribes. ctx bounds only that.
func Dial(ctx context.Context, o Options) (*Conn, error) {
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", o.Address)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket}
	c.alive, c.end = context.WithCancelCause(context.Background())
	options := mqtt.NewClientOptions().
		AddBroker("tls://" + o.Address).
		SetLogger(slog.New(slog.DiscardHandler)). // its own formats every message before discarding it
		SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) {
			if o.Gather {
				return capPackets(&gatheredConn{Conn: tls.Client(socket, o.TLS)}), nil
			}
			return capPackets(tls.Client(socket, o.TLS)), nil
		}).
		SetProtocolVersion(mqtt311).SetClientID(o.ClientID).SetCleanSession(true).SetAutoReconnect(false).
		SetKeepAlive(keepAlive).SetPingTimeout(ioTimeout).SetConnectTimeout(ioTimeout).SetWriteTimeout(ioTimeout).
		SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) { o.Handle(m.Topic(), m.Payload()) }).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { c.end(fmt.Errorf("the connection was lost: %w", err)) })
	if o.WillTopic != "" {
		options.SetBinaryWill(o.WillTopic, o.Will, 0, false)
	}
	c.client = mqtt.NewClient(options)
	if err := c.start(ctx, o.Filter); err != nil {
		_ = socket.Close() // ends whatever paho still waits for
		c.Close()
		if strings.Contains(err.Error(), "remote error: tls: internal error") { // says nothing of this client or its certificate
			err = &net.OpError{Op: "dial", Net: "tcp", Addr: socket.RemoteAddr(), Err: ErrBusy}
		}
		return nil, err
	}
	return c, nil
}

func (c *Conn) start(ctx context.Context, filter string) error {
	if err := c.await(ctx, c.client.Connect()); err != nil {
		return err
	}
	token := c.client.Subscribe(filter, 0, nil)
	if err := c.await(ctx, token); err != nil {
		return err
	}
	if result, ok := token.(*mqtt.SubscribeToken); !ok || result.Result()[filter] == subRefused {
		return fmt.Errorf("the broker refused a subscription to %s", filter)
	}
	return nil
}

func (c *Conn) await(ctx context.Context, token mqtt.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-c.Done():
		return c.Err()
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(ioTimeout):
		return errors.New("the broker did not answer in time")
	}
}

// Publish returns once the message is written, which does not prove that it arrived.
func (c *Conn) Publish(ctx context.Context, topic string, payload []byte) error {
	return c.await(ctx, c.client.Publish(topic, 0, false, payload))
}

// Ping returns once the broker has answered on this connection, and everything that it sent before has been read.
func (c *Conn) Ping(ctx context.Context) error {
	// paho sends MQTT's own ping only when it sees fit, but a broker also acknowledges the end of a subscription that it never had.
	answered := make(chan error, 1)
	go func() { answered <- c.await(ctx, c.client.Unsubscribe("edged/ping")) }() // it waits while the socket is full
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Done is closed when the session has ended.
func (c *Conn) Done() <-chan struct{} { return c.alive.Done() }

// Err says why the session ended.
func (c *Conn) Err() error { return context.Cause(c.alive) }

// Close ends the session without triggering its will.
func (c *Conn) Close() {
	c.end(net.ErrClosed)
	c.client.Disconnect(flushMillis)
	_ = c.socket.Close()
}
