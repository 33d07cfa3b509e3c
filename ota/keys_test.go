package ota_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/durable"
	"edged/ota/internal/online"
	"edged/ota/keyring"
	"edged/ota/repository"
	"edged/ota/signing"
	"edged/ota/trust"
)

func (w *world) propose(change func(*keyring.Draft) error) (*keyring.Ring, *keyring.Draft, keyring.Proposal, error) {
	ring, err := keyring.Open(w.keys, "")
	must(w.t, err)
	targets, err := w.repo.Targets(w.t.Context())
	must(w.t, err)
	draft, err := ring.Draft(keyring.State{Roots: w.repo.Roots(), Targets: targets})
	must(w.t, err)
	must(w.t, change(draft))
	p, err := draft.Propose()
	must(w.t, err)
	err = ring.Complete(&p)
	return ring, draft, p, err
}

func (w *world) amend(change func(*keyring.Draft) error) {
	w.t.Helper()
	ring, draft, p, err := w.propose(change)
	must(w.t, err)
	must(w.t, w.repo.Amend(p.Root, p.Targets))
	must(w.t, errors.Join(ring.Follow(w.repo.Roots()), draft.Tidy()))
	w.signer, err = signing.OpenSigner(w.keys, "")
	must(w.t, err)
}

func (w *world) rotating(role string) func(*keyring.Draft) error {
	return func(d *keyring.Draft) error {
		if role != keyring.Online {
			return d.Rotate(role)
		}
		key, err := w.repo.NextOnlineKey()
		must(w.t, err)
		return d.ReplaceOnline(key)
	}
}

var roles = []string{keyring.Root, keyring.Targets, keyring.Online}

func TestDeviceReturnsAfterThreeYearsAndTwoRotationsOfEveryKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		must(t, w.stage(w.publish("1", nil)))
		must(t, w.accept(w.assignment("me", 1)))
		for range 2 {
			time.Sleep(548 * day)
			for _, role := range roles {
				w.amend(w.rotating(role))
			}
		}
		must(t, w.accept(w.assignment("me", 2)))
		w.wantStaged(w.publish("2", noise(5)), noise(5))
		if held := w.store.Metadata(); held.Root != 7 {
			t.Errorf("the device holds the root %d", held.Root)
		}
	})
}

func TestRevokedKeysSignNothing(t *testing.T) {
	w := newWorld(t)
	r := w.publish("1", nil)
	rootKey, targetsKey, onlineKey := w.key(keyring.Root), w.key(keyring.Targets), w.key(keyring.Online)
	stale := w.assignment("me", 9)
	for _, role := range roles {
		w.amend(w.rotating(role))
	}
	must(t, w.store.FollowKeys(t.Context(), w.source))
	wantError(t, w.accept(stale), "a revoked one")

	head, err := online.ReadHead(w.repoDir)
	must(t, err)
	targets, err := metadata.Targets().FromBytes(head.Targets)
	must(t, err)
	must(t, head.Advance(w.repoDir, onlineKey, 0, nil))
	wantError(t, w.stage(r), "timestamp metadata has no valid signature")
	head.Targets, err = keyring.Sign(targets, targetsKey)
	must(t, err)
	must(t, head.Advance(w.repoDir, w.key(keyring.Online), 0, nil))
	wantError(t, w.stage(r), "targets metadata has no valid signature")

	root, err := trust.ParseRoot(w.repo.Roots()[0])
	must(t, err)
	root.Signed.Version = 5
	forged, err := keyring.Sign(root, rootKey)
	must(t, err)
	wantError(t, w.repo.Amend(forged, nil), "root metadata has no valid signature")
	must(t, trust.Put(w.repoDir, trust.Path(metadata.ROOT, 5), forged))
	wantError(t, w.store.FollowKeys(t.Context(), w.source), "root metadata has no valid signature")
}

func TestRotationUndoesAThiefsUseOfAllTheNumbers(t *testing.T) {
	w := newWorld(t)
	r := w.publish("1", nil)
	must(t, w.accept(w.assignment("me", math.MaxInt64)))
	head, err := online.ReadHead(w.repoDir)
	must(t, err)
	ahead := head
	ahead.Version = 1 << 50
	must(t, ahead.Advance(w.repoDir, w.key(keyring.Online), 0, nil))
	must(t, w.stage(r))
	must(t, head.Advance(w.repoDir, w.key(keyring.Online), 0, nil))
	wantError(t, w.accept(w.assignment("me", 1)), "replay")
	wantError(t, w.stage(r), "stale")

	w.amend(w.rotating(keyring.Online))
	must(t, w.accept(w.assignment("me", 1)))
	must(t, w.stage(r))
}

func TestOneKeyIsNotEnoughForAThresholdOfTwo(t *testing.T) {
	w, second := newWorld(t), filepath.Join(t.TempDir(), "second.key")
	key, err := keyring.Generate(second, "")
	must(t, err)
	cosign := func(pending error) keyring.Proposal {
		t.Helper()
		waiting, ok := errors.AsType[*keyring.Pending](pending)
		if !ok {
			t.Fatalf("got %v, want a proposal", pending)
		}
		p, err := keyring.LoadProposal(waiting.Path)
		must(t, err)
		wantError(t, w.repo.Amend(p.Root, p.Targets), "no valid signature")
		ring, _, err := keyring.OpenBeside(second, "", p)
		must(t, err)
		must(t, ring.Follow(p.Base.Roots))
		if lacks, err := ring.Endorse(&p); err != nil || lacks != "" {
			t.Fatalf("it lacks %q: %v", lacks, err)
		}
		return p
	}
	ring, _, _, err := w.propose(func(d *keyring.Draft) error {
		d.SetThreshold(keyring.Targets, 2)
		return d.Add(keyring.Targets, keyring.Public(key))
	})
	p := cosign(err)
	must(t, errors.Join(w.repo.Amend(p.Root, p.Targets), ring.Follow(w.repo.Roots())))

	w.signer, err = signing.OpenSigner(w.keys, "")
	must(t, err)
	_, err = w.signer.Publish(t.Context(), w.repo, draftOf(t, "1", noise(5)), nil)
	p = cosign(err)
	if changes, err := ring.Review(p); err != nil || !strings.HasPrefix(changes[len(changes)-1], "sign the release m 1 with the digest") {
		t.Errorf("the review says %q: %v", changes, err)
	}
	must(t, w.repo.Publish(t.Context(), p.Targets, p.Index))
	w.wantStaged(w.publish("1", noise(5)), noise(5))
}

func TestAnUnsignedReleaseIsRefusedEvenWhereItIsHeld(t *testing.T) {
	w := newWorld(t)
	r := w.publish("1", nil)
	must(t, w.stage(r))
	w.amend(func(d *keyring.Draft) error { return d.Unsign("m", "1") })
	wantError(t, w.stage(r), "has unsigned it")
	wantError(t, w.repo.Check(r), "has unsigned it")
}

func TestOperatorsAreWarnedHalfAYearAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		wantWarnings := func(after time.Duration, want int) {
			t.Helper()
			time.Sleep(after)
			must(t, w.repo.Renew())
			if got := w.repo.Warnings(); len(got) != want {
				t.Fatalf("warned %q", got)
			}
		}
		wantWarnings(trust.OfflineLifetime-181*day, 0)
		wantWarnings(2*day, 2)
		wantWarnings(200*day, 2)
		r := w.publish("1", nil)
		wantError(t, w.stage(r), "root metadata has expired")
		w.amend(func(d *keyring.Draft) error { d.Renew(); return nil })
		wantWarnings(0, 0)
		must(t, w.stage(r))
		time.Sleep(4 * day)
		if got := w.repo.Warnings(); len(got) != 1 || !strings.Contains(got[0], "failed to renew") {
			t.Errorf("warned %q", got)
		}
	})
}

// failAfter lets so many operations through.
type failAfter struct{ left int }

func (*failAfter) Synced(string) {}
func (f *failAfter) Before(string, string) error {
	if f.left--; f.left < 0 {
		return syscall.EIO
	}
	return nil
}

func TestAnotherControllerFinishesAnInterruptedRotation(t *testing.T) {
	w := newWorld(t)
	r := w.publish("1", nil)
	for steps, finished := 0, false; !finished; steps += 3 {
		other, err := repository.Open(w.repoDir, w.keys)
		must(t, err)
		_, _, p, err := w.propose(func(d *keyring.Draft) error {
			return errors.Join(w.rotating(keyring.Online)(d), d.Rotate(keyring.Targets))
		})
		must(t, err)
		stop := durable.Observe(w.repoDir, &failAfter{steps})
		finished = w.repo.Amend(p.Root, p.Targets) == nil
		stop()
		w.repo = other
		must(t, w.repo.Renew())
		must(t, w.accept(w.assignment("me", int64(steps+1))))
		must(t, w.stage(r))
	}
}

func TestAReleaseWithoutAnAnnexIsRefusedUntilItIsPushedAgain(t *testing.T) {
	w := newWorld(t)
	r := w.publish("1", noise(5))
	w.amend(func(d *keyring.Draft) error {
		target := *d.List().Signed.Targets["m/1.json"]
		target.Custom = nil
		d.Sign("m/1.json", &target)
		return nil
	})
	wantError(t, w.stage(r), "without the annex")
	_, err := w.repo.SealBundle(r, nil, day)
	wantError(t, err, "without the annex")
	w.wantStaged(w.publish("1", noise(5)), noise(5))
}

func TestAnEncryptedKeyMustNameItsPublicHalf(t *testing.T) {
	path := filepath.Join(t.TempDir(), "targets.key")
	must(t, os.WriteFile(path, []byte(`{"v":1,"encrypted_ed25519_seed":{}}`), 0o600))
	_, err := keyring.Load(path, "sesame")
	wantError(t, err, "holds no key")
}
