package ota_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/protocol"
	"edged/ota"
	"edged/ota/internal/index"
	"edged/ota/internal/online"
	"edged/ota/keyring"
	"edged/ota/repository"
	"edged/ota/signing"
	"edged/ota/trust"
)

func timingRequest() protocol.Request {
	return protocol.Request{ID: "R1", Device: "me", Session: "now", Kind: protocol.RequestTime, Arguments: json.RawMessage(`{"file":"m.onnx"}`)}
}

func (w *world) signRequest(change func(*protocol.Request)) []byte {
	request := timingRequest()
	change(&request)
	payload, err := w.repo.SignRequest(request)
	must(w.t, err)
	return payload
}

func TestOnlyNewAuthenticRequestsForThisConnectionAreTaken(t *testing.T) {
	w := newWorld(t)
	inbox := ota.Inbox{Store: w.store, Device: "me", Session: "now"}
	accept := func(payload []byte) error {
		_, err := inbox.Accept(t.Context(), w.source, payload)
		return err
	}
	same := func(*protocol.Request) {}
	early, late := w.signRequest(same), w.signRequest(same)
	var sealed trust.Envelope
	must(t, protocol.Decode(late, &sealed))
	unsigned, err := protocol.Encode(trust.Envelope{Signed: sealed.Signed})
	must(t, err)
	asAssignment, err := online.Seal(trust.Assignment, sealed.Signed, w.key(keyring.Online))
	must(t, err)

	wantError(t, accept(unsigned), "no valid signature")
	wantError(t, accept(asAssignment), "no valid signature")
	wantError(t, accept(bytes.Replace(late, []byte("m.onnx"), []byte("x.onnx"), 1)), "no valid signature")
	wantError(t, accept(newWorld(t).signRequest(same)), "no valid signature")
	wantError(t, accept(w.signRequest(func(r *protocol.Request) { r.Device = "other" })), "meant for another device")
	wantError(t, accept(w.signRequest(func(r *protocol.Request) { r.Session = "yesterday" })), "replay")
	must(t, accept(late))
	wantError(t, accept(late), "replay")
	wantError(t, accept(early), "replay")
	must(t, accept(w.signRequest(same)))
}

// attached is a request whose attachment lies on the controller.
type attached struct {
	*world
	request protocol.Request
	files   *signing.Attachment
	scratch repository.Scratch
}

func (w *world) attach(model []byte) *attached {
	a := &attached{world: w, request: timingRequest(), scratch: repository.Scratch(w.t.TempDir())}
	var err error
	a.files, err = signing.OpenAttachment(w.t.Context(), draftOf(w.t, "1", model).Dir, []string{"m.onnx"})
	must(w.t, err)
	w.t.Cleanup(a.files.Close)
	must(w.t, a.files.Upload(w.t.Context(), func(_ context.Context, contents [][]byte) error { return a.scratch.Put(contents) }, nil))
	a.request.Attachment, err = w.signer.Attach(a.files, a.request)
	must(w.t, err)
	return a
}

func (a *attached) source(ctx context.Context, path string, limit int64) ([]byte, error) {
	if name, isAttached := strings.CutPrefix(path, protocol.RequestPath(a.request.ID, "")); isAttached {
		return fs.ReadFile(a.scratch, name)
	}
	return a.world.source(ctx, path, limit)
}

func (a *attached) fetch(request protocol.Request) (model []byte, err error) {
	must(a.t, a.store.DropAttachment())
	files, err := a.store.Attachment(a.t.Context(), a.source, request)
	if err != nil {
		return nil, err
	}
	dir, err := files.Fetch(a.t.Context(), nil)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "m.onnx"))
}

func TestAnAttachmentArrivesWholeAndIsNoRelease(t *testing.T) {
	w := newWorld(t)
	before := w.head().Targets
	a := w.attach(noise(300_000))
	if model, err := a.fetch(a.request); err != nil || !bytes.Equal(model, noise(300_000)) {
		t.Fatalf("got %d other bytes (%v)", len(model), err)
	}
	if !bytes.Equal(w.head().Targets, before) {
		t.Error("the list of releases changed")
	}
	wantError(t, w.stage(ota.Release{Name: "attachment", Version: "0", Digest: a.signed().Index.String()}), "has not signed")
	must(t, w.store.Collect(nil))
	if left, err := os.ReadDir(filepath.Join(w.storeDir, "releases")); err != nil || len(left) > 0 {
		t.Errorf("collecting left %v (%v)", left, err)
	}
}

func (a *attached) signed() (document index.Attachment) {
	var sealed trust.Envelope
	must(a.t, errors.Join(protocol.Decode(a.request.Attachment, &sealed), json.Unmarshal(sealed.Signed, &document)))
	return document
}

func (a *attached) signedBy(keys ...ed25519.PrivateKey) protocol.Request {
	request := a.request
	var err error
	request.Attachment, err = online.Seal(trust.Attachment, a.signed(), keys...)
	must(a.t, err)
	return request
}

func TestTheControllerCannotMakeOrReuseAnAttachment(t *testing.T) {
	a := newWorld(t).attach(noise(100))
	with := func(change func(*protocol.Request)) protocol.Request {
		request := a.request
		change(&request)
		return request
	}
	otherIndex := bytes.Replace(a.request.Attachment, []byte(a.signed().Index.String()), []byte(a.signed().Annex.String()), 1)
	for _, c := range []struct {
		request protocol.Request
		refusal string
	}{
		{with(func(r *protocol.Request) { r.Attachment = nil }), "has not signed"},
		{a.signedBy(), "no valid signature"},
		{a.signedBy(a.key(keyring.Online)), "no valid signature"},
		{with(func(r *protocol.Request) { r.Attachment = otherIndex }), "no valid signature"},
		{with(func(r *protocol.Request) { r.ID = "R2" }), "for another request"},
		{with(func(r *protocol.Request) { r.Device = "other" }), "for another request"},
		{with(func(r *protocol.Request) { r.Session = "later" }), "for another request"},
		{with(func(r *protocol.Request) { r.Kind = protocol.RequestPing }), "for another request"},
		{with(func(r *protocol.Request) { r.Arguments = json.RawMessage(`{"file":"x"}`) }), "for another request"},
	} {
		_, err := a.fetch(c.request)
		wantError(t, err, c.refusal)
	}
	_, err := a.fetch(a.signedBy(a.key(keyring.Targets)))
	must(t, err)
}

func TestAFlippedByteInAnyBlobOfAnAttachmentIsRefused(t *testing.T) {
	a := newWorld(t).attach(noise(100_000))
	blobs, err := filepath.Glob(filepath.Join(string(a.scratch), "*"))
	if err != nil || len(blobs) < 5 { // the index, the annex, the list and some chunks
		t.Fatalf("the controller holds %v (%v)", blobs, err)
	}
	for _, file := range blobs {
		stored, err := os.ReadFile(file)
		must(t, err)
		altered := bytes.Clone(stored)
		altered[len(altered)/2] ^= 1
		must(t, os.WriteFile(file, altered, 0o600))
		_, err = a.fetch(a.request)
		wantError(t, err, "does not match the signed hash")
		must(t, os.WriteFile(file, stored, 0o600))
	}
}

func TestARevokedKeySignsNoAttachment(t *testing.T) {
	w := newWorld(t)
	a := w.attach(noise(100))
	w.amend(w.rotating(keyring.Targets))
	_, err := a.fetch(a.request)
	wantError(t, err, "no valid signature")
}

func TestAnAttachmentNeedsTheThresholdOfKeys(t *testing.T) {
	w := newWorld(t)
	a := w.attach(noise(100))
	secondFile := filepath.Join(w.keys, "second.key")
	second, err := keyring.Generate(secondFile, "")
	must(t, err)
	w.amend(func(d *keyring.Draft) error {
		d.SetThreshold(keyring.Targets, 2)
		return d.Add(keyring.Targets, keyring.Public(second))
	})
	_, err = a.fetch(a.request)
	wantError(t, err, "no valid signature")

	both, err := signing.OpenSigner(w.keys, "")
	must(t, err)
	a.request.Attachment, err = both.Attach(a.files, timingRequest())
	must(t, err)
	_, err = a.fetch(a.request)
	must(t, err)

	must(t, os.Remove(secondFile))
	one, err := signing.OpenSigner(w.keys, "")
	must(t, err)
	wantError(t, one.CanAttach(), "2 targets keys")
}

func FuzzRequest(f *testing.F) {
	w := newWorld(f)
	f.Add(w.signRequest(func(*protocol.Request) {}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		inbox := ota.Inbox{Store: w.store, Device: "me", Session: "now"}
		request, err := inbox.Accept(t.Context(), w.source, payload)
		if err == nil && !request.SameAs(timingRequest()) {
			t.Errorf("took %+v, which nobody signed", request)
		}
	})
}
