package hub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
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

// commitOf is the revision's last known commit.
func (r repoCache) commitOf(a Address) string {
	recorded, _ := os.ReadFile(r.path("refs", a.Revision)) // a commit has no such file
	return cmp.Or(strings.TrimSpace(string(recorded)), a.Revision)
}

// files lists those that the cache holds of that commit.
func (r repoCache) files(a Address) (files []string) {
	snapshot := os.DirFS(r.path("snapshots", r.commitOf(a)))
	_ = fs.WalkDir(snapshot, ".", func(file string, _ fs.DirEntry, _ error) error { // what cannot be read is not there
		if info, err := fs.Stat(snapshot, file); err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
		return nil
	})
	return files
}

// lacks reports that the commit is known to have no such file: the hub said so, or the hub's own client recorded its whole tree.
func (r repoCache) lacks(commit, file string) bool {
	if info, err := os.Stat(r.path(".no_exist", commit, file)); err == nil && !info.IsDir() {
		return true
	}
	var tree struct {
		Version int `json:"format_version"`
		Files   map[string]struct{}
	}
	text, _ := os.ReadFile(r.path("trees", commit+".json")) // only a whole download leaves one
	if json.Unmarshal(text, &tree) != nil || tree.Version != 1 {
		return false
	}
	_, listed := tree.Files[file]
	return !listed
}

// lookUp returns the file as of that commit.
func (r repoCache) lookUp(a Address) (string, error) {
	commit := r.commitOf(a)
	snapshot := r.path("snapshots", commit, a.File)
	if _, err := os.Stat(snapshot); err == nil {
		return snapshot, nil
	}
	if r.lacks(commit, a.File) {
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
