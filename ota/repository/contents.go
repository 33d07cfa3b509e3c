package repository

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"

	"edged/ota"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/internal/online"
	"edged/ota/trust"
)

// maxKnownBlobs bounds the cache to 32 MiB, which describes over 100 GB of releases.
const maxKnownBlobs = 4 << 20

// blobSet holds the first 8 bytes of each blob's hash, sorted. Devices do not choose
// what is stored, so they cannot make one blob pass for another.
type blobSet []uint64

func shortHash(hash blob.Hash) uint64 { return binary.BigEndian.Uint64(hash[:]) }

// contents caches which blobs make up each release of a repository.
type contents struct {
	repository *Repository
	limit      int
	reading    singleflight.Group

	mu    sync.RWMutex
	sets  map[ota.Release]blobSet
	known int // the sum of the sets' lengths

	annexMu   sync.Mutex
	timestamp []byte // that led to annexes
	annexes   map[string]blob.Hash
}

func newContents(repository *Repository) *contents {
	return &contents{repository: repository, limit: maxKnownBlobs, sets: map[ota.Release]blobSet{}}
}

// hasBlob looks among the release's chunk lists, their pages and its chunks. With an error, it has looked among those that it could read.
func (c *contents) hasBlob(release ota.Release, hash blob.Hash) (bool, error) {
	set, err := c.setOf(release)
	_, found := slices.BinarySearch(set, shortHash(hash))
	return found, err
}

func (c *contents) setOf(release ota.Release) (blobSet, error) {
	c.mu.RLock()
	set, cached := c.sets[release]
	c.mu.RUnlock()
	if cached {
		return set, nil
	}
	result, err, _ := c.reading.Do(release.String()+" "+release.Digest, func() (any, error) {
		set, err := c.read(release)
		if err == nil { // a damaged release is read again, since a push may have mended it
			c.remember(release, set)
		}
		return set, err
	})
	set, _ = result.(blobSet)
	return set, err
}

// remember evicts at random, which keeps most of the cache useful through a search of more releases than it holds.
func (c *contents) remember(release ota.Release, set blobSet) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known += len(set) - len(c.sets[release])
	delete(c.sets, release)
	for other, held := range c.sets {
		if c.known <= c.limit {
			break
		}
		c.known -= len(held)
		delete(c.sets, other)
	}
	c.sets[release] = set
}

func (c *contents) read(release ota.Release) (blobSet, error) {
	x, err := c.repository.indexOf(release)
	if err != nil {
		return nil, err
	}
	var set blobSet
	var damage error
	for _, file := range x.Files {
		set, err = c.addFile(set, file)
		damage = cmp.Or(damage, err)
	}
	slices.Sort(set)
	return slices.Clone(slices.Compact(set)), damage
}

func (c *contents) addFile(set blobSet, file index.File) (blobSet, error) {
	set = append(set, shortHash(file.Chunks))
	list, err := c.repository.readBlob(file.Chunks)
	if err != nil {
		return set, err
	}
	for page := range slices.Chunk(list, blob.PageBytes) {
		set = append(set, shortHash(blob.Sum(page)))
	}
	for chunk, err := range blob.ReadList(bytes.NewReader(list), file.Size) {
		if err != nil {
			return set, err
		}
		set = append(set, shortHash(chunk.Hash))
	}
	return set, nil
}

// withAnnex reports whether hash is the annex of one of the releases.
func (c *contents) withAnnex(releases []ota.Release, hash blob.Hash) (bool, error) {
	annexes, err := c.currentAnnexes()
	return slices.ContainsFunc(releases, func(release ota.Release) bool {
		annex, found := annexes[release.Digest]
		return found && annex == hash
	}), err
}

// currentAnnexes returns each signed release's annex, by its digest. A push can replace one that was lost.
func (c *contents) currentAnnexes() (map[string]blob.Hash, error) {
	c.annexMu.Lock()
	defer c.annexMu.Unlock()
	timestamp, err := os.ReadFile(filepath.Join(c.repository.dir, trust.TimestampPath))
	if err != nil || bytes.Equal(timestamp, c.timestamp) {
		return c.annexes, err
	}
	annexes, err := c.repository.annexes()
	if err != nil {
		return c.annexes, err
	}
	c.timestamp = timestamp
	c.annexes = annexes
	return annexes, nil
}

func (r *Repository) annexes() (map[string]blob.Hash, error) {
	annexes := map[string]blob.Hash{}
	err := r.change(func(a *authority, head online.Head) error {
		targets, err := trust.ParseTargets(a.root, head.Targets)
		if err != nil {
			return err
		}
		for _, target := range targets.Signed.Targets {
			var custom index.Custom
			if target != nil && target.Custom != nil && json.Unmarshal(*target.Custom, &custom) == nil {
				annexes[target.Hashes["sha256"].String()] = custom.Annex
			}
		}
		return nil
	})
	return annexes, err
}
