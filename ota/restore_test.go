package ota_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/internal/durable"
	"edged/ota"
	"edged/ota/keyring"
	"edged/ota/repository"
	"edged/ota/signing"
	"edged/ota/trust"
)

// site is a world whose controller and operator have folders and clocks of their own, and can be restored apart.
type site struct {
	*world
	controller string
	clock      *testClock // the controller's and the operator's
	realTime   *testClock // the device's
}

func newSite(t testing.TB) *site {
	s := &site{world: &world{t: t, keys: t.TempDir(), storeDir: t.TempDir()}, controller: t.TempDir()}
	s.clock = &testClock{time.Now()}
	s.realTime = &testClock{time.Now()}
	must(t, repository.Create(filepath.Join(s.controller, "repository"), s.controller, s.keys, ""))
	s.start()
	must(t, ota.TrustRoot(s.storeDir, s.repo.Root()))
	s.reboot()
	return s
}

func (s *site) start() {
	s.t.Helper()
	s.pass(time.Minute)
	var err error
	s.repoDir = filepath.Join(s.controller, "repository")
	s.repo, err = repository.OpenWithClock(s.repoDir, s.controller, s.clock.now)
	must(s.t, err)
	s.useFolder(s.keys)
}

func (s *site) useFolder(dir string) {
	s.t.Helper()
	s.keys = dir
	var err error
	s.signer, err = signing.OpenSigner(dir, "")
	must(s.t, err)
	s.signer.SetClock(s.clock.now)
}

func (s *site) reboot() {
	s.reopenStore()
	s.store.SetClock(s.realTime.now)
}

func (s *site) pass(d time.Duration) {
	s.clock.move(d)
	s.realTime.move(d)
}

func copyOf(t testing.TB, dir string) string {
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// backUp returns what restores the controller, and with it the operator's folder or not.
func (s *site) backUp() (restore func(withOperator bool)) {
	controller := copyOf(s.t, s.controller)
	keys := copyOf(s.t, s.keys)
	s.pass(time.Minute)
	return func(withOperator bool) {
		s.controller = copyOf(s.t, controller)
		if withOperator {
			s.keys = copyOf(s.t, keys)
		}
		s.start()
	}
}

func (s *site) ring(keyFiles ...string) *keyring.Ring {
	ring, err := keyring.Open(s.keys, "", keyFiles...)
	must(s.t, err)
	ring.Clock = s.clock.now
	return ring
}

func (s *site) change(edit func(*keyring.Draft) error) {
	s.t.Helper()
	_, err := s.ring().Change(s.t.Context(), s.repo, edit)
	must(s.t, err)
}

func (s *site) rotate(roles ...string) {
	s.t.Helper()
	for _, role := range roles {
		s.change(func(d *keyring.Draft) error { return d.Rotate(role) })
	}
}

func (s *site) unsign(version string) {
	s.t.Helper()
	s.change(func(d *keyring.Draft) error { return d.Unsign("m", version) })
}

// report does what a device and the relay do on connecting.
func (s *site) report() {
	s.t.Helper()
	held := s.store.Metadata()
	for asked := int64(0); ; {
		from, err := s.repo.Report(held)
		must(s.t, err)
		if from <= asked {
			return
		}
		asked = from
		held.Roots = s.store.RootsFrom(from)
	}
}

func (s *site) push(version string) (ota.Release, error) {
	return s.signer.Publish(s.t.Context(), s.repo, draftOf(s.t, version, []byte(version)), nil)
}

// deliver pushes a release, and has the device take an assignment and install it.
func (s *site) deliver(version string) ota.Release {
	s.t.Helper()
	r, err := s.push(version)
	must(s.t, err)
	s.repo.Witness(s.store.Sequence())
	must(s.t, s.accept(s.assignment("me", s.repo.Next())))
	s.wantStaged(r, []byte(version))
	return r
}

func (s *site) wantListed(versions ...string) {
	s.t.Helper()
	state, err := s.repo.State(s.t.Context())
	must(s.t, err)
	list, err := trust.ParseTargets(s.ring().Root, state.Targets)
	must(s.t, err)
	var listed []string
	for name := range list.Signed.Targets {
		listed = append(listed, strings.TrimSuffix(strings.TrimPrefix(name, "m/"), ".json"))
	}
	slices.Sort(listed)
	if !slices.Equal(listed, versions) {
		s.t.Fatalf("the list has %q, want %q", listed, versions)
	}
}

func eitherFolder(t *testing.T, test func(t *testing.T, withOperator bool)) {
	t.Run("the operator's folder survives", func(t *testing.T) { test(t, false) })
	t.Run("the operator's folder is restored", func(t *testing.T) { test(t, true) })
}

func TestTheFirstPushAfterARestoreWorksUnreported(t *testing.T) {
	eitherFolder(t, func(t *testing.T, withOperator bool) {
		s := newSite(t)
		first := s.deliver("1")
		restore := s.backUp()
		s.deliver("2")
		replayed, err := fs.ReadFile(s.repo, trust.TimestampPath)
		must(t, err)
		assignment := s.assignment("me", s.repo.Next())
		bundle := s.bundle("3", nil)
		restore(withOperator)

		s.deliver("1")
		must(t, s.take(s.bundle("4", nil)))
		wantError(t, s.accept(assignment), "replay")
		wantError(t, s.take(bundle), "replay")
		wantError(t, s.store.Stage(t.Context(), s.tampered("timestamp", func([]byte) []byte { return replayed }), first), "stale")
	})
}

func TestAReportBringsARestoredControllerPastAClockThatWasAhead(t *testing.T) {
	eitherFolder(t, func(t *testing.T, withOperator bool) {
		s := newSite(t)
		first := s.deliver("1")
		unsigned := s.deliver("bad")
		restore := s.backUp()
		s.clock.move(365 * day)
		s.unsign("bad")
		s.deliver("2")
		s.clock.move(-365 * day)
		restore(withOperator)

		wantError(t, s.stage(first), "stale")
		s.report()
		must(t, s.stage(first))
		wantError(t, s.stage(unsigned), "has unsigned it")
		if warnings := s.repo.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "later list") {
			t.Errorf("warned %q", warnings)
		}
		s.deliver("3")
		must(t, s.take(s.bundle("4", nil)))
		if warnings := s.repo.Warnings(); len(warnings) != 0 {
			t.Errorf("warned %q", warnings)
		}
	})
}

func TestASurvivingFolderBringsBackTheNumbersForADeviceWithoutANetwork(t *testing.T) {
	s := newSite(t)
	restore := s.backUp()
	s.clock.move(365 * day)
	must(t, s.take(s.bundle("1", nil)))
	s.clock.move(-365 * day)
	restore(false)
	must(t, s.take(s.bundle("2", nil)))
}

func TestALyingDeviceCausesFewSignatures(t *testing.T) {
	s := newSite(t)
	foreignRoot := newWorld(t).repo.Root()
	signed := 0
	for range 100 {
		before := s.head().Version
		_, err := s.repo.Report(ota.Metadata{Timestamp: before + 1, Roots: [][]byte{foreignRoot, nil}})
		must(t, err)
		if s.head().Version != before {
			signed++
		}
	}
	const burst = 10
	if signed != burst {
		t.Errorf("signed %d timestamps", signed)
	}
	_, err := s.repo.Report(ota.Metadata{Root: 1 << 62, Timestamp: 1 << 62, List: 1 << 62})
	must(t, err)
	s.deliver("1")
}

func TestTheNextPushOrBundleMendsAWrongClock(t *testing.T) {
	for _, wrong := range []time.Time{time.Unix(0, 0), time.Now().Add(-365 * day), time.Now().Add(365 * day), time.Unix(1<<32, 0)} {
		s := newSite(t)
		s.deliver("1")
		s.clock.reading = wrong
		must(t, s.repo.Renew())
		r := s.publish("2", nil)
		underWrongClock := s.bundle("3", nil)
		// Whether these work depends on the clock, but nothing that they leave behind may harm.
		_ = s.stage(r)
		_ = s.take(underWrongClock)

		s.pass(time.Hour)
		s.clock.reading = s.realTime.reading
		s.start()
		s.reboot()
		must(t, s.take(s.bundle("4", nil)))
		if s.take(underWrongClock) == nil {
			t.Errorf("a bundle from %s was replayed", wrong)
		}
		must(t, s.stage(r))
		s.deliver("5")
	}
}

func TestTheNextPushMendsAFleetMadeIn1970(t *testing.T) {
	s := newSite(t)
	expired := trust.Clock(func() time.Time { return time.Unix(0, 0) }).Expiry(trust.OfflineLifetime)
	onlineKey, err := keyring.Load(filepath.Join(s.controller, onlineKeyFile), "")
	must(t, err)
	root, err := keyring.NewRoot(s.key(keyring.Root), s.key(keyring.Targets), onlineKey, expired)
	must(t, err)
	must(t, errors.Join(trust.Put(s.keys, trust.RootFile, root), trust.Put(s.repoDir, trust.Path("root", 1), root), ota.TrustRoot(s.storeDir, root)))
	s.start()
	s.deliver("1")
}

func TestNoRottedDigitLocksADeviceOut(t *testing.T) {
	s := newSite(t)
	s.rotate(keyring.Online)
	r := s.deliver("1")
	bundle := s.bundle("1", []byte("1"))
	dir := filepath.Join(s.storeDir, "metadata")
	for name, field := range map[string]string{"clock.json": `"unix":`, "timestamp.json": `"version":`, "snapshot.json": `"version":`,
		"targets.json": `"version":`, "root.json": `"version":`, "root.json.spare": `"version":`, "roots.json": `"roots":["`} {
		whole, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		rotted := slices.Clone(whole)
		rotted[strings.LastIndex(string(whole), field)+len(field)] = '9'
		must(t, os.WriteFile(filepath.Join(dir, name), rotted, 0o600))
		s.reboot()
		must(t, s.take(bundle))
		must(t, s.stage(r))
		after, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || string(after) == string(rotted) {
			t.Errorf("%s was not mended: %v", name, err)
		}
	}
}

func TestADeviceFollowsKeysOnAFullDisk(t *testing.T) {
	s := newSite(t)
	r := s.deliver("1")
	revoked := s.assignment("me", s.repo.Next())
	s.rotate(keyring.Online, keyring.Targets)
	stop := durable.Observe(filepath.Join(s.storeDir, "metadata"), &failAfter{})
	must(t, s.accept(s.assignment("me", s.repo.Next())))
	must(t, s.stage(r))
	wantError(t, s.accept(revoked), "a revoked one")
	stop()
	must(t, s.store.FollowKeys(t.Context(), s.source))
	held := s.store.Metadata()
	s.reboot()
	if got := s.store.Metadata(); got.Root != 3 || got.List != held.List || got.Timestamp != held.Timestamp {
		t.Errorf("the device stored %+v of %+v", got, held)
	}
}

func TestAPushAfterARestoreKeepsWhatWasSignedAndUnsigned(t *testing.T) {
	s := newSite(t)
	s.deliver("1")
	s.deliver("bad")
	restore := s.backUp()
	s.deliver("2")
	s.unsign("bad")
	restore(false)
	s.deliver("3")
	s.wantListed("1", "2", "3")
	s.deliver("2") // whose files the restore lost
}

func TestTwoFoldersMergeWhatTheyBuiltOnDifferentLists(t *testing.T) {
	s := newSite(t)
	for _, version := range []string{"1", "2", "3"} {
		s.deliver(version)
	}
	first, second := s.keys, copyOf(t, s.keys)
	restore := s.backUp()
	s.unsign("1")
	s.deliver("a")
	restore(false)

	s.useFolder(second)
	s.unsign("2")
	s.deliver("b")
	s.useFolder(first)
	s.deliver("c")
	s.wantListed("3", "a", "b", "c")

	// Without a fork, each takes the other's word, even for signing a release again.
	s.useFolder(second)
	s.deliver("1")
	s.unsign("a")
	s.useFolder(first)
	s.deliver("3")
	s.wantListed("1", "3", "b", "c")
}

// hoarder claims to refuse a list, after offering a high number for it, and keeps it.
type hoarder struct {
	*repository.Repository
	list, index []byte
}

func (h *hoarder) State(ctx context.Context) (keyring.State, error) {
	state, err := h.Repository.State(ctx)
	state.Next += 1 << 40
	return state, err
}

func (h *hoarder) Publish(_ context.Context, list, index []byte) error {
	h.list = list
	h.index = index
	return errors.New("the disk is full")
}

func TestAPushThatFailedAfterSigningLeavesNothingToReplay(t *testing.T) {
	s := newSite(t)
	s.deliver("bad")
	h := &hoarder{Repository: s.repo}
	_, err := s.signer.Publish(t.Context(), h, draftOf(t, "1", []byte("other")), nil)
	wantError(t, err, "the disk is full")
	s.unsign("bad")
	s.deliver("1")
	s.wantListed("1")
	kept, err := trust.ParseTargets(s.ring().Root, h.list)
	must(t, err)
	if held := s.store.Metadata().List; kept.Signed.Version >= held {
		t.Errorf("the refused list %d outranks the device's %d", kept.Signed.Version, held)
	}
}

func TestAListThatMissedAnotherIsRefusedWhateverItsNumber(t *testing.T) {
	s := newSite(t)
	h := &hoarder{Repository: s.repo}
	first := s.keys
	s.useFolder(copyOf(t, first))
	_, err := s.signer.Publish(t.Context(), h, draftOf(t, "1", nil), nil)
	wantError(t, err, "the disk is full")
	s.useFolder(first)
	s.deliver("2")
	wantError(t, s.repo.Publish(t.Context(), h.list, h.index), "another push finished first")
}

// unsignByOnes changes the list as the first release of edgectl does.
func (s *site) unsignByOnes(version string) []byte {
	data, err := s.repo.Targets(s.t.Context())
	must(s.t, err)
	list, err := trust.ParseTargets(s.ring().Root, data)
	must(s.t, err)
	delete(list.Signed.Targets, "m/"+version+".json")
	list.Signed.Version++
	data, err = keyring.Sign(list, s.key(keyring.Targets))
	must(s.t, err)
	return data
}

// uncounted offers no number for the next list, like the first release's controller.
type uncounted struct{ *repository.Repository }

func (u uncounted) State(ctx context.Context) (keyring.State, error) {
	state, err := u.Repository.State(ctx)
	state.Next = 0
	return state, err
}

func TestSignersThatCountByOnesWorkAlongside(t *testing.T) {
	s := newSite(t)
	s.deliver("1")
	s.deliver("2")
	overtaken := s.unsignByOnes("2")
	must(t, s.repo.Amend(nil, s.unsignByOnes("1")))
	wantError(t, s.repo.Amend(nil, overtaken), "has changed since")
	before := s.head().TargetsVersion
	_, err := s.signer.Publish(t.Context(), uncounted{s.repo}, draftOf(t, "3", nil), nil)
	must(t, err)
	if after := s.head().TargetsVersion; after != before+1 {
		t.Errorf("offered no number, the signer went from %d to %d", before, after)
	}
	s.wantListed("2", "3")
}

func TestASecondSignerRefusesToBringBackWhatWasUnsigned(t *testing.T) {
	s := newSite(t)
	s.deliver("bad")
	restore := s.backUp()
	s.unsign("bad")
	second := s.ring()
	restore(true)
	d, err := s.ring().Begin(t.Context(), s.repo)
	must(t, err)
	d.Renew()
	p, err := d.Propose()
	must(t, err)
	_, err = second.Endorse(&p)
	wantError(t, err, `would sign "m bad" again`)
}
