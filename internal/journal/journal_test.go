package journal

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/coreos/go-systemd/v22/journal"

	"edged/internal/logqueue"
)

func TestAttributesBecomeFieldsAndAreNeverLost(t *testing.T) {
	var sent string
	var failure error
	var fallback strings.Builder
	queue := logqueue.New(&fallback)
	log := slog.New(handler{queue: queue, Handler: slog.NewTextHandler(&fallback, nil), fields: map[string]string{},
		send: func(message string, priority journal.Priority, fields map[string]string) error {
			sent = fmt.Sprint(priority, " ", message, " ", fields)
			return failure
		}}).With("model", "faces")

	log.Warn("no\nworker", "next-try", "in 1s")
	queue.Flush()
	if want := `4 no\nworker model=faces next-try="in 1s" map[EDGED_MODEL:faces EDGED_NEXT_TRY:in 1s]`; sent != want || fallback.Len() > 0 {
		t.Errorf("sent %s, and wrote %q", sent, &fallback)
	}
	failure = errors.New("no journal")
	log.Error("again")
	queue.Flush()
	if sent != "3 again model=faces map[EDGED_MODEL:faces]" || !strings.Contains(fallback.String(), "msg=again model=faces") {
		t.Errorf("sent %s, and wrote %q", sent, &fallback)
	}
}

func TestAStalledJournalHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resumed := make(chan struct{})
		sent := 0
		queue := logqueue.New(io.Discard)
		log := slog.New(handler{queue: queue, Handler: slog.NewTextHandler(io.Discard, nil), fields: map[string]string{},
			send: func(string, journal.Priority, map[string]string) error {
				<-resumed
				sent++
				return nil
			}})
		for range 3 {
			log.Info("waiting")
		}
		close(resumed)
		queue.Flush()
		if sent != 3 {
			t.Errorf("the journal got %d of 3 lines", sent)
		}
	})
}
