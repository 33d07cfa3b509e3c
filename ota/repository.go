package ota

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"
	"golang.org/x/sync/errgroup"

	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/internal/keyfile"
	"edged/ota/internal/trust"
)

const (
	onlineKeyFile = "online.key"
	// Syncs in parallel share the file system's journal commits.
	parallelWrites = 16
)

// Repository is a folder of releases with TUF metadata. It is a Destination
// for a Signer, and an fs.FS of what devices may fetch.
type Repository struct {
	dir       string
	root      *trust.Root
	rootData  []byte
	onlineKey ed25519.PrivateKey
	mu        sync.Mutex // guards changes to the metadata
}

// CreateRepository makes an empty repository in dir, and its keys in the two
// folders for them. The passphrase, if any, encrypts the operator's.
func CreateRepository(dir, onlineKeyDir, operatorKeyDir, passphrase string) error {
	rootKey, rootErr := keyfile.Generate(filepath.Join(operatorKeyDir, rootKeyFile), passphrase)
	targetsKey, targetsErr := keyfile.Generate(filepath.Join(operatorKeyDir, targetsKeyFile), passphrase)
	onlineKey, onlineErr := keyfile.Generate(filepath.Join(onlineKeyDir, onlineKeyFile), "")
	if err := errors.Join(rootErr, targetsErr, onlineErr); err != nil {
		return err
	}
	root, err := trust.NewRoot(rootKey, targetsKey, onlineKey)
	if err != nil {
		return err
	}
	targets, err := trust.Sign(metadata.Targets(trust.Expiry(trust.OfflineLifetime)), targetsKey)
	if err != nil {
		return err
	}
	return errors.Join(
		trust.Put(operatorKeyDir, trust.RootFile, root),
		trust.Put(dir, trust.Path(metadata.ROOT, 1), root),
		trust.Head{TargetsVersion: 1, Targets: targets}.Advance(dir, onlineKey))
}

// OpenRepository needs none of the operator's keys.
func OpenRepository(dir, onlineKeyDir string) (*Repository, error) {
	r := &Repository{dir: dir}
	for version := int64(1); ; version++ {
		path := filepath.Join(dir, trust.Path(metadata.ROOT, version))
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && version > 1 {
			break
		}
		if err == nil {
			r.rootData = data
			r.root, err = trust.ParseRoot(data)
		}
		if err != nil {
			return nil, fmt.Errorf("read the root %s: %w", path, err)
		}
	}
	var err error
	if r.onlineKey, err = loadKey(r.root, metadata.TIMESTAMP, filepath.Join(onlineKeyDir, onlineKeyFile), ""); err != nil {
		return nil, err
	}
	return r, r.Renew()
}

// Root returns the newest TUF root, for TrustRoot.
func (r *Repository) Root() []byte { return r.rootData }

// Renew signs the snapshot and timestamp again once half their life is gone,
// or if a clock that ran ahead signed them. Call it at least daily.
func (r *Repository) Renew() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	head, err := trust.ReadHead(r.dir)
	if err != nil {
		return err
	}
	if left := time.Until(head.Expires); left > trust.OnlineLifetime/2 && left < 2*trust.OnlineLifetime {
		return nil
	}
	return head.Advance(r.dir, r.onlineKey)
}

// Open opens a file that devices may fetch.
func (r *Repository) Open(path string) (fs.File, error) {
	if !fs.ValidPath(path) || strings.ContainsRune(path, 0) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrInvalid}
	}
	return os.OpenInRoot(r.dir, path)
}

// Assign signs an assignment, as the payload that Store.Accept takes.
func (r *Repository) Assign(a Assignment) ([]byte, error) { return trust.Seal(a, r.onlineKey) }

// Targets implements Destination.
func (r *Repository) Targets(context.Context) ([]byte, error) {
	head, err := trust.ReadHead(r.dir)
	return head.Targets, err
}

// Missing implements Destination. A damaged blob counts as missing, so pushing again mends it.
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

// Put implements Destination.
func (r *Repository) Put(_ context.Context, contents [][]byte) error {
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, content := range contents {
		writes.Go(func() error { return trust.Put(r.dir, blob.Sum(content).Path(), blob.Encode(content)) })
	}
	return writes.Wait()
}

// Publish implements Destination.
func (r *Repository) Publish(_ context.Context, targetsData, indexData []byte) error {
	if len(targetsData) > trust.MaxTargetsBytes {
		return fmt.Errorf("the list of releases would be over its limit of %d MiB", trust.MaxTargetsBytes>>20)
	}
	targets, err := trust.ParseTargets(r.root, targetsData)
	if err != nil {
		return err
	}
	x, err := index.Parse(indexData)
	if err != nil {
		return err
	}
	release := Release{x.Name, x.Version, blob.Sum(indexData).String()}
	if err := release.listedIn(targets); err != nil {
		return err
	}
	for _, file := range x.Files {
		if err := r.checkUploaded(file); err != nil {
			return fmt.Errorf("%s was not uploaded whole: push again (%w)", file.Path, err)
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	head, err := trust.ReadHead(r.dir)
	if err != nil {
		return err
	}
	unchanged := string(head.Targets) == string(targetsData)
	if !unchanged && targets.Signed.Version != head.TargetsVersion+1 {
		return errors.New("another push finished first: push again")
	}
	if err := trust.Put(r.dir, index.Path(x.Name, x.Version, blob.Sum(indexData)), indexData); err != nil || unchanged {
		return err
	}
	head.TargetsVersion, head.Targets = targets.Signed.Version, targetsData
	return head.Advance(r.dir, r.onlineKey)
}

func (r *Repository) checkUploaded(file index.File) error {
	content, err := r.readBlob(file.Chunks)
	if err != nil {
		return err
	}
	list, err := blob.ParseList(content, file.Size)
	if err != nil {
		return err
	}
	for chunk := range list.Chunks() {
		if _, err := os.Stat(filepath.Join(r.dir, chunk.Hash.Path())); err != nil {
			return err
		}
	}
	return nil
}

// Check fails unless the operator has signed release into the repository.
func (r *Repository) Check(release Release) error {
	head, err := trust.ReadHead(r.dir)
	if err != nil {
		return err
	}
	targets, err := trust.ParseTargets(r.root, head.Targets)
	if err != nil {
		return err
	}
	return release.listedIn(targets)
}
