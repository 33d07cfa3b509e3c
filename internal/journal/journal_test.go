package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/coreos/go-systemd/v22/journal"
)

func TestAttributesBecomeFieldsAndAreNeverLost(t *testing.T) {
	var sent string
	var failure error
	var fallback strings.Builder
	log := slog.New(handler{Handler: slog.NewTextHandler(&fallback, nil), fields: map[string]string{},
		send: func(message string, priority journal.Priority, fields map[string]string) error {
			sent = fmt.Sprint(priority, " ", message, " ", fields)
			return failure
		}}).With("model", "faces")

	log.Warn("no\nworker", "next-try", "in 1s")
	if want := `4 no\nworker model=faces next-try="in 1s" map[EDGED_MODEL:faces EDGED_NEXT_TRY:in 1s]`; sent != want || fallback.Len() > 0 {
		t.Errorf("sent %s, and wrote %q", sent, &fallback)
	}
	failure = errors.New("no journal")
	if log.Error("again"); sent != "3 again model=faces map[EDGED_MODEL:faces]" || !strings.Contains(fallback.String(), "msg=again model=faces") {
		t.Errorf("sent %s, and wrote %q", sent, &fallback)
	}
}
