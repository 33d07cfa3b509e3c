package requests

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"edged/fleet/internal/api"
	"edged/fleet/internal/devices"
	"edged/internal/protocol"
	"edged/internal/testenv"
	"edged/ota/repository"
)

func TestMain(m *testing.M) {
	// The compressor makes its channels on first use, which must not be inside a synctest bubble.
	dir, _ := os.MkdirTemp("", "requests")
	_ = repository.Scratch(dir).Put([][]byte{make([]byte, 999)})
	_ = os.RemoveAll(dir)
	testenv.RunWithoutLeaks(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one that says %q", err, words)
	}
}

// bench is a table whose devices are named as their IDs are. All take requests but "old", and all are online but "away".
type bench struct {
	*Table
	t          *testing.T
	reconnects atomic.Int32
	stop       func()
}

func inBubble(t *testing.T, test func(*testing.T, *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t}
		sign := func(r protocol.Request) ([]byte, error) { return json.Marshal(r) }
		b.Table = New(t.TempDir(), b.device, sign, slog.New(slog.DiscardHandler))
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { b.Run(ctx) })
		b.stop = func() {
			cancel()
			running.Wait()
		}
		defer b.stop()
		test(t, b)
	})
}

func (b *bench) device(name string) (*devices.Device, error) {
	d := &devices.Device{Online: name != "away"}
	d.ID = name
	d.Name = name
	d.Status.Session = fmt.Sprint(b.reconnects.Load())
	if name != "old" {
		d.Status.Requests = []string{protocol.RequestPing}
	}
	return d, nil
}

var (
	ping     = api.NewRequest{Kind: protocol.RequestPing}
	content  = []byte("weights")
	blobPath = fmt.Sprintf("blobs/%.1x/%[1]x", sha256.Sum256(content))
)

func (b *bench) send(device string) (id string) {
	opened, err := b.Open(device, ping)
	must(b.t, err)
	must(b.t, b.Put(opened.ID, [][]byte{content}))
	_, err = b.Send(opened.ID, nil)
	must(b.t, err)
	return opened.ID
}

// follow asks after a request for that long, as its operator would.
func (b *bench) follow(id string, seconds int) (r api.Request) {
	for range seconds {
		time.Sleep(time.Second)
		synctest.Wait()
		var err error
		r, err = b.Get(id)
		must(b.t, err)
	}
	return r
}

func (b *bench) reply(device, id string, reply protocol.Reply) bool {
	return b.Hear(device, protocol.RequestPath(id, protocol.ReplyName), reply)
}

func (b *bench) wantFolders(count int) {
	b.t.Helper()
	if folders, err := os.ReadDir(b.dir); err != nil || len(folders) != count {
		b.t.Errorf("the controller holds %v (%v), want %d", folders, err, count)
	}
}

func TestWhatADeviceCannotTakeIsRefusedAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bench) {
		open := func(device string, wanted api.NewRequest) error {
			_, err := b.Open(device, wanted)
			return err
		}
		wantError(t, open("away", ping), "away is offline")
		wantError(t, open("old", ping), "too old to take requests")
		wantError(t, open("pi", api.NewRequest{Kind: "reboot"}), `takes the requests ping, but not "reboot"`)
		wantError(t, open("pi", api.NewRequest{Kind: protocol.RequestPing, Arguments: make([]byte, protocol.MaxArgumentBytes+1)}), "limit of 8 KiB")
		for i := range maxOpen {
			must(t, open(fmt.Sprint(i), ping))
		}
		wantError(t, open("0", ping), "busy with another request")
		wantError(t, open("pi", ping), "already holds 64 requests")
	})
}

func TestOnlyItsOwnDeviceMayFetchOrReplyToARequest(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bench) {
		id := b.send("pi")
		_, err := fs.ReadFile(b.Files("pi"), protocol.RequestPath(id, blobPath))
		must(t, err)
		for device, name := range map[string]string{"other": blobPath, "pi": "../" + id} {
			if _, err := b.Files(device).Open(protocol.RequestPath(id, name)); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s opened %s: %v", device, name, err)
			}
		}
		if b.reply("other", id, protocol.Reply{State: protocol.ReplyDone}) {
			t.Error("another device replied")
		}
		wantError(t, b.Put(id, [][]byte{content}), "no longer open")
	})
}

func TestARequestIsRepeatedUntilItsReplyAndKeepsItsResult(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bench) {
		id := b.send("pi")
		b.follow(id, 2)
		b.reply("pi", id, protocol.Reply{State: protocol.ReplyWorking, Text: "\x1b[2J"})
		if r := b.follow(id, 5); len(b.Outbox()) != 3 || strings.Contains(r.Text, "\x1b") {
			t.Errorf("it was sent %d times, and says %q", len(b.Outbox()), r.Text)
		}
		b.reply("pi", id, protocol.Reply{State: protocol.ReplyDone, Result: json.RawMessage("7")})
		b.reply("pi", id, protocol.Reply{State: protocol.ReplyWorking})
		if r := b.follow(id, 100); r.State != protocol.ReplyDone || string(r.Result) != "7" {
			t.Errorf("got %+v", r)
		}

		id = b.send("pi")
		b.reply("pi", id, protocol.Reply{State: protocol.ReplyDone, Result: make([]byte, protocol.MaxResultBytes+1)})
		if r := b.follow(id, 1); r.State != protocol.ReplyRefused || r.Result != nil {
			t.Errorf("an oversized result is %s", r.State)
		}
	})
}

func TestADeviceThatLeavesOrFallsSilentIsNoticed(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bench) {
		wantLost := func(r api.Request, words string) {
			t.Helper()
			if r.State != api.RequestLost || !strings.Contains(r.Text, words) {
				t.Errorf("got %+v, want it lost with %q", r, words)
			}
		}
		wantLost(b.follow(b.send("pi"), 16), "did not reply within 15s")
		id := b.send("pi")
		b.reply("pi", id, protocol.Reply{State: protocol.ReplyWorking})
		wantLost(b.follow(id, 61), "stopped replying")
		id = b.send("pi")
		b.reconnects.Add(1)
		wantLost(b.follow(id, 1), "lost its connection")
	})
}

func TestFilesGoWithTheirOperatorOrTheirController(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bench) {
		closed, abandoned := b.send("a"), b.send("b")
		b.wantFolders(2)
		b.Close(closed)
		b.wantFolders(1)
		time.Sleep(lease + 2*tendEvery)
		b.wantFolders(0)
		if b.reply("b", abandoned, protocol.Reply{State: protocol.ReplyWorking}) {
			t.Error("the device is told to go on")
		}
		b.send("c")
		b.stop()
		b.wantFolders(0)
	})
}

func FuzzReply(f *testing.F) {
	f.Add([]byte(`{"v":1,"id":8,"path":"requests/R/reply","reply":{"state":"done","text":"\u001b","result":{"latency_ms":-1,"device":"a\nb"}}}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		var fetch protocol.Fetch
		if protocol.Decode(payload, &fetch) != nil || fetch.Reply == nil {
			return
		}
		fetch.Reply.Bound()
		if _, err := json.Marshal(api.Request{Reply: *fetch.Reply}); err != nil {
			t.Errorf("the operator cannot be shown it: %v", err)
		}
		var timing protocol.Timing
		_ = json.Unmarshal(fetch.Reply.Result, &timing) // whatever it has read must be bounded
		timing.Bound()
		if text := fetch.Reply.Text + timing.Device + timing.Backend + timing.NoRoom + timing.Failure; strings.ContainsFunc(text, unicode.IsControl) || timing.LatencyMs < 0 {
			t.Errorf("it let through %q and %g ms", text, timing.LatencyMs)
		}
	})
}
