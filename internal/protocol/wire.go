// Package protocol holds the MQTT topics and messages that devices and the
// controller exchange. docs/reference/protocol.md describes them.
package protocol

import (
	"fmt"
	"strings"

	"edged/internal/format"
)

const (
	version = 1
	// MaxPacket bounds a whole MQTT packet, so that any broker carries it.
	MaxPacket = 64 << 10
	// MaxMessage leaves room in a packet for the topic.
	MaxMessage = MaxPacket - 256
)

// The last level of a topic names the kind of message.
const (
	KindStatus     = "status"     // up: Status
	KindGoodbye    = "goodbye"    // up: Goodbye
	KindFetch      = "fetch"      // up: Fetch
	KindAssignment = "assignment" // down: a signed assignment
	KindPiece      = "piece"      // down: Piece
)

// Any stands for every device or kind in a subscription.
const Any = "+"

const upPrefix = "edged/up/"

// Up is a topic on which a device publishes.
func Up(device, kind string) string { return upPrefix + device + "/" + kind }

// Down is a topic to which a device listens.
func Down(device, kind string) string { return "edged/down/" + device + "/" + kind }

// SplitUp is the inverse of Up.
func SplitUp(topic string) (device, kind string, ok bool) {
	rest, ok := strings.CutPrefix(topic, upPrefix)
	if !ok {
		return "", "", false
	}
	return strings.Cut(rest, "/")
}

// Encode returns a JSON message's payload.
func Encode(message any) ([]byte, error) {
	payload, err := format.Marshal(version, message)
	if err != nil {
		return nil, err
	}
	return payload, checkSize(payload)
}

// Decode reads a JSON message's payload.
func Decode(payload []byte, message any) error {
	if err := checkSize(payload); err != nil {
		return err
	}
	return format.Unmarshal(payload, version, message)
}

func checkSize(payload []byte) error {
	if len(payload) > MaxMessage {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", len(payload), MaxMessage)
	}
	return nil
}
