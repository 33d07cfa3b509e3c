package link

import "testing"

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
	removal, err := s.Remove(t.Context(), "a", false)
	if err != nil || !removal.TokensClosed || len(removal.Tokens) != 1 || removal.Tokens[0].UsesLeft != 4 {
		t.Errorf("the removal was %+v (%v)", removal, err)
	}
	wantError(t, enrol(state, image, "a"), "was removed", "edgectl token")
	wantError(t, enrol(state, unused, "a"), "was removed")
	wantError(t, enrol(t.TempDir(), image, "a"), "was closed")
	must(t, enrol(state, s.token(1), "a"))

	must(t, enrol(t.TempDir(), unused, "b"))
	removal, err = s.Remove(t.Context(), "b", true)
	if err != nil || removal.TokensClosed || len(removal.Tokens) != 1 {
		t.Errorf("the removal was %+v (%v)", removal, err)
	}
	must(t, enrol(t.TempDir(), unused, "c"))
}
