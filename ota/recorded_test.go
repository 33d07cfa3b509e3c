package ota_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"edged/internal/testenv"
	"edged/ota"
	"edged/ota/keyring"
	"edged/ota/repository"
	"edged/ota/signing"
)

// recordedSite is the fleet and the device that dd0bd54 left, with every clock at the time of the recording.
func recordedSite(t *testing.T) (*site, testenv.Recording) {
	recording := testenv.Recorded(t)
	s := &site{
		world:    &world{t: t, storeDir: recording.Path("device/ota"), repoDir: recording.Path("fleet/repository")},
		clock:    &testClock{recording.Time()},
		realTime: &testClock{recording.Time()},
	}
	s.pass(day)
	var err error
	s.repo, err = repository.OpenWithClock(s.repoDir, recording.Path("fleet/controller"), s.clock.now)
	must(t, err)
	s.useFolder(recording.Path("fleet/operator"))
	s.reboot()
	return s, recording
}

// recordedReleases returns, by version, those that dd0bd54 listed as rolled out.
func recordedReleases(recording testenv.Recording) map[string]ota.Release {
	var listed []struct{ Model, Version, Digest string }
	recording.SaidJSON("releases", &listed)
	releases := map[string]ota.Release{}
	for _, r := range listed {
		releases[r.Version] = ota.Release{Name: r.Model, Version: r.Version, Digest: r.Digest}
	}
	return releases
}

// wantShapes checks the files and the self-test of a recorded release in the store.
func (s *site) wantShapes(r ota.Release) {
	s.t.Helper()
	must(s.t, s.store.Verify(r))
	labels, err := os.ReadFile(filepath.Join(s.store.Dir(r), "labels.txt"))
	if err != nil || !bytes.Contains(labels, []byte("\nring "+r.Version+"\n")) {
		s.t.Errorf("%s has the labels %q (%v)", r, labels, err)
	}
	if !json.Valid(s.store.SelfTest(r, "small.onnx")) {
		s.t.Errorf("%s has lost its self-test", r)
	}
}

func TestARecordedStoreKeepsItsReleasesAndItsNumbers(t *testing.T) {
	s, recording := recordedSite(t)
	releases := recordedReleases(recording)
	choices := s.store.Ledger().Choices("shapes")
	if len(choices) != 2 || choices[0].Release != releases["1.1.0"] || choices[1].Release != releases["1.0.0"] {
		t.Fatalf("the device would serve %+v", choices)
	}
	for _, choice := range choices {
		s.wantShapes(choice.Release)
		if choice.OnTrial {
			t.Errorf("%s is on trial again", choice.Release)
		}
	}
	if held := s.store.Metadata(); held.Root != 2 || held.Timestamp != 4 || held.List != 4 {
		t.Errorf("the device holds the metadata %+v", held)
	}
	lastMinute := recording.Time().UnixMilli() - 60_000
	wantError(t, s.accept(s.assignment("me", lastMinute)), "replay")
	must(t, s.accept(s.assignment("me", s.repo.Next())))
}

func TestARecordedRepositoryServesEveryRelease(t *testing.T) {
	s, recording := recordedSite(t)
	published, err := s.repo.Published("shapes")
	if err != nil || len(published) != 4 {
		t.Fatalf("the repository has %v (%v)", published, err)
	}
	s.storeDir = t.TempDir()
	must(t, ota.TrustRoot(s.storeDir, s.repo.Roots()[0]))
	s.reboot()
	for _, p := range published {
		must(t, s.stage(p.Release))
		s.wantShapes(p.Release)
	}
	for _, r := range recordedReleases(recording) {
		must(t, s.repo.Check(r))
	}
}

func TestRecordedKeysSignWithAndWithoutAPassphrase(t *testing.T) {
	for folder, passphrase := range map[string]string{"fleet/operator": "", "sealed/operator": "sesame"} {
		t.Run(folder, func(t *testing.T) {
			s, recording := recordedSite(t)
			dir := recording.Path(folder)
			if encrypted := keyring.Encrypted(filepath.Join(dir, "targets.key")); encrypted != (passphrase != "") {
				t.Errorf("the targets key is encrypted: %t", encrypted)
			}
			ring, err := keyring.Open(dir, passphrase)
			must(t, err)
			ring.Clock = s.clock.now
			_, err = ring.Change(t.Context(), s.repo, func(d *keyring.Draft) error { return d.Rotate(keyring.Online) })
			must(t, err)

			s.signer, err = signing.OpenSigner(dir, passphrase)
			must(t, err)
			s.signer.SetClock(s.clock.now)
			draft := signing.Draft{Dir: recording.Path("release")}
			draft.ModelTOML, err = os.ReadFile(filepath.Join(draft.Dir, "model.toml"))
			must(t, err)
			again, err := s.signer.Publish(t.Context(), s.repo, draft, nil)
			if want := recordedReleases(recording)["1.1.0"]; err != nil || again != want {
				t.Fatalf("pushed again, %+v is %+v (%v)", want, again, err)
			}
			s.deliver("1")
			s.wantListed("1", "shapes/1.0.0", "shapes/1.1.0", "shapes/2.0.0", "shapes/3.0.0")
			if roots := s.store.RootsFrom(1); len(roots) != 3 {
				t.Errorf("the device has gathered %d roots", len(roots))
			}
		})
	}
}

func TestARecordedBundleInstallsUntilALaterOrder(t *testing.T) {
	s, recording := recordedSite(t)
	var devices []struct{ ID string }
	recording.SaidJSON("devices", &devices)
	alpha, beta := devices[0].ID, devices[1].ID
	file, err := os.ReadFile(recording.Path("shapes.edged"))
	must(t, err)

	_, err = s.store.OpenBundle(t.Context(), beta, bytes.NewReader(file))
	wantError(t, err, "meant for other devices")
	bundle, err := s.store.OpenBundle(t.Context(), alpha, bytes.NewReader(file))
	must(t, err)
	must(t, bundle.Stage(t.Context(), ota.StageOptions{}))
	must(t, s.store.Ledger().Commit(bundle.Assigned))
	installed, err := s.store.Installed()
	if err != nil || len(installed) != 1 || installed[0].Version != "3.0.0" {
		t.Fatalf("the device has %v (%v)", installed, err)
	}
	s.wantShapes(installed[0])

	must(t, s.store.Ledger().Commit(ota.Assigned{Release: recordedReleases(recording)["1.1.0"], Order: s.repo.Next()}))
	_, err = s.store.OpenBundle(t.Context(), alpha, bytes.NewReader(file))
	wantError(t, err, "is a replay")
}
