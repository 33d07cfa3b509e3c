package protocol

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// noise is JSON of about that size which hardly compresses.
func noise(size int) json.RawMessage {
	data := make([]byte, size*3/4)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	text, _ := json.Marshal(data)
	return text
}

// assemble returns the first reply that ends the request, or else the last.
func assemble(replies ...Reply) (last Reply) {
	var a Assembler
	for _, reply := range replies {
		reply.Bound()
		last = a.Take(reply)
		if last.State != ReplyWorking {
			break
		}
	}
	return last
}

func TestAResultOfAnySizeArrivesWholeThoughPartsAreRepeated(t *testing.T) {
	for _, size := range []int{4, MaxResultBytes - 8, MaxResultBytes + 8, 100_000, MaxLongResultBytes - 8} {
		result := noise(size)
		replies, err := RepliesFor(result)
		if err != nil {
			t.Fatal(err)
		}
		var sent []Reply
		for i, reply := range replies {
			message, err := Encode(Fetch{Path: RequestPath(strings.Repeat("A", 26), ReplyName), Reply: &reply})
			if err != nil || len(message) > 63<<10 {
				t.Fatalf("a message of %d bytes: %v", len(message), err)
			}
			sent = append(sent, reply, replies[i/2], Reply{State: ReplyWorking})
		}
		if got := assemble(sent...); got.State != ReplyDone || got.Part != nil || !bytes.Equal(got.Result, result) {
			t.Errorf("%d bytes: got %s %s, with %d bytes", size, got.State, got.Text, len(got.Result))
		}
	}
	if _, err := RepliesFor(noise(MaxLongResultBytes + 8)); err == nil {
		t.Error("a result over the limit was taken")
	}
}

func TestBadPartsAreRefused(t *testing.T) {
	packed := func(content []byte) []Reply {
		var out bytes.Buffer
		compressor := gzip.NewWriter(&out)
		_, _ = compressor.Write(content) // a buffer never fails
		_ = compressor.Close()
		return []Reply{{State: ReplyDone, Part: &Part{Data: out.Bytes()}}}
	}
	gap, _ := RepliesFor(noise(200_000))
	var endless []Reply
	for offset := 0; offset <= MaxLongResultBytes; offset += MaxResultBytes {
		endless = append(endless, Reply{State: ReplyWorking, Part: &Part{Offset: offset, Data: make([]byte, MaxResultBytes)}})
	}
	for i, c := range []struct {
		replies []Reply
		want    string
	}{
		{slices.Delete(gap, 1, 2), "missing"},
		{endless, "limit of 2 MiB"},
		{packed(bytes.Repeat([]byte("1"), 8*MaxLongResultBytes)), "limit of 2 MiB"},
		{packed([]byte("{")), "damaged"},
		{[]Reply{{State: ReplyDone, Part: &Part{Data: []byte("{}")}}}, "damaged"},
		{[]Reply{{State: ReplyWorking, Part: &Part{Data: make([]byte, MaxResultBytes+1)}}}, "limit of 32 KiB"},
	} {
		if got := assemble(c.replies...); got.State != ReplyRefused || !strings.Contains(got.Text, c.want) {
			t.Errorf("case %d: got %s %q, want %q", i, got.State, got.Text, c.want)
		}
	}
}

func FuzzParts(f *testing.F) {
	replies, _ := RepliesFor(json.RawMessage(`"` + strings.Repeat("a", MaxResultBytes) + `"`))
	f.Add([]byte{}, 0, replies[0].Part.Data)
	f.Fuzz(func(t *testing.T, first []byte, offset int, last []byte) {
		got := assemble(Reply{State: ReplyWorking, Part: &Part{Data: first}}, Reply{State: ReplyDone, Part: &Part{Offset: offset, Data: last}})
		if got.State == ReplyDone && (!json.Valid(got.Result) || len(got.Result) > MaxLongResultBytes) {
			t.Errorf("took %.100q", got.Result)
		}
	})
}
