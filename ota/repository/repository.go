// Package repository is the controller's folder of releases, and the metadata that its online key signs. No device links it.
package repository

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"edged/internal/disk"
	"edged/internal/durable"
	"edged/ota"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/internal/online"
	"edged/ota/internal/signed"
	"edged/ota/keyring"
	"edged/ota/trust"
)

const (
	parallelWrites = 16
	// Syncing the whole disk once is quicker than syncing each of more blobs than this.
	manyBlobs = 64

	catchUpEvery = 10 * time.Second
	catchUpBurst = 10
	// Past trust.MaxNumber a list's version may rise only this much at a time, so that a stolen key cannot use the numbers up.
	maxVersionStep = 1 << 20
)

// Repository is a folder of releases with TUF metadata. It is a signing.Destination,
// and an fs.FS of what devices may fetch. Several processes may share one.
type Repository struct {
	dir, keyDir string
	clock       trust.Clock
	counter     fleetCounter
	authority   atomic.Pointer[authority]
	head        atomic.Pointer[storedHead]
	later       atomic.Pointer[laterRoots]
	lists       trust.ListCache
	// The highest versions that devices have reported, and how often those may cause a new timestamp between renewals.
	reportedTimestamp, reportedList atomic.Int64
	catchUps                        *rate.Limiter
	// Blobs written without a sync, and how many of those Publish has since synced.
	// If a power cut tears one before that, Missing finds it.
	dropped, synced atomic.Int64

	mu      sync.Mutex // guards changes to the metadata, with the folder's lock
	checked int        // how many roots there were when the head was last found to suit the newest
}

// Create makes an empty repository in dir, and its keys in the two
// folders for them. The passphrase, if any, encrypts the operator's.
func Create(dir, onlineKeyDir, operatorKeyDir, passphrase string) error {
	rootKey, rootErr := keyring.Generate(filepath.Join(operatorKeyDir, keyring.FileName(keyring.Root)), passphrase)
	targetsKey, targetsErr := keyring.Generate(filepath.Join(operatorKeyDir, keyring.FileName(keyring.Targets)), passphrase)
	onlineKey, onlineErr := keyring.Generate(filepath.Join(onlineKeyDir, onlineKeyFile), "")
	if err := errors.Join(rootErr, targetsErr, onlineErr); err != nil {
		return err
	}
	var system trust.Clock
	expires := system.Expiry(trust.OfflineLifetime)
	root, err := keyring.NewRoot(rootKey, targetsKey, onlineKey, expires)
	if err != nil {
		return err
	}
	targets, err := keyring.Sign(metadata.Targets(expires), targetsKey)
	if err != nil {
		return err
	}
	return errors.Join(
		trust.Put(operatorKeyDir, trust.RootFile, root),
		trust.Put(dir, trust.Path(metadata.ROOT, 1), root),
		online.Head{TargetsVersion: 1, Targets: targets}.Advance(dir, onlineKey, 1, system))
}

// Open needs none of the operator's keys.
func Open(dir, onlineKeyDir string) (*Repository, error) {
	return OpenWithClock(dir, onlineKeyDir, time.Now)
}

// OpenWithClock is Open with another clock than the system's.
func OpenWithClock(dir, onlineKeyDir string, now func() time.Time) (*Repository, error) {
	r := &Repository{dir: dir, keyDir: onlineKeyDir, clock: now}
	r.counter = fleetCounter{path: filepath.Join(dir, counterPath), clock: now}
	r.counter.load()
	r.catchUps = rate.NewLimiter(rate.Every(catchUpEvery), catchUpBurst)
	if _, err := r.current(); err != nil {
		return nil, err
	}
	return r, r.Renew()
}

// change runs work on the newest metadata, while no other goroutine or process changes it.
func (r *Repository) change(work func(*authority, online.Head) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	folder, err := os.Open(r.dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	_ = disk.Lock(folder) // a file system without locks still serves one controller
	a, err := r.current()
	if err != nil {
		return err
	}
	head, err := r.readHead()
	if err != nil {
		return err
	}
	r.Witness(max(head.Version, head.TargetsVersion))
	r.laterRoots(a)
	return work(a, head)
}

// storedHead spares reading the metadata again while the timestamp is the same.
type storedHead struct {
	online.Head
	timestamp []byte
}

func (r *Repository) readHead() (online.Head, error) {
	timestamp, err := os.ReadFile(filepath.Join(r.dir, trust.TimestampPath))
	held := r.head.Load()
	if err == nil && held != nil && bytes.Equal(held.timestamp, timestamp) {
		return held.Head, nil
	}
	head, err := online.ReadHead(r.dir)
	if err == nil {
		r.head.Store(&storedHead{head, timestamp})
	}
	return head, err
}

// Assign signs an assignment, as the payload that Store.Accept takes.
func (r *Repository) Assign(assignment ota.Assignment) ([]byte, error) {
	a, err := r.current()
	if err != nil {
		return nil, err
	}
	return online.Seal(trust.Assignment, assignment, a.onlineKey)
}

// Targets returns the current TUF targets metadata.
func (r *Repository) Targets(context.Context) ([]byte, error) {
	head, err := r.readHead()
	return head.Targets, err
}

// Missing implements signing.Destination. A damaged blob counts as missing, so pushing again mends it.
func (r *Repository) Missing(_ context.Context, hashes []string) (missing []string, err error) {
	for _, text := range hashes {
		hash, err := blob.ParseHash(text)
		if err != nil {
			return nil, err
		}
		if _, err := r.readBlob(hash); err != nil {
			missing = append(missing, text)
		}
	}
	return missing, nil
}

func (r *Repository) readBlob(hash blob.Hash) ([]byte, error) {
	stored, err := fs.ReadFile(r, hash.Path())
	if err != nil {
		return nil, err
	}
	return hash.Decode(stored)
}

// Put implements signing.Destination.
func (r *Repository) Put(_ context.Context, contents [][]byte) error {
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, content := range contents {
		writes.Go(func() error {
			if len(contents) > manyBlobs {
				defer r.dropped.Add(1)
				return durable.Drop(filepath.Join(r.dir, blob.Sum(content).Path()), blob.Encode(content))
			}
			return trust.Put(r.dir, blob.Sum(content).Path(), blob.Encode(content))
		})
	}
	return writes.Wait()
}

// Publish implements signing.Destination.
func (r *Repository) Publish(_ context.Context, targetsData, indexData []byte) error {
	a, err := r.current()
	if err != nil {
		return err
	}
	targets, err := r.parseList(a.root, targetsData)
	if err != nil {
		return err
	}
	x, err := index.Parse(indexData)
	if err != nil {
		return err
	}
	release := signed.Release(x, indexData)
	annex, err := signed.Annex(release, targets)
	if err != nil {
		return err
	}
	if _, err := r.chunkSizes(x); err != nil {
		return err
	}
	if dropped := r.dropped.Load(); dropped != r.synced.Load() {
		if err := durable.SyncDisk(r.dir); err != nil {
			return err
		}
		r.synced.Store(dropped)
	}
	if _, err := r.readBlob(annex); err != nil {
		return fmt.Errorf("the release's self-tests were not uploaded whole: push again (%w)", err)
	}
	return r.change(func(now *authority, head online.Head) error {
		unchanged := string(head.Targets) == string(targetsData)
		if r.laterRoots(now).pending() {
			return errBehind
		}
		if len(now.roots) != len(a.roots) || !unchanged && !succeeds(targets, head) {
			return errors.New("another push finished first: push again")
		}
		if err := trust.Put(r.dir, index.Path(x.Name, x.Version, blob.Sum(indexData)), indexData); err != nil {
			return err
		}
		if unchanged {
			return r.renew(now, head)
		}
		head.TargetsVersion, head.Targets = targets.Signed.Version, targetsData
		return r.advance(now, head)
	})
}

func succeeds(list *trust.Targets, head online.Head) bool {
	return trust.Follows(list, head.TargetsVersion) && list.Signed.Version-maxVersionStep <= max(trust.MaxNumber, head.TargetsVersion)
}

func (r *Repository) parseList(root *trust.Root, targetsData []byte) (*trust.Targets, error) {
	if len(targetsData) > trust.MaxTargetsBytes {
		return nil, fmt.Errorf("the list of releases would be over its limit of %d MiB: take old ones off it with 'edgectl keys unsign'", trust.MaxTargetsBytes>>20)
	}
	return r.lists.Parse(root, metadata.TARGETS, targetsData)
}

// chunkSizes fails unless every chunk of the release is stored.
func (r *Repository) chunkSizes(x index.Index) (map[string]int64, error) {
	sizes := map[string]int64{}
	add := func(file index.File) error {
		list, err := r.readBlob(file.Chunks)
		if err != nil {
			return err
		}
		chunks, err := blob.List(list).Chunks(file.Size)
		for _, chunk := range chunks {
			if _, err := os.Stat(filepath.Join(r.dir, chunk.Hash.Path())); err != nil {
				return err
			}
			sizes[chunk.Hash.String()] = chunk.Size
		}
		return err
	}
	for _, file := range x.Files {
		if err := add(file); err != nil {
			return nil, fmt.Errorf("%s was not uploaded whole: push again (%w)", file.Path, err)
		}
	}
	return sizes, nil
}

// Chunks returns the size of each chunk of a published release before compression, by hash.
func (r *Repository) Chunks(release ota.Release) (map[string]int64, error) {
	x, err := r.indexOf(release)
	if err != nil {
		return nil, err
	}
	return r.chunkSizes(x)
}

// indexOf reads a release's index, and checks that it is the one that was signed.
func (r *Repository) indexOf(release ota.Release) (index.Index, error) {
	data, err := r.readIndex(release)
	if err != nil {
		return index.Index{}, err
	}
	return signed.Index(release, data)
}

func (r *Repository) readIndex(release ota.Release) ([]byte, error) {
	digest, err := blob.ParseHash(release.Digest)
	if err != nil {
		return nil, err
	}
	return fs.ReadFile(r, index.Path(release.Name, release.Version, digest))
}

// Check fails unless the operator has signed release into the repository.
func (r *Repository) Check(release ota.Release) error {
	return r.change(func(a *authority, head online.Head) error {
		targets, err := r.parseList(a.root, head.Targets)
		if err != nil {
			return err
		}
		return signed.Check(release, targets)
	})
}
