// Package requests holds the operators' requests to single devices, from their opening to their results.
// They are kept in memory, and unless they are unattended, only for as long as their operators keep asking after them.
package requests

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/devices"
	"edged/internal/human"
	"edged/internal/protocol"
	"edged/ota/repository"
)

const (
	maxOpen = 64
	// maxAttachmentBytes is a release's limit, with room for its chunk lists.
	maxAttachmentBytes = 17 << 30
	// lease is how long a request outlives an operator who has gone.
	lease = 20 * time.Second
	// keptFor is how long an unattended request outlives its device's last reply.
	keptFor = 15 * time.Minute
	// A device has this long for its first reply, and then for each next one.
	firstPatience, patience = 15 * time.Second, time.Minute
	tendEvery               = time.Second
)

// Message is a signed request on its way to a device.
type Message struct {
	Device  string
	Payload []byte
}

// Table has at most one request under way for each device.
type Table struct {
	dir    string
	find   func(nameOrID string) (*devices.Device, error)
	sign   func(protocol.Request) ([]byte, error)
	log    *slog.Logger
	outbox chan Message

	mu   sync.Mutex
	byID map[string]*entry
}

type entry struct {
	request    protocol.Request
	name       string // the device's
	unattended bool
	blobs      repository.Scratch
	// writing is held while blobs are stored, so that none is stored after the folder has gone.
	writing sync.Mutex

	// The table's lock guards the rest.
	reply                protocol.Reply
	parts                protocol.Assembler
	payload              []byte
	bytes                int64
	opened, asked, heard time.Time
}

// New keeps attachments in dir.
func New(dir string, find func(string) (*devices.Device, error), sign func(protocol.Request) ([]byte, error), log *slog.Logger) *Table {
	return &Table{dir: dir, find: find, sign: sign, log: log, outbox: make(chan Message, maxOpen), byID: map[string]*entry{}}
}

// Outbox delivers what is to be published. A request comes again until its device replies.
func (t *Table) Outbox() <-chan Message { return t.outbox }

// Open refuses at once what the device cannot take now.
func (t *Table) Open(nameOrID string, wanted api.NewRequest) (api.Request, error) {
	d, err := t.find(nameOrID)
	if err != nil {
		return api.Request{}, err
	}
	if err := check(d, wanted); err != nil {
		return api.Request{}, err
	}
	now := time.Now()
	e := &entry{name: d.Name, unattended: wanted.Unattended, reply: protocol.Reply{State: api.RequestOpen}, opened: now, asked: now}
	e.request = protocol.Request{ID: rand.Text(), Device: d.ID, Session: d.Status.Session, Kind: wanted.Kind, Arguments: wanted.Arguments}
	e.blobs = repository.Scratch(filepath.Join(t.dir, e.request.ID))

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, other := range t.byID {
		if other.request.Device == d.ID && !other.hasEnded() {
			return api.Request{}, api.Refuse(api.ErrConflict, "%s is busy with another request, %s, made %s ago: try again when that is done",
				d.Name, other.request.Kind, human.Age(now.Sub(other.opened)))
		}
	}
	t.makeRoom(e)
	if len(t.byID) == maxOpen {
		return api.Request{}, api.Refuse(api.ErrConflict, "the controller already holds %d requests: try again when some are done", maxOpen)
	}
	if e.unattended {
		if err := t.send(e); err != nil {
			return api.Request{}, err
		}
	}
	t.byID[e.request.ID] = e
	return e.describe(), nil
}

// Check says why a device could not be asked for that kind of request now, apart from being busy.
func (t *Table) Check(nameOrID, kind string) error {
	d, err := t.find(nameOrID)
	if err != nil {
		return err
	}
	return check(d, api.NewRequest{Kind: kind})
}

func check(d *devices.Device, wanted api.NewRequest) error {
	switch {
	case len(wanted.Arguments) > protocol.MaxArgumentBytes:
		return api.Refuse(api.ErrInvalid, "a request's arguments are over the limit of %d KiB", protocol.MaxArgumentBytes>>10)
	case !d.Online && d.LastSeen.IsZero():
		return api.Refuse(api.ErrConflict, "%s is offline, and has never reported: start edged there", d.Name)
	case !d.Online:
		return api.Refuse(api.ErrConflict, "%s is offline, and last reported %s ago: 'edgectl device' shows what the controller knows of it",
			d.Name, human.Age(time.Since(d.LastSeen)))
	case len(d.Status.Requests) == 0:
		return api.Refuse(api.ErrInvalid, "%s runs an edged that is too old to take requests: upgrade edged there", d.Name)
	case !slices.Contains(d.Status.Requests, wanted.Kind):
		return api.Refuse(api.ErrInvalid, "%s runs edged %s, which takes the requests %s, but not %.40q: upgrade edged there if it needs that",
			d.Name, d.Status.Version, strings.Join(d.Status.Requests, ", "), wanted.Kind)
	}
	return nil
}

func (e *entry) describe() api.Request {
	r := e.request
	return api.Request{ID: r.ID, Device: r.Device, Session: r.Session, Kind: r.Kind, Arguments: r.Arguments, Opened: e.opened.UTC(), Reply: e.reply}
}

func (e *entry) isWithDevice() bool {
	return e.reply.State == api.RequestSent || e.reply.State == protocol.ReplyWorking
}

func (e *entry) hasEnded() bool { return e.reply.State != api.RequestOpen && !e.isWithDevice() }

// with renews a request's lease, and calls use under the lock.
func (t *Table) with(id string, use func(*entry) error) (api.Request, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.byID[id]
	if e == nil {
		return api.Request{}, api.Refuse(api.ErrUnknown, "the controller holds no request %.40q: it has restarted, or nobody asked after it for %s", id, lease)
	}
	e.asked = time.Now()
	err := use(e)
	return e.describe(), err
}

// Get keeps the request alive.
func (t *Table) Get(id string) (api.Request, error) {
	return t.with(id, func(*entry) error { return nil })
}

func (e *entry) checkOpen() error {
	if e.reply.State != api.RequestOpen {
		return api.Refuse(api.ErrConflict, "the request is no longer open: it is %s", e.reply.State)
	}
	return nil
}

// Put adds blobs to the attachment of an open request.
func (t *Table) Put(id string, contents [][]byte) error {
	var into *entry
	_, err := t.with(id, func(e *entry) error {
		into = e
		for _, content := range contents {
			e.bytes += int64(len(content))
		}
		if e.bytes > maxAttachmentBytes {
			return api.Refuse(api.ErrInvalid, "the attachment is over the limit of %d GiB", maxAttachmentBytes>>30)
		}
		return e.checkOpen()
	})
	if err != nil {
		return err
	}
	into.writing.Lock()
	defer into.writing.Unlock()
	if _, err := t.Get(id); err != nil {
		return err
	}
	return into.blobs.Put(contents)
}

// Send signs an open request. Only the device judges the attachment, as only it judges a release.
func (t *Table) Send(id string, attachment []byte) (api.Request, error) {
	return t.with(id, func(e *entry) error {
		if err := e.checkOpen(); err != nil {
			return err
		}
		e.request.Attachment = attachment
		return t.send(e)
	})
}

// send needs the lock.
func (t *Table) send(e *entry) (err error) {
	e.payload, err = t.sign(e.request)
	if err != nil {
		return fmt.Errorf("sign the request: %w", err)
	}
	e.reply.State = api.RequestSent
	e.heard = time.Now()
	t.post(e)
	return nil
}

func (t *Table) post(e *entry) {
	select {
	case t.outbox <- Message{e.request.Device, e.payload}:
	default: // it is posted again
	}
}

// Close forgets a request and deletes its files. The device stops at its next reply.
func (t *Table) Close(id string) {
	t.mu.Lock()
	e := t.byID[id]
	delete(t.byID, id)
	t.mu.Unlock()
	if e == nil {
		return
	}
	e.writing.Lock()
	defer e.writing.Unlock()
	if err := os.RemoveAll(string(e.blobs)); err != nil {
		t.log.Warn("cannot delete a request's files until the next start", "error", err)
	}
}

// about needs the lock. It finds the request that a device's fetch names, provided that it went to that device.
func (t *Table) about(device, path string) (_ *entry, name string) {
	id, name, _ := strings.Cut(strings.TrimPrefix(path, protocol.RequestPrefix), "/")
	e := t.byID[id]
	if e == nil || e.request.Device != device || !e.isWithDevice() {
		return nil, ""
	}
	e.heard = time.Now()
	return e, name
}

// Hear takes a device's reply, and reports whether the request was waiting for one.
func (t *Table) Hear(device, path string, reply protocol.Reply) bool {
	reply.Bound()
	t.mu.Lock()
	defer t.mu.Unlock()
	e, name := t.about(device, path)
	if name != protocol.ReplyName {
		return false
	}
	e.reply = e.parts.Take(reply)
	return true
}

// Files is what one device may fetch under protocol.RequestPrefix.
func (t *Table) Files(device string) fs.FS { return deviceFiles{t, device} }

type deviceFiles struct {
	table  *Table
	device string
}

func (f deviceFiles) Open(path string) (fs.File, error) {
	f.table.mu.Lock()
	e, name := f.table.about(f.device, path)
	f.table.mu.Unlock()
	if e == nil {
		return nil, fs.ErrNotExist
	}
	return e.blobs.Open(name)
}

// Run repeats and expires requests until ctx ends, and then closes them all.
func (t *Table) Run(ctx context.Context) {
	ticks := time.NewTicker(tendEvery)
	defer ticks.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticks.C:
		}
		for _, id := range t.tend(time.Now(), ctx.Err() != nil) {
			t.Close(id)
		}
	}
}

func (t *Table) tend(now time.Time, stopping bool) (expired []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, e := range t.byID {
		if stopping || e.hasExpired(now) {
			expired = append(expired, id)
			continue
		}
		if !e.isWithDevice() {
			continue
		}
		if loss := t.loss(e, now); loss != nil {
			e.reply = protocol.Reply{State: api.RequestLost, Text: loss.Error()}
		} else if e.reply.State == api.RequestSent {
			t.post(e)
		}
	}
	return expired
}

func (e *entry) hasExpired(now time.Time) bool {
	switch {
	case now.Sub(e.opened) > protocol.MaxRequestLife:
		return true
	case e.unattended:
		return now.Sub(e.heard) > keptFor
	}
	return now.Sub(e.asked) > lease
}

// loss says why no result will come, or is nil.
func (t *Table) loss(e *entry, now time.Time) error {
	d, err := t.find(e.request.Device)
	switch silence := now.Sub(e.heard); {
	case errors.Is(err, api.ErrUnknown):
		return fmt.Errorf("%s was removed from the fleet", e.name)
	case err != nil || !d.Online || d.Status.Session != e.request.Session:
		return fmt.Errorf("%s lost its connection", e.name)
	case e.reply.State == api.RequestSent && silence > firstPatience:
		return fmt.Errorf("%s did not reply within %s: it has just gone offline, or else its log says why it refused", e.name, firstPatience)
	case silence > patience:
		return fmt.Errorf("%s stopped replying", e.name)
	}
	return nil
}
