package link

import (
	"strings"
	"testing"
)

func TestARemovedDeviceNeedsALaterTokenUnderAnyKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	image := s.token(5)
	unused := s.token(5)
	state := t.TempDir()
	enrol := func(state, token, name string) error {
		_, err := Enroll(t.Context(), state, token, name)
		return err
	}
	must(t, enrol(state, image, "a"))
	var out strings.Builder
	must(t, s.edgectl(&out, "remove", "a"))
	if !strings.Contains(out.String(), "Closed token") || !strings.Contains(out.String(), "--uses 4") {
		t.Errorf("remove said %q", &out)
	}
	wantError(t, enrol(state, image, "a"), "was removed", "edgectl token")
	wantError(t, enrol(state, unused, "a"), "was removed")
	wantError(t, enrol(t.TempDir(), image, "a"), "was closed")
	must(t, enrol(state, s.token(1), "a"))

	must(t, enrol(t.TempDir(), unused, "b"))
	must(t, s.edgectl(&out, "remove", "b", "--keep-tokens"))
	if !strings.Contains(out.String(), "stays open") {
		t.Errorf("remove said %q", &out)
	}
	must(t, enrol(t.TempDir(), unused, "c"))
}
