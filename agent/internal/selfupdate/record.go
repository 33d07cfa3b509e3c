// Package selfupdate lets edged update itself without touching the package's files.
//
// The packaged binary is the launcher: at every start it picks a build from the
// state folder, checks it, and replaces itself with it. A new build is on trial
// until it has been healthy and connected for a while. The launcher, not the
// build, counts failed starts and enforces the deadline, so however broken a
// build is, the device returns to the one before.
package selfupdate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"edged/internal/durable"
	"edged/internal/format"
)

const (
	// An old launcher reads what the newest build writes, so the record may only gain fields.
	recordVersion = 1
	folderName    = "builds"
	recordFile    = "builds.json"
	reserveFile   = "reserve"
	programName   = "edged"
	overdueFile   = "overdue"

	maxFailures = 8 // remembered
)

// Build is one signed release of edged.
type Build struct {
	Version string `json:"version"`
	Digest  string `json:"digest"` // of the release
	SHA256  string `json:"sha256"` // of the program
	Rollout int64  `json:"rollout"`
}

type record struct {
	Trial    *Build `json:"trial,omitempty"`
	Current  *Build `json:"current,omitempty"` // the last to pass; the package runs in its place if that is no older
	Previous *Build `json:"previous,omitempty"`

	Deadline time.Duration `json:"deadline_ns,omitempty"` // of the trial, from each start
	Models   []string      `json:"models,omitempty"`      // which served before the trial
	// Passing are those of them that passed their self-tests where they were meant to run. It is nil if the build before did not say.
	Passing []string `json:"passing,omitzero"`

	Starts int    `json:"starts,omitempty"` // of the chosen build, that have neither ended well nor lasted
	Boot   string `json:"boot,omitempty"`   // in which they were counted

	Failures []failure `json:"failures,omitempty"`
}

type failure struct {
	Build
	Reason string `json:"reason"`
}

// folder holds the record, and each build in a subfolder named by its hash.
type folder string

func folderIn(stateDir string) folder { return folder(filepath.Join(stateDir, folderName)) }

func (f folder) path(names ...string) string {
	return filepath.Join(string(f), filepath.Join(names...))
}

func (f folder) program(b *Build) string { return f.path(filepath.Base(b.SHA256), programName) }

func (f folder) load() (record, error) {
	var r record
	if err := format.Load(f.path(recordFile), recordVersion, &r); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return record{}, err
	}
	return r, nil
}

func (f folder) save(r record) error {
	if err := durable.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	data, err := format.Marshal(recordVersion, r)
	if err != nil {
		return err
	}
	return durable.WriteReserved(f.path(recordFile), f.path(reserveFile), data)
}

// collect deletes the builds that r does not name, or that the package has overtaken.
func (f folder) collect(r record, packaged string) {
	entries, _ := os.ReadDir(string(f)) // what is left now goes next time
	for _, entry := range entries {
		needed := slices.ContainsFunc([]*Build{r.Trial, r.Current, r.Previous}, func(b *Build) bool {
			return b != nil && b.SHA256 == entry.Name() && Compare(b.Version, packaged) > 0
		})
		if entry.IsDir() && !needed {
			_ = os.RemoveAll(f.path(entry.Name()))
		}
	}
}

// chosen is the build that the next start runs, unless the package is as new.
func (r *record) chosen() *Build {
	if r.Trial != nil {
		return r.Trial
	}
	return r.Current
}

// reject gives up the chosen build for the one before it.
func (r *record) reject(reason string) {
	r.Failures = append(r.Failures, failure{*r.chosen(), reason})
	r.Failures = r.Failures[max(len(r.Failures)-maxFailures, 0):]
	if r.Trial != nil {
		r.Trial = nil
	} else {
		r.Current, r.Previous = r.Previous, nil
	}
	r.Starts, r.Models = 0, nil
	r.Passing = nil
}

// accept makes b the current build.
func (r *record) accept(b Build) {
	if r.Current != nil && r.Current.Digest != b.Digest {
		r.Previous = r.Current
	}
	r.Current, r.Trial, r.Starts, r.Models = &b, nil, 0, nil
	r.Passing = nil
	r.Failures = slices.DeleteFunc(r.Failures, func(f failure) bool { return f.Digest == b.Digest })
}
