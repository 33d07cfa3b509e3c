package requests

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

func (b *bench) leave(device string) (id string) {
	opened, err := b.Open(device, api.NewRequest{Kind: protocol.RequestPing, Unattended: true})
	must(b.t, err)
	return opened.ID
}

func (b *bench) say(device, id string, replies ...protocol.Reply) {
	b.t.Helper()
	for _, reply := range replies {
		if !b.Hear(device, protocol.RequestPath(id, protocol.ReplyName), reply) {
			b.t.Fatalf("the request to %s is gone", device)
		}
	}
}

func TestAnUnattendedRequestGoesOnAndItsLongResultIsKeptAWhile(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bench) {
		id := b.leave("pi")
		if sent := <-b.Outbox(); sent.Device != "pi" {
			t.Errorf("sent %+v", sent)
		}
		for range 300 {
			time.Sleep(time.Second)
			b.say("pi", id, protocol.Reply{State: protocol.ReplyWorking})
		}
		_, err := b.Open("pi", ping)
		wantError(t, err, "pi is busy with another request, ping, made 5m ago")
		result := json.RawMessage(`"` + strings.Repeat("a", 100_000) + `"`)
		replies, err := protocol.RepliesFor(result)
		must(t, err)
		b.say("pi", id, replies...)

		time.Sleep(keptFor - time.Second)
		if kept := b.Unattended("pi"); len(kept) != 1 || len(kept[0].Result) != len(result) || len(b.Unattended("other")) != 0 {
			t.Errorf("kept %d", len(kept))
		}
		time.Sleep(3 * time.Second)
		synctest.Wait()
		if len(b.Unattended("pi")) != 0 {
			t.Error("the result is kept for ever")
		}
	})
}

func TestKeptResultsGiveWayToNewRequests(t *testing.T) {
	inBubble(t, func(t *testing.T, b *bench) {
		done := protocol.Reply{State: protocol.ReplyDone}
		b.say("pi", b.leave("pi"), done)
		again := b.leave("pi")
		b.say("pi", again, done)
		if kept := b.Unattended("pi"); len(kept) != 1 || kept[0].ID != again {
			t.Errorf("kept %+v", kept)
		}
		for i := range maxOpen {
			time.Sleep(time.Millisecond)
			b.say(fmt.Sprint(i), b.leave(fmt.Sprint(i)), done)
		}
		if len(b.Unattended("pi")) != 0 || len(b.Unattended("0")) != 1 {
			t.Error("another than the oldest gave way")
		}
	})
}
