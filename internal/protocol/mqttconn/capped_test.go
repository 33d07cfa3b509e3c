package mqttconn

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"edged/internal/protocol"
)

func packet(length int) []byte {
	return append(binary.AppendUvarint([]byte{0x30}, uint64(length)), bytes.Repeat([]byte{0xff}, length)...)
}

func passedOn(stream []byte) ([]byte, error) {
	return io.ReadAll(&cappedConn{in: bufio.NewReader(iotest.HalfReader(bytes.NewReader(stream)))})
}

func TestOversizedPacketsAreSkippedAndTheRestKept(t *testing.T) {
	const largest = protocol.MaxPacket - 4
	got, err := passedOn(slices.Concat(packet(0), packet(largest+1), packet(largest), packet(3<<20), packet(200)))
	if want := slices.Concat(packet(0), packet(largest), packet(200)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("passed on %d bytes, want %d (%v)", len(got), len(want), err)
	}
}

func FuzzCappedConn(f *testing.F) {
	f.Add(slices.Concat(packet(3), packet(130)))
	f.Add([]byte{0x30, 0xff, 0xff, 0xff, 0x7f})
	f.Add([]byte{0x30, 0xff, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, stream []byte) {
		out, _ := passedOn(stream)
		for len(out) > 0 {
			length, n := binary.Uvarint(out[1:])
			if n <= 0 || length > protocol.MaxPacket {
				t.Fatalf("passed on a packet of %d bytes", length)
			}
			out = out[min(1+n+int(length), len(out)):]
		}
	})
}
