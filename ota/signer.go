package ota

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/keyring"
	"edged/internal/trust"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/internal/pack"
)

// Pushes that overlap each sign a list without the other's release, and all but one must start again.
const publishAttempts = 8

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
	// SelfTests holds, by a variant's file, a JSON value that is signed with the release for devices to run.
	SelfTests map[string][]byte
	// MemoryBytes holds, by a variant's file, the memory that it needs to run. A device with less does not fetch it.
	MemoryBytes map[string]int64
}

func (d Draft) pack(ctx context.Context) (packed *pack.Release, indexData []byte, err error) {
	if packed, err = pack.Open(ctx, d.ModelTOML, d.Dir, d.Extra, d.SelfTests, d.MemoryBytes); err != nil {
		return nil, nil, err
	}
	if indexData, err = packed.Index.Encode(); err != nil {
		packed.Close()
		return nil, nil, err
	}
	return packed, indexData, nil
}

// Chunks names the release that the draft would be, and is Repository.Chunks for it.
func (d Draft) Chunks(ctx context.Context) (Release, map[string]int64, error) {
	packed, indexData, err := d.pack(ctx)
	if err != nil {
		return Release{}, nil, err
	}
	defer packed.Close()
	blobs, err := packed.Walk()
	sizes := map[string]int64{}
	for _, b := range blobs {
		if b.IsChunk() {
			sizes[b.Hash.String()] = b.Size
		}
	}
	return releaseOf(packed.Index, indexData), sizes, err
}

// Signer makes releases with the operator's keys.
type Signer struct {
	root *trust.Root
	mu   sync.Mutex
	ring *keyring.Ring
}

// OpenSigner reads the operator's folder that CreateRepository filled.
func OpenSigner(operatorKeyDir, passphrase string) (*Signer, error) {
	ring, err := keyring.Open(operatorKeyDir, passphrase)
	if err != nil {
		return nil, err
	}
	if _, err := ring.Keys(keyring.Targets, ring.Root); err != nil {
		return nil, err
	}
	return &Signer{root: ring.Root, ring: ring}, nil
}

// SetClock replaces the system's clock. Call it before the signer is used.
func (s *Signer) SetClock(now func() time.Time) { s.ring.Clock = now }

// Publish signs and uploads a release. Publishing the same one again only mends
// its stored copy. progress, if not nil, follows the upload in bytes. Where other
// keys must sign too, the error names the file to take to their holders.
func (s *Signer) Publish(ctx context.Context, to Destination, draft Draft, progress func(done, total int64)) (Release, error) {
	packed, indexData, err := draft.pack(ctx)
	if err != nil {
		return Release{}, err
	}
	defer packed.Close()
	release := releaseOf(packed.Index, indexData)

	current, err := to.Targets(ctx)
	if err != nil {
		return Release{}, err
	}
	if _, err := s.read(current, release); err != nil {
		return Release{}, err
	}
	if err := packed.Upload(ctx, to, progress); err != nil {
		return Release{}, err
	}
	for attempt := 1; ; attempt++ {
		next, err := s.add(ctx, to, current, release, indexData, blob.Sum(packed.Annex))
		if err != nil {
			return Release{}, err
		}
		refusal := to.Publish(ctx, next, indexData)
		if refusal == nil {
			return release, nil
		}
		latest, err := to.Targets(ctx)
		if err != nil || string(latest) == string(current) || attempt == publishAttempts {
			return Release{}, refusal
		}
		current = latest
	}
}

// read verifies the current list, or a stolen controller could have its own entries signed.
func (s *Signer) read(current []byte, release Release) (*trust.Targets, error) {
	targets, err := trust.ParseTargets(s.root, current)
	if err != nil {
		return nil, fmt.Errorf("the controller's list of releases cannot be trusted: %w", err)
	}
	if signed := signedDigest(release, targets); signed != "" && signed != release.Digest {
		return nil, fmt.Errorf("%s was already pushed with other content: give this one a new version in model.toml", release)
	}
	return targets, nil
}

// add returns targets metadata that lists release.
func (s *Signer) add(ctx context.Context, to Destination, current []byte, release Release, indexData []byte, annex blob.Hash) ([]byte, error) {
	targets, err := s.read(current, release)
	if err != nil {
		return nil, err
	}
	// Self-tests differ in their last bits from one machine to the next, so the first push's stay, unless they are lost.
	if signed, ok := signedAnnex(release, targets); ok {
		if missing, err := to.Missing(ctx, []string{signed.String()}); err != nil || len(missing) == 0 {
			return current, err
		}
	}
	name := index.Target(release.Name, release.Version)
	target, err := metadata.TargetFile().FromBytes(name, indexData, "sha256")
	if err != nil {
		return nil, err
	}
	target.Custom = new(json.RawMessage)
	if *target.Custom, err = json.Marshal(index.Custom{Annex: annex}); err != nil {
		return nil, err
	}
	targets.Signed.Targets[name] = target
	targets.Signed.Version++
	targets.Signed.Expires = s.ring.Clock.Expiry(trust.OfflineLifetime)
	proposal := keyring.Proposal{Base: keyring.State{Targets: current}, Index: indexData}
	if proposal.Targets, err = trust.Sign(targets); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.ring.Complete(&proposal)
	return proposal.Targets, err
}
