package mqttconn

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"

	"edged/internal/protocol"
)

// An MQTT packet starts with its type and a length of up to four bytes.
const maxHeaderBytes = 5

// cappedConn hides oversized packets from paho, which would allocate whatever
// length they declare. Skipping them, rather than hanging up, keeps a retained
// one from causing endless reconnects.
type cappedConn struct {
	net.Conn
	in     *bufio.Reader
	unread int // of the packet being passed on
}

func capPackets(conn net.Conn) net.Conn { return &cappedConn{Conn: conn, in: bufio.NewReader(conn)} }

func (c *cappedConn) Read(p []byte) (int, error) {
	for c.unread == 0 {
		size, err := c.peekSize()
		if err != nil {
			return 0, err
		}
		if size <= protocol.MaxPacket {
			c.unread = size
		} else if _, err := c.in.Discard(size); err != nil {
			return 0, err
		}
	}
	n, err := c.in.Read(p[:min(len(p), c.unread)])
	c.unread -= n
	return n, err
}

func (c *cappedConn) peekSize() (int, error) {
	for headerBytes := 2; headerBytes <= maxHeaderBytes; headerBytes++ {
		header, err := c.in.Peek(headerBytes)
		if err != nil {
			return 0, err
		}
		if length, n := binary.Uvarint(header[1:]); n > 0 {
			return headerBytes + int(length), nil
		}
	}
	return 0, errors.New("an MQTT packet has a malformed length")
}
