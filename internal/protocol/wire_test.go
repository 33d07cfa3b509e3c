package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"edged/internal/format"
)

// These are what released devices send. They must decode in every later release.
func TestMessagesKeepTheirSpelling(t *testing.T) {
	for want, message := range map[string]any{
		`{"v":1}`:               struct{}{},
		`{"v":1,"session":"s"}`: Goodbye{Session: "s"},
		`{"v":1,"id":7,"path":"p","offset":64512}`: Fetch{ID: 7, Path: "p", Offset: MaxPiece},
		`{"v":1,"session":"s","interval_ms":1,"sequence":2,"assigned":true,"updates":[{"model":"m","version":"2","rollout":3,"state":"failed","reason":"r"}],` +
			`"temperature_c":4.5,"memory_used_bytes":6,"memory_total_bytes":7,"models":[{"name":"m","version":"1","digest":"d","variant":"x",` +
			`"backend":"cpu","requests":8,"errors":9,"latency_p50_ms":1,"latency_p90_ms":2,"latency_p99_ms":3}]}`: Status{
			Session: "s", IntervalMs: 1, Sequence: 2, Assigned: true, Updates: []Update{{Model: "m", Version: "2", Rollout: 3, State: Failed, Reason: "r"}},
			Report: Report{TemperatureC: new(4.5), MemoryUsedBytes: 6, MemoryTotalBytes: 7, Models: []ModelReport{{"m", "1", "d", "x", "cpu", 8, 9, 1, 2, 3, false, 0, 0, 0, 0, 0, false}}},
		},
	} {
		if got, err := Encode(message); err != nil || string(got) != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
	if got, want := (Piece{NotFound, 2, 3, []byte("x")}).Encode(), "\x01\x01\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x03x"; string(got) != want {
		t.Errorf("a piece is %q, want %q", got, want)
	}
}

func TestVersionsAndSizesAreChecked(t *testing.T) {
	var g Goodbye
	if err := Decode([]byte(`{"v":1,"session":"s","added":[1]}`), &g); err != nil || g.Session != "s" {
		t.Errorf("an unknown field gave %v, %v", g, err)
	}
	if err := Decode([]byte(`{"v":2,"session":{}}`), &g); !errors.Is(err, format.ErrNewer) {
		t.Errorf("a newer message gave %v", err)
	}
	if Decode([]byte(`{"session":"s"}`), &g) == nil {
		t.Error("a message without a version was accepted")
	}
	if _, err := Encode(Goodbye{Session: strings.Repeat("s", MaxMessage)}); err == nil {
		t.Error("an oversized message was encoded")
	}
}

func TestLargestStatusFitsAMessage(t *testing.T) {
	long := strings.Repeat("n", 64)
	status := Status{Held: map[string][]Held{}}
	for n := range MaxModels {
		status.Held[fmt.Sprintf("%064d", n)] = []Held{{Digest: ShortDigest(long), Order: 1 << 51}} // a report that is too large lists only the first
		status.Models = append(status.Models, ModelReport{long, long, long, long, "vulkan", 1 << 60, 1 << 60, 1.0 / 3, 1.0 / 3, 1.0 / 3, true, 1 << 20, 0, 0, 0, 0, false})
		status.Updates = append(status.Updates, Update{Model: long, Version: long, Rollout: 1 << 60, State: Activating, Reason: long, DoneBytes: 1 << 34, TotalBytes: 1 << 34})
	}
	if _, err := Encode(status); err != nil {
		t.Error(err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Piece{Found, 1, 2, []byte("ab")}.Encode())
	f.Add([]byte(`{"v":1,"models":[{"name":"m"}]}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if piece, err := DecodePiece(payload); err == nil && !bytes.Equal(piece.Encode(), payload) {
			t.Errorf("%+v is not what was sent", piece)
		}
		_ = Decode(payload, &Status{})
	})
}
