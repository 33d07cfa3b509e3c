// Package signing makes releases with the operator's keys. No device links it.
package signing

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/ota"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/internal/pack"
	"edged/ota/internal/signed"
	"edged/ota/keyring"
	"edged/ota/trust"
	"edged/release/manifest"
)

// Pushes that overlap each sign a list without the other's release, and all but one must start again.
const publishAttempts = 8

// Destination is a Repository as a Signer reaches it, perhaps over a network.
type Destination interface {
	keyring.Controller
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
	// SelfTests holds, by a model's file, a JSON value that is signed with the release for devices to run.
	SelfTests map[string][]byte
	// MemoryBytes holds, by a variant's name, the memory that it needs to run. A device with less does not fetch it.
	MemoryBytes map[string]int64
	// Space is a JSON value that is signed with an embedding model, for later pushes to compare theirs with.
	Space []byte
	// Task is what the files decide where ModelTOML omits it, and is likewise for later pushes.
	Task string
}

func (d Draft) pack(ctx context.Context) (packed *pack.Release, indexData []byte, err error) {
	if packed, err = pack.Open(ctx, d.ModelTOML, d.Dir, d.Extra, pack.Findings{SelfTests: d.SelfTests, MemoryBytes: d.MemoryBytes, Space: d.Space, Task: d.Task}); err != nil {
		return nil, nil, err
	}
	if indexData, err = packed.Index.Encode(); err != nil {
		packed.Close()
		return nil, nil, err
	}
	return packed, indexData, nil
}

// Chunks names the release that the draft would be, and is Repository.Chunks for it.
func (d Draft) Chunks(ctx context.Context) (ota.Release, map[string]int64, error) {
	packed, indexData, err := d.pack(ctx)
	if err != nil {
		return ota.Release{}, nil, err
	}
	defer packed.Close()
	blobs, err := packed.Walk()
	sizes := map[string]int64{}
	for _, b := range blobs {
		if b.IsChunk() {
			sizes[b.Hash.String()] = b.Size
		}
	}
	return signed.Release(packed.Index, indexData), sizes, err
}

// Signer makes releases with the operator's keys.
type Signer struct {
	mu   sync.Mutex // guards the ring
	ring *keyring.Ring
}

// OpenSigner reads the operator's folder that repository.Create filled.
func OpenSigner(operatorKeyDir, passphrase string) (*Signer, error) {
	ring, err := keyring.Open(operatorKeyDir, passphrase)
	if err != nil {
		return nil, err
	}
	if _, err := ring.Keys(keyring.Targets, ring.Root); err != nil {
		return nil, err
	}
	return &Signer{ring: ring}, nil
}

// SetClock replaces the system's clock. Call it before the signer is used.
func (s *Signer) SetClock(now func() time.Time) { s.ring.Clock = now }

// OnWarning sets what hears of things that do not stop a push. Call it before the signer is used.
func (s *Signer) OnWarning(warn func(string)) { s.ring.Warn = warn }

// Publish signs and uploads a release. Publishing the same one again mends its stored copy
// and renews its signature. progress, if not nil, follows the upload in bytes. Where other
// keys must sign too, the error names the file to take to their holders.
func (s *Signer) Publish(ctx context.Context, to Destination, draft Draft, progress func(done, total int64)) (ota.Release, error) {
	packed, indexData, err := draft.pack(ctx)
	if err != nil {
		return ota.Release{}, err
	}
	defer packed.Close()
	release := signed.Release(packed.Index, indexData)

	change, err := s.begin(ctx, to, release)
	if err != nil {
		return ota.Release{}, err
	}
	if err := packed.Upload(ctx, to, progress); err != nil {
		return ota.Release{}, err
	}
	hasExamples := draft.SelfTests[manifest.FileName] != nil
	for attempt := 1; ; attempt++ {
		proposal, err := s.add(ctx, to, change, release, indexData, blob.Sum(packed.Annex), hasExamples)
		if err != nil {
			return ota.Release{}, err
		}
		refusal := to.Publish(ctx, proposal.Targets, indexData)
		if refusal == nil {
			return release, s.applied(proposal)
		}
		if attempt == publishAttempts {
			return ota.Release{}, refusal
		}
		tried := change.Base()
		change, err = s.begin(ctx, to, release)
		if err != nil {
			return ota.Release{}, err
		}
		if latest := change.Base(); bytes.Equal(latest.Targets, tried.Targets) && len(latest.Roots) == len(tried.Roots) {
			return ota.Release{}, explainRefusal(refusal, change)
		}
	}
}

func explainRefusal(refusal error, change *keyring.Draft) error {
	if change.Stale() && change.Base().Next == 0 {
		return fmt.Errorf("the controller shows an older list of releases than this folder has seen, and must be upgraded to take the later one (%w)", refusal)
	}
	return refusal
}

func (s *Signer) begin(ctx context.Context, controller keyring.Controller, release ota.Release) (*keyring.Draft, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change, err := s.ring.Begin(ctx, controller)
	if err != nil {
		return nil, err
	}
	if digest := signed.Digest(release, change.List()); digest != "" && digest != release.Digest {
		return nil, fmt.Errorf("%s was already pushed with other content: give this one a new version in model.toml", release)
	}
	return change, nil
}

// add returns a proposal whose targets metadata lists release.
func (s *Signer) add(ctx context.Context, to Destination, change *keyring.Draft, release ota.Release, indexData []byte, annex blob.Hash, hasExamples bool) (p keyring.Proposal, err error) {
	// Self-tests differ in their last bits from one machine to the next, so the first push's stay, unless they are lost
	// or the operator has now chosen examples for them.
	first, unlisted := signed.Annex(release, change.List())
	keep := unlisted == nil && !hasExamples
	if keep {
		missing, err := to.Missing(ctx, []string{first.String()})
		if err != nil {
			return p, err
		}
		keep = len(missing) == 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if keep {
		change.Refresh()
	} else {
		name := index.Target(release.Name, release.Version)
		target, err := targetOf(name, indexData, annex)
		if err != nil {
			return p, err
		}
		change.Sign(name, target)
	}
	p, err = change.Propose()
	if err != nil {
		return p, err
	}
	if p.Targets == nil {
		p.Targets = p.Base.Targets
		return p, nil
	}
	p.Index = indexData
	err = s.ring.Complete(&p)
	return p, err
}

func targetOf(name string, indexData []byte, annex blob.Hash) (*trust.Target, error) {
	target, err := metadata.TargetFile().FromBytes(name, indexData, "sha256")
	if err != nil {
		return nil, err
	}
	target.Custom = new(json.RawMessage)
	*target.Custom, err = json.Marshal(index.Custom{Annex: annex})
	return target, err
}

func (s *Signer) applied(p keyring.Proposal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ring.Applied(p)
}
