package ota

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"edged/internal/durable"
	"edged/internal/human"
	"edged/internal/protocol"
	"edged/ota/internal/blob"
	"edged/ota/internal/download"
	"edged/ota/internal/index"
	"edged/ota/trust"
)

// attachmentDir lies among the releases, so that Collect in any version of edged deletes one that a crash has left.
const attachmentDir = "attachment" + partialSuffix

// ErrRepeated marks a request that is no later than one that was already taken.
var ErrRepeated = errors.New("the request is a replay")

// Inbox verifies the requests of one connection. It is for one goroutine.
type Inbox struct {
	Store           *Store
	Device, Session string
	last            int64
}

// Accept verifies that a request is authentic, is meant for this connection of this device, and is new.
func (in *Inbox) Accept(ctx context.Context, from Source, payload []byte) (protocol.Request, error) {
	var r protocol.Request
	_, _, err := in.Store.unseal(ctx, from, trust.Request, payload, &r)
	switch {
	case err != nil:
		return protocol.Request{}, err
	case r.Device != in.Device:
		return protocol.Request{}, fmt.Errorf("the request is meant for another device, %.40q", r.Device)
	case r.Session != in.Session:
		return protocol.Request{}, errors.New("the request is a replay from another connection")
	case r.Number <= in.last:
		return protocol.Request{}, ErrRepeated
	}
	in.last = r.Number
	return r, nil
}

// Attachment is a set of files that the operator has signed for one request.
// It is on no list of releases, so no assignment or bundle can make it serve.
type Attachment struct {
	store  *Store
	from   Source
	signed index.Attachment
}

// Attachment checks that the operator's current keys signed a request's attachment, for that very request.
func (s *Store) Attachment(ctx context.Context, from Source, r protocol.Request) (*Attachment, error) {
	if len(r.Attachment) == 0 {
		return nil, errors.New("the operator has not signed any files for the request")
	}
	// This learns of revoked keys, and refuses a root that was frozen before a revocation.
	if _, err := s.trust.Refresh(ctx, trust.Fetch(from)); err != nil {
		return nil, err
	}
	root, err := s.trust.Root()
	if err != nil {
		return nil, err
	}
	a := &Attachment{store: s}
	if _, err := trust.Attachment.Unseal(root, r.Attachment, &a.signed); err != nil {
		return nil, err
	}
	if !a.signed.Request.SameAs(r) {
		return nil, errors.New("the operator signed the attachment for another request")
	}
	a.from = func(ctx context.Context, path string, limit int64) ([]byte, error) {
		return from(ctx, protocol.RequestPath(r.ID, path), limit)
	}
	return a, nil
}

// Fetch returns a folder with the verified files, which DropAttachment deletes. It must not run during Stage or Collect.
// If they do not fit on the disk, it fetches nothing and its error matches syscall.ENOSPC.
func (a *Attachment) Fetch(ctx context.Context, progress func(done, total int64)) (dir string, err error) {
	job := &download.Job{Dir: a.store.attachmentFolder(), Fetch: trust.Fetch(a.from), Window: protocol.MaxWindow}
	x, annex, err := a.describe(ctx, job)
	if err != nil {
		return "", err
	}
	if err := durable.MkdirAll(job.Dir, 0o755); err != nil {
		return "", err
	}
	room, err := download.DiskRoom(job.Dir, x)
	if err != nil {
		return "", err
	}
	if x.Size() > room {
		return "", fmt.Errorf("it needs %s of disk, and %s can be spared (%w)", human.Bytes(x.Size()), human.Bytes(max(room, 0)), syscall.ENOSPC)
	}
	job.Catalog, err = download.NewCatalog(job.Dir, a.store.heldReleases())
	if err != nil {
		return "", err
	}
	defer job.Catalog.Close()
	job.Arrived = counter(x.Size(), progress)
	for _, file := range x.Files {
		if err := job.File(ctx, file, annex.Pages[file.Path]); err != nil {
			return "", inTransit(file.Path, err)
		}
	}
	return filepath.Join(job.Dir, download.FilesDir), nil
}

func (a *Attachment) describe(ctx context.Context, job *download.Job) (x index.Index, annex index.Annex, err error) {
	data, err := job.Blob(ctx, a.signed.Index, index.MaxBytes)
	if err != nil {
		return x, annex, inTransit("the attachment's index", err)
	}
	x, err = index.Parse(data)
	if err != nil {
		return x, annex, err
	}
	data, err = job.Blob(ctx, a.signed.Annex, index.MaxAnnexBytes)
	if err != nil {
		return x, annex, inTransit("the attachment's annex", err)
	}
	annex, err = index.ParseAnnex(data)
	return x, annex, err
}

// inTransit leaves out a download's advice to push again, which is for releases.
func inTransit(what string, err error) error {
	switch {
	case errors.Is(err, blob.ErrMismatch):
		return fmt.Errorf("%s was damaged or altered: %w", what, blob.ErrMismatch)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("a part of %s is missing: %w", what, fs.ErrNotExist)
	}
	return err
}

// DropAttachment deletes whatever Attachment.Fetch has stored.
func (s *Store) DropAttachment() error { return durable.RemoveAll(s.attachmentFolder()) }

func (s *Store) attachmentFolder() string { return filepath.Join(s.dir, releasesDir, attachmentDir) }
