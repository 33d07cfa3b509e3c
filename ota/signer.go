package ota

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/internal/keyfile"
	"edged/ota/internal/pack"
	"edged/ota/internal/trust"
)

const (
	rootKeyFile    = "root.key"
	targetsKeyFile = "targets.key"
	// Pushes that overlap each sign a list without the other's release, and all but one must start again.
	publishAttempts = 8
)

// Destination is a Repository as a Signer reaches it, perhaps over a network.
type Destination interface {
	// Targets returns the current TUF targets metadata.
	Targets(ctx context.Context) ([]byte, error)
	// Missing returns those of the hashes whose blobs are not stored.
	Missing(ctx context.Context, hashes []string) ([]string, error)
	// Put stores each content as a blob.
	Put(ctx context.Context, contents [][]byte) error
	// Publish makes a release's index, and the targets metadata that lists it, visible to devices.
	Publish(ctx context.Context, targets, index []byte) error
}

// Draft is a release before it is signed.
type Draft struct {
	ModelTOML []byte
	Dir       string   // holds the files
	Extra     []string // slash paths of files that belong to it although ModelTOML does not name them
}

// Signer makes releases with the operator's key.
type Signer struct {
	root *trust.Root
	key  ed25519.PrivateKey
}

// OpenSigner reads the operator's folder that CreateRepository filled.
func OpenSigner(operatorKeyDir, passphrase string) (*Signer, error) {
	data, err := os.ReadFile(filepath.Join(operatorKeyDir, trust.RootFile))
	if err != nil {
		return nil, err
	}
	root, err := trust.ParseRoot(data)
	if err != nil {
		return nil, fmt.Errorf("read the root in %s: %w", operatorKeyDir, err)
	}
	key, err := loadKey(root, metadata.TARGETS, filepath.Join(operatorKeyDir, targetsKeyFile), passphrase)
	if err != nil {
		return nil, err
	}
	return &Signer{root, key}, nil
}

func loadKey(root *trust.Root, role, path, passphrase string) (ed25519.PrivateKey, error) {
	key, err := keyfile.Load(path, passphrase)
	if err != nil {
		return nil, err
	}
	if !trust.Vouches(root, role, key) {
		return nil, fmt.Errorf("%s is not this fleet's %s key, so devices would refuse its signature: restore the one that 'edgectl init' made", path, role)
	}
	return key, nil
}

// Publish signs and uploads a release. Publishing the same one again only mends
// its stored copy. progress, if not nil, follows the upload in bytes.
func (s *Signer) Publish(ctx context.Context, to Destination, draft Draft, progress func(done, total int64)) (Release, error) {
	packed, err := pack.Open(ctx, draft.ModelTOML, draft.Dir, draft.Extra)
	if err != nil {
		return Release{}, err
	}
	defer packed.Close()
	indexData, err := packed.Index.Encode()
	if err != nil {
		return Release{}, err
	}
	release := Release{packed.Index.Name, packed.Index.Version, blob.Sum(indexData).String()}

	current, err := to.Targets(ctx)
	if err != nil {
		return Release{}, err
	}
	next, err := s.add(current, release, indexData)
	if err != nil {
		return Release{}, err
	}
	if err := packed.Upload(ctx, to, progress); err != nil {
		return Release{}, err
	}
	for attempt := 1; ; attempt++ {
		refusal := to.Publish(ctx, next, indexData)
		if refusal == nil {
			return release, nil
		}
		latest, err := to.Targets(ctx)
		if err != nil || string(latest) == string(current) || attempt == publishAttempts {
			return Release{}, refusal
		}
		current = latest
		if next, err = s.add(current, release, indexData); err != nil {
			return Release{}, err
		}
	}
}

// add returns targets metadata that lists release. It verifies the current list
// first, or a stolen controller could have its own entries signed.
func (s *Signer) add(current []byte, release Release, indexData []byte) ([]byte, error) {
	targets, err := trust.ParseTargets(s.root, current)
	if err != nil {
		return nil, fmt.Errorf("the controller's list of releases cannot be trusted: %w", err)
	}
	switch release.digestIn(targets) {
	case release.Digest:
		return current, nil
	case "":
	default:
		return nil, fmt.Errorf("%s was already pushed with other content: give this one a new version in model.toml", release)
	}
	name := index.Target(release.Name, release.Version)
	if targets.Signed.Targets[name], err = metadata.TargetFile().FromBytes(name, indexData, "sha256"); err != nil {
		return nil, err
	}
	targets.Signed.Version++
	targets.Signed.Expires = trust.Expiry(trust.OfflineLifetime)
	return trust.Sign(targets, s.key)
}
