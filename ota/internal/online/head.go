// Package online signs with the controller's key: TUF's snapshot and timestamp, assignments, bundles' orders and the time.
package online

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/ota/keyring"
	"edged/ota/trust"
)

// Superseded metadata stays a little longer, for devices in the middle of a refresh.
const keptVersions = 8

// Head is the state of a repository folder that its timestamp leads to.
type Head struct {
	Version        int64 // of both the timestamp and the snapshot
	Expires        time.Time
	TargetsVersion int64
	Targets        []byte
}

// ReadHead follows the timestamp in dir. It verifies nothing.
func ReadHead(dir string) (head Head, err error) {
	defer trust.Survive(&err)
	timestamp, err := metadata.Timestamp().FromFile(filepath.Join(dir, trust.TimestampPath))
	if err != nil {
		return head, fmt.Errorf("read the timestamp in %s: %w", dir, err)
	}
	head.Version, head.Expires = timestamp.Signed.Meta[trust.SnapshotFile].Version, timestamp.Signed.Expires
	snapshot, err := metadata.Snapshot().FromFile(filepath.Join(dir, trust.Path(metadata.SNAPSHOT, head.Version)))
	if err != nil {
		return head, fmt.Errorf("read the snapshot in %s: %w", dir, err)
	}
	head.TargetsVersion = snapshot.Signed.Meta[trust.TargetsFile].Version
	head.Targets, err = os.ReadFile(filepath.Join(dir, trust.Path(metadata.TARGETS, head.TargetsVersion)))
	return head, err
}

// SignedBy reports whether root vouches for the timestamp in dir.
func SignedBy(root *trust.Root, dir string) bool {
	timestamp, err := metadata.Timestamp().FromFile(filepath.Join(dir, trust.TimestampPath))
	return err == nil && root.VerifyDelegate(metadata.TIMESTAMP, timestamp) == nil
}

// Advance stores h's targets under a fresh snapshot and timestamp, whose version is at least number.
// The timestamp is written last, so an interruption leaves the old head whole.
func (h Head) Advance(dir string, onlineKey ed25519.PrivateKey, number int64, clock trust.Clock) error {
	version := max(number, h.Version+1)
	expires := clock.Expiry(trust.OnlineLifetime)
	snapshot := metadata.Snapshot(expires)
	snapshot.Signed.Version = version
	snapshot.Signed.Meta[trust.TargetsFile] = describe(h.TargetsVersion, h.Targets)
	snapshotData, err := keyring.Sign(snapshot, onlineKey)
	if err != nil {
		return err
	}
	timestamp := metadata.Timestamp(expires)
	timestamp.Signed.Version = version
	timestamp.Signed.Meta[trust.SnapshotFile] = describe(version, snapshotData)
	timestampData, err := keyring.Sign(timestamp, onlineKey)
	if err != nil {
		return err
	}
	if err := trust.Put(dir, trust.Path(metadata.TARGETS, h.TargetsVersion), h.Targets); err != nil {
		return err
	}
	if err := trust.Put(dir, trust.Path(metadata.SNAPSHOT, version), snapshotData); err != nil {
		return err
	}
	if err := trust.Put(dir, trust.TimestampPath, timestampData); err != nil {
		return err
	}
	prune(dir, metadata.SNAPSHOT, version)
	prune(dir, metadata.TARGETS, h.TargetsVersion)
	return nil
}

// Versions lists the versions of a role's metadata that dir holds, lowest first.
func Versions(dir, role string) (versions []int64) {
	entries, _ := os.ReadDir(filepath.Join(dir, filepath.Dir(trust.TimestampPath))) // a folder that cannot be read has none
	for _, entry := range entries {
		digits, ofRole := strings.CutSuffix(entry.Name(), "."+role+".json")
		if !ofRole {
			continue
		}
		version, err := strconv.ParseInt(digits, 10, 64)
		if err == nil {
			versions = append(versions, version)
		}
	}
	slices.Sort(versions)
	return versions
}

// prune removes all but the current version and the few before it.
func prune(dir, role string, current int64) {
	versions := Versions(dir, role)
	at, _ := slices.BinarySearch(versions, current)
	for i, version := range versions {
		if i <= at-keptVersions || i > at {
			_ = os.Remove(filepath.Join(dir, trust.Path(role, version))) // tried again at the next change
		}
	}
}

func describe(version int64, data []byte) *metadata.MetaFiles {
	hash := sha256.Sum256(data)
	return &metadata.MetaFiles{Version: version, Length: int64(len(data)), Hashes: metadata.Hashes{"sha256": hash[:]}}
}
