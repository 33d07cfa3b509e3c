package link

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edged/internal/protocol/enroll"
)

func TestEnrolmentOutcomes(t *testing.T) {
	t.Parallel()
	s, other := newSite(t), newSite(t)
	join := func(dir, token, name string) (string, error) { return Enroll(t.Context(), dir, token, name) }
	refused := func(token, name string, words ...string) {
		t.Helper()
		dir := t.TempDir()
		_, err := join(dir, token, name)
		wantError(t, err, words...)
		if Enrolled(dir) {
			t.Errorf("enrolled despite %v", err)
		}
	}
	brief, err := s.Token(t.Context(), 1, time.Second)
	must(t, err)
	expired := time.Now().Add(2100 * time.Millisecond)

	dir, token := t.TempDir(), s.token(1)
	if name, err := join(dir, " "+token[:40]+"\r\n  "+strings.ToUpper(token[40:])+"\n", " Küche  1 "); err != nil || name != "Küche 1" {
		t.Fatalf("enrolled as %q, %v", name, err)
	}
	if info, err := os.Stat(filepath.Join(dir, keyFile)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key is not private: %v, %v", info, err)
	}
	if name, err := join(dir, token, ""); err != nil || name != "Küche 1" {
		t.Errorf("a repeat gave %q, %v", name, err)
	}
	_, err = join(dir, s.token(1), "renamed")
	wantError(t, err, `already enrolled as "Küche 1"`)
	_, err = join(dir, other.token(1), "")
	wantError(t, err, "another fleet")

	refused(token, "second", "used up")
	refused(token[:len(token)-3], "second", "incomplete")
	fresh := s.token(1)
	refused(fresh, "KÜCHE 1", "is taken", "edgectl remove")
	refused(fresh, "a/#", "cannot name a device")

	alter := func(change func(*enroll.Token)) string {
		parsed, err := enroll.ParseToken(s.token(1))
		must(t, err)
		change(&parsed)
		return parsed.String()
	}
	refused(alter(func(t *enroll.Token) { t.Secret[0]++ }), "x", "does not know this token")
	refused(alter(func(t *enroll.Token) { t.Authority[0]++ }), "x", "not the controller that made the token")
	refused(alter(func(t *enroll.Token) { t.Root[0]++ }), "x", "signing root")

	first, err := join(t.TempDir(), fresh, "") // the refusals spent nothing
	must(t, err)
	if second, err := join(t.TempDir(), s.token(1), ""); err != nil || second == first || !strings.HasSuffix(second, "-2") {
		t.Errorf("two devices with one host name became %q and %q (%v)", first, second, err)
	}
	time.Sleep(time.Until(expired))
	refused(brief, "y", "expired")
}

func TestTokenAdmitsExactlyItsUsesUnderARace(t *testing.T) {
	t.Parallel()
	token := newSite(t).token(3)
	var admitted atomic.Int32
	var devices sync.WaitGroup
	for range 8 {
		devices.Go(func() {
			if _, err := Enroll(t.Context(), t.TempDir(), token, ""); err == nil {
				admitted.Add(1)
			}
		})
	}
	devices.Wait()
	if admitted.Load() != 3 {
		t.Errorf("admitted %d devices, want 3", admitted.Load())
	}
}

func TestRemovedDeviceIsCutOffAndItsNameIsFree(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := s.online("pi 1")
	must(t, s.remove("PI 1"))
	eventually(t, "turned away", func() bool { return strings.Contains(a.link.Status().Problem, "turned this device away") })
	if found := a.link.problems.All(); len(found) != 1 || !strings.Contains(found[0].Remedy, "enrol it again") {
		t.Errorf("the problems are %v", found)
	}
	wantError(t, s.remove("pi 1"), "no device is named")
	s.online("pi 1")
}
