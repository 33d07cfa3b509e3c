package ota_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/durable"
	"edged/ota"
	"edged/ota/keyring"
	"edged/ota/trust"
)

func TestAPushCatchesUpWithRotationsAfterTheBackup(t *testing.T) {
	for _, rotated := range []string{"online", "targets", "root", "online targets online", "root online targets"} {
		t.Run(rotated, func(t *testing.T) {
			eitherFolder(t, func(t *testing.T, withOperator bool) {
				s := newSite(t)
				s.deliver("1")
				restore := s.backUp()
				absent := copyOf(t, s.storeDir)
				s.rotate(strings.Fields(rotated)...)
				s.deliver("2")
				restore(withOperator)
				if withOperator {
					s.report()
					s.start()
				}
				if withOperator && strings.HasPrefix(rotated, "root ") {
					_, err := s.push("3")
					wantError(t, err, "nothing can reach the devices that followed")
					return
				}
				s.deliver("3")
				must(t, s.take(s.bundle("4", nil)))
				if warnings := s.repo.Warnings(); len(warnings) != 0 {
					t.Errorf("warned %q", warnings)
				}
				s.storeDir = absent
				s.reboot()
				s.deliver("1")
			})
		})
	}
}

func TestARestoredControllerWarnsAndRefusesToFork(t *testing.T) {
	s := newSite(t)
	r := s.deliver("1")
	restore := s.backUp()
	s.rotate(keyring.Online)
	s.deliver("2")
	restore(true)
	d, err := s.ring().Begin(t.Context(), s.repo)
	must(t, err)
	d.Renew()
	fork, err := d.Propose()
	must(t, err)
	must(t, s.ring().Complete(&fork))

	s.report()
	wantError(t, s.repo.Amend(fork.Root, fork.Targets), "edgectl keys recover")
	_, err = s.repo.SealBundle(r, nil, day)
	wantError(t, err, "edgectl keys recover")
	if warnings := s.repo.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "change of keys") {
		t.Errorf("warned %q", warnings)
	}
}

func TestAForkMadeBeforeDevicesReportedIsJoinedWithoutRevivingKeys(t *testing.T) {
	for _, rotations := range [][2]string{{"targets", "online"}, {"online", "targets"}, {"online", "online"}, {"online online", "targets"}} {
		s := newSite(t)
		s.deliver("1")
		first := s.ring().Root
		restore := s.backUp()
		other := copyOf(t, s.storeDir)
		s.rotate(strings.Fields(rotations[0])...)
		s.deliver("2")
		restore(true)
		s.rotate(rotations[1])
		s.report()
		s.deliver("3")
		for role, name := range map[string]string{"targets": "targets", "timestamp": "online"} {
			revived := trust.Vouches(s.ring().Root, role, trust.KeysOf(first, role)[0])
			if revived && strings.Contains(rotations[0]+rotations[1], name) {
				t.Errorf("after %q, the first %s key is trusted again", rotations, name)
			}
		}
		s.storeDir = other
		s.reboot()
		s.deliver("4")
	}
}

func TestRecoveryDoesNotSignWhatOnlyARevokedKeyVouchesFor(t *testing.T) {
	for _, remembers := range []bool{true, false} {
		s := newSite(t)
		s.deliver("1")
		operator := s.keys
		s.useFolder(copyOf(t, operator))
		s.deliver("stolen")
		s.useFolder(operator)
		restore := s.backUp()
		s.rotate(keyring.Targets)
		s.deliver("2")
		restore(true)
		want := []string{"1", "3"}
		if !remembers {
			must(t, os.Remove(filepath.Join(s.keys, "releases.json")))
			want = []string{"3"}
		}
		s.report()
		s.deliver("3")
		s.wantListed(want...)
	}
}

func TestRecoveryWithARootKeyThatIsKeptElsewhere(t *testing.T) {
	for _, byProposal := range []bool{false, true} {
		s := newSite(t)
		offline := filepath.Join(t.TempDir(), "root.key")
		s.deliver("1")
		restore := s.backUp()
		s.rotate(keyring.Online, keyring.Targets)
		s.deliver("2")
		restore(true)
		must(t, os.Rename(filepath.Join(s.keys, "root.key"), offline))
		s.start()
		s.report()
		_, err := s.push("3")
		wantError(t, err, "run 'edgectl keys recover --key FILE'")
		if byProposal {
			s.recoverByProposal(offline)
		} else {
			_, err = s.ring(offline).Recover(t.Context(), s.repo)
			must(t, err)
		}
		s.deliver("3")
		s.wantListed("1", "3")
	}
}

func (s *site) recoverByProposal(rootKey string) {
	_, err := s.ring().Recover(s.t.Context(), s.repo)
	pending, ok := errors.AsType[*keyring.Pending](err)
	if !ok {
		s.t.Fatalf("got %v, want a proposal", err)
	}
	p, err := keyring.LoadProposal(pending.Path)
	must(s.t, err)
	beside, _, err := keyring.OpenBeside(rootKey, "", p)
	must(s.t, err)
	must(s.t, beside.Follow(p.Base.Roots))
	_, err = beside.Endorse(&p)
	must(s.t, err)
	must(s.t, p.Save(pending.Path))
	_, err = s.ring().Submit(s.t.Context(), s.repo, pending.Path)
	must(s.t, err)
}

func TestAbandoningLostKeysLetsTheRestOfTheFleetGoOn(t *testing.T) {
	s := newSite(t)
	restore := s.backUp()
	absent := copyOf(t, s.storeDir)
	s.rotate(keyring.Root, keyring.Online)
	s.deliver("1")
	restore(true)
	wantError(t, s.repo.AbandonLaterRoots(), "nothing to abandon")
	s.report()
	must(t, s.repo.AbandonLaterRoots())
	s.start()
	s.report()
	s.storeDir = absent
	s.reboot()
	s.deliver("2")
}

func TestADeviceEnrolledAfterRotationsHandsUpTheWholeChain(t *testing.T) {
	s := newSite(t)
	restore := s.backUp()
	for range 16 { // more than one report carries
		s.rotate(keyring.Online)
	}
	s.storeDir = t.TempDir()
	must(t, ota.TrustRoot(s.storeDir, s.repo.Root()))
	s.reboot()
	must(t, s.store.FollowKeys(t.Context(), s.source))
	if roots := s.store.RootsFrom(2); len(roots) >= 16 {
		t.Fatalf("%d roots fit in one report", len(roots))
	}
	restore(true)
	s.report()
	s.deliver("1")
}

func TestAnInterruptedRecoveryIsFinishedByTheNextPush(t *testing.T) {
	s := newSite(t)
	s.deliver("1")
	restore := s.backUp()
	s.rotate(keyring.Online, keyring.Targets)
	s.deliver("2")
	device := s.storeDir
	for steps, finished := 0, false; !finished; steps += 3 {
		s.storeDir = copyOf(t, device)
		s.reboot()
		restore(true)
		s.report()
		stop := durable.Observe(s.controller, &failAfter{steps})
		_, err := s.ring().Recover(t.Context(), s.repo)
		finished = err == nil
		stop()
		s.start()
		must(t, s.store.FollowKeys(t.Context(), s.source))
		s.report()
		s.deliver("3")
		s.wantListed("1", "3")
	}
}
