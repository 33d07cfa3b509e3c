package hub

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// repoCache is one repository's folder, laid out as the hub's own client has it. A cache may be
// shared and read-only, so what cannot be recorded is let go: only offline use needs the records.
type repoCache string

func (c *Client) cacheOf(a Address) repoCache {
	return repoCache(filepath.Join(c.cache, "models--"+strings.ReplaceAll(a.Repo, "/", "--")))
}

func (r repoCache) path(parts ...string) string {
	return filepath.Join(string(r), filepath.Join(parts...))
}

func (r repoCache) blob(v version) string { return r.path("blobs", v.etag) }

// lookUp returns the file as of the revision's last known commit.
func (r repoCache) lookUp(a Address) (string, error) {
	recorded, _ := os.ReadFile(r.path("refs", a.Revision)) // a commit has no such file
	commit := cmp.Or(strings.TrimSpace(string(recorded)), a.Revision)
	snapshot := r.path("snapshots", commit, a.File)
	if _, err := os.Stat(snapshot); err == nil {
		return snapshot, nil
	}
	if _, err := os.Stat(r.path(".no_exist", commit, a.File)); err == nil {
		return "", fmt.Errorf("%w on the hub when it was last asked: check the names and their letter case", ErrMissing)
	}
	return "", ErrNotCached
}

// holds finds a file by its commit, since a cache on a file system without links has no blobs.
func (r repoCache) holds(a Address, v version) (string, bool) {
	const commitDigits = 40 // a mirror may give none, and a branch's files change
	snapshot := r.path("snapshots", v.commit, a.File)
	info, err := os.Stat(snapshot)
	return snapshot, err == nil && len(v.commit) == commitDigits && info.Size() == v.size
}

// link files a blob under its commit.
func (r repoCache) link(a Address, v version) {
	link := r.path("snapshots", v.commit, a.File)
	target, err := filepath.Rel(filepath.Dir(link), r.blob(v))
	old, _ := os.Readlink(link)
	if err != nil || old == target {
		return
	}
	_ = os.MkdirAll(filepath.Dir(link), 0o755)
	_ = os.Remove(link)
	_ = os.Symlink(target, link)
}

// recordCommit files a commit under its branch.
func (r repoCache) recordCommit(a Address, commit string) {
	if commit != a.Revision {
		record(r.path("refs", a.Revision), commit)
	}
}

// recordAbsent takes the hub's word only if it names the commit that lacks the file.
func (r repoCache) recordAbsent(a Address, commit string) {
	if isPlainPath(commit) {
		record(r.path(".no_exist", commit, a.File), "")
		r.recordCommit(a, commit)
	}
}

func record(path, content string) {
	old, err := os.ReadFile(path)
	if err == nil && string(old) == content {
		return
	}
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	_ = os.WriteFile(path, []byte(content), 0o644)
}
