package update

import (
	"context"
	"errors"
	"sync"

	"edged/internal/protocol"
	"edged/ota"
)

// ErrUpdating means that a request had to leave the disk and the memory to a release. It may try again.
var ErrUpdating = errors.New("it is installing or checking a release")

// stagingLock is a mutex that a request may borrow until anyone else wants it.
// So an attachment never takes the room for which an update would leave a variant out.
type stagingLock struct {
	held sync.Mutex

	mu      sync.Mutex
	waiting int
	loan    *loan // nil unless it is borrowed
}

type loan struct {
	recall   context.CancelCauseFunc
	returned chan struct{}
}

func (l *stagingLock) Lock() {
	l.count(1)
	defer l.count(-1)
	l.recall()
	l.held.Lock()
}

func (l *stagingLock) Unlock() { l.held.Unlock() }

func (l *stagingLock) count(waiting int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting += waiting
}

// recall ends any loan, and waits until it is returned.
func (l *stagingLock) recall() {
	l.mu.Lock()
	current := l.loan
	l.mu.Unlock()
	if current != nil {
		current.recall(ErrUpdating)
		<-current.returned
	}
}

// lend reports false if the lock is held or wanted.
func (l *stagingLock) lend(recall context.CancelCauseFunc) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting > 0 || !l.held.TryLock() {
		return false
	}
	l.loan = &loan{recall, make(chan struct{})}
	return true
}

func (l *stagingLock) giveBack() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.loan.returned)
	l.loan = nil
	l.held.Unlock()
}

// Attachment is a request's files, whose signature has been verified.
type Attachment struct {
	updater *Updater
	files   *ota.Attachment
}

// Attachment fetches none of the files yet. They will come within the cap on the rate.
func (u *Updater) Attachment(ctx context.Context, source ota.Source, request protocol.Request) (Attachment, error) {
	pace := newPacer(func() int64 { return u.config.Settings().MaxRate })
	files, err := u.store.Attachment(ctx, pace.limit(source), request)
	return Attachment{u, files}, err
}

// Use fetches the files, calls work with their folder, and deletes them. A release goes first:
// if one is being installed, or comes meanwhile, the work is stopped and the error is ErrUpdating.
func (a Attachment) Use(ctx context.Context, progress func(done, total int64), work func(ctx context.Context, dir string) error) error {
	ctx, recall := context.WithCancelCause(ctx)
	defer recall(nil)
	if !a.updater.staging.lend(recall) {
		return ErrUpdating
	}
	defer a.updater.staging.giveBack()
	defer a.updater.dropAttachment()
	dir, err := a.files.Fetch(ctx, progress)
	if err == nil {
		err = work(ctx, dir)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// MakeRoom stops any use of an attachment, and returns once its memory and its files are free.
func (u *Updater) MakeRoom() { u.staging.recall() }

// dropAttachment needs u.staging.
func (u *Updater) dropAttachment() {
	if err := u.store.DropAttachment(); err != nil {
		u.config.Log.Warn("cannot delete a request's files", "error", err)
	}
}
