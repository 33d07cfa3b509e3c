package ota_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"edged/internal/format"
	"edged/ota"
	"edged/ota/internal/bundle"
	"edged/ota/internal/index"
	"edged/ota/keyring"
)

func (w *world) bundle(version string, model []byte, devices ...string) []byte {
	sealed, err := w.repo.SealBundle(w.publish(version, model), devices, 30*day)
	must(w.t, err)
	var out bytes.Buffer
	must(w.t, draftOf(w.t, version, model).WriteBundle(w.t.Context(), &out, sealed, nil))
	return out.Bytes()
}

func (w *world) take(bundle []byte) error {
	b, err := w.store.OpenBundle(w.t.Context(), "me", bytes.NewReader(bundle))
	if err != nil {
		return err
	}
	if err := b.Stage(w.t.Context(), ota.StageOptions{}); err != nil {
		return err
	}
	return w.store.Ledger().Try(b.Assigned)
}

func TestBundlesWorkWeeksLaterAndAcrossRotations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		model := append(make([]byte, 200_000), noise(300_000)...) // with chunks that repeat
		for _, role := range roles {
			w.amend(w.rotating(role))
			model = append(model, role...)
			bundle := w.bundle(role, model, "you", "me")
			time.Sleep(29 * day)
			wantError(t, w.take(bundle[:len(bundle)-5000]), "incomplete")
			must(t, w.take(bundle))
			must(t, w.take(bundle))
			good, err := w.store.Installed()
			must(t, err)
			if got, err := os.ReadFile(filepath.Join(w.store.Dir(good[0]), "m.onnx")); err != nil || !bytes.Equal(got, model) {
				t.Errorf("%s differs: %v", good[0], err)
			}
		}
	})
}

func withHeader(t testing.TB, whole []byte, change func(*bundle.Header)) []byte {
	var out bytes.Buffer
	from, to := tar.NewReader(bytes.NewReader(whole)), tar.NewWriter(&out)
	for entry, err := from.Next(); !errors.Is(err, io.EOF); entry, err = from.Next() {
		data, err := io.ReadAll(from)
		if must(t, err); entry.Name == bundle.HeaderName {
			var header bundle.Header
			must(t, json.Unmarshal(data, &header))
			change(&header)
			data, err = format.Marshal(bundle.Version, header)
			must(t, err)
		}
		entry.Size = int64(len(data))
		must(t, to.WriteHeader(entry))
		_, err = to.Write(data)
		must(t, err)
	}
	must(t, to.Close())
	return out.Bytes()
}

func TestBundlesGetTheSameChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		old, unsigned := w.bundle("1", noise(10)), w.bundle("bad", noise(11))
		oldTargets, err := w.repo.Targets(t.Context())
		must(t, err)
		w.amend(func(d *keyring.Draft) error { return d.Unsign("m", "bad") })
		time.Sleep(time.Second)
		good := w.bundle("2", noise(100_000))
		flipped := bytes.Clone(good)
		flipped[bytes.Index(good, noise(64))+9] ^= 1
		var endless bytes.Buffer
		must(t, tar.NewWriter(&endless).WriteHeader(&tar.Header{Name: bundle.HeaderName, Size: 1 << 40}))
		for reason, bundle := range map[string][]byte{
			"not a bundle":                      noise(5000),
			"another fleet's":                   newWorld(t).bundle("2", nil),
			"meant for other devices":           w.bundle("2", noise(100_000), "you"),
			"does not match the signed hash":    flipped,
			"is longer than":                    endless.Bytes(),
			"mixed in from another bundle":      withHeader(t, good, func(h *bundle.Header) { h.Targets = oldTargets }),
			"index does not match":              withHeader(t, good, func(h *bundle.Header) { h.Index = append(h.Index, ' ') }),
			"the bundle has no valid signature": withHeader(t, good, func(h *bundle.Header) { h.Order = w.assignment("me", 1) }),
			"self-tests":                        withHeader(t, good, func(h *bundle.Header) { h.Annex, _ = index.Annex{}.Encode() }),
		} {
			wantError(t, w.take(bundle), reason)
			must(t, w.store.Collect(nil))
		}
		wantError(t, w.take(unsigned), "has unsigned it")
		must(t, w.take(good))
		wantError(t, w.take(old), "is a replay")
		must(t, w.take(w.bundle("1", noise(10)))) // going back is a new order

		late := w.bundle("3", nil)
		time.Sleep(31 * day)
		wantError(t, w.take(late), "the bundle has expired by the device's clock")
		fresh := w.bundle("4", nil)
		w.setClock(time.Unix(0, 0))
		must(t, w.take(fresh))
		wantError(t, w.take(late), "the bundle has expired by the last time that the controller signed")
	})
}

func FuzzBundle(f *testing.F) {
	w := newWorld(f)
	f.Add(newWorld(f).bundle("1", nil))
	f.Add(withHeader(f, newWorld(f).bundle("1", nil), func(h *bundle.Header) { h.Roots = [][]byte{nil, []byte(`{"signed":{"_type":"root"}}`)} }))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := w.store.OpenBundle(t.Context(), "me", bytes.NewReader(data)); err == nil {
			t.Error("accepted")
		}
	})
}

func FuzzAnnexAndProposal(f *testing.F) {
	w := newWorld(f)
	ring, _, p, err := w.propose(func(d *keyring.Draft) error { d.Renew(); return nil })
	must(f, err)
	f.Add(p.Root, p.Targets)
	f.Add([]byte(`{"v":1,"variants":[{}]}`), []byte(`{"signed":{"_type":"targets","targets":{"a":null}}}`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		annex, _ := index.ParseAnnex(first)
		for _, v := range annex.Variants {
			if len(v.Files) == 0 {
				t.Error("a variant has no model")
			}
		}
		changed := keyring.Proposal{Base: p.Base, Root: first, Targets: second}
		_, _ = ring.Review(changed)
		_, _ = ring.Endorse(&changed)
		_, _ = keyring.ParsePublic(string(first))
	})
}
