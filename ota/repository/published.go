package repository

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"edged/internal/tomlfile"
	"edged/ota"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/internal/online"
	"edged/ota/internal/signed"
	"edged/release/manifest"
)

// Published is a release that the operator has signed into a repository.
type Published struct {
	ota.Release
	at    time.Time
	annex blob.Hash
}

// Published lists a model's signed releases, the one that was last pushed or bundled first.
func (r *Repository) Published(model string) ([]Published, error) {
	var list []Published
	err := r.change(func(a *authority, head online.Head) error {
		targets, err := r.parseList(a.root, head.Targets)
		if err != nil {
			return err
		}
		for name := range targets.Signed.Targets {
			file, isModels := strings.CutPrefix(name, model+"/")
			if !isModels {
				continue
			}
			p := Published{Release: ota.Release{Name: model, Version: strings.TrimSuffix(file, ".json")}}
			p.Digest = signed.Digest(p.Release, targets)
			p.annex, _ = signed.Annex(p.Release, targets) // Space treats one that is not there as lost
			list = append(list, p)
		}
		return nil
	})
	for i, p := range list {
		digest, _ := blob.ParseHash(p.Digest) // one that is malformed has no index
		if info, err := os.Stat(filepath.Join(r.dir, index.Path(p.Name, p.Version, digest))); err == nil {
			list[i].at = info.ModTime()
		}
	}
	slices.SortFunc(list, func(a, b Published) int { return cmp.Or(b.at.Compare(a.at), cmp.Compare(b.Version, a.Version)) })
	return list, err
}

// Space returns what Draft.Space held for a release, or nil if it had none or that is lost.
func (r *Repository) Space(p Published) []byte {
	data, _ := r.readBlob(p.annex)
	annex, _ := index.ParseAnnex(data)
	return annex.Space
}

// Task returns a release's task. It is empty if the release is damaged, or if nothing but its files says.
func (r *Repository) Task(p Published) string {
	m, err := r.Manifest(p.Release)
	if err != nil {
		return ""
	}
	if !m.TaskOmitted {
		return m.Task
	}
	data, _ := r.readBlob(p.annex)
	annex, _ := index.ParseAnnex(data)
	return annex.Task
}

// Manifest reads a release's model.toml.
func (r *Repository) Manifest(release ota.Release) (*manifest.Manifest, error) {
	x, err := r.indexOf(release)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(x.Files, func(f index.File) bool { return f.Path == manifest.FileName && f.Size <= tomlfile.MaxBytes })
	if at < 0 {
		return nil, fs.ErrNotExist
	}
	list, err := r.readBlob(x.Files[at].Chunks)
	if err != nil {
		return nil, err
	}
	chunks, err := blob.List(list).Chunks(x.Files[at].Size)
	if err != nil {
		return nil, err
	}
	var text []byte
	for _, chunk := range chunks {
		content, err := r.readBlob(chunk.Hash)
		if err != nil {
			return nil, err
		}
		text = append(text, content...)
	}
	return manifest.Parse(text)
}
