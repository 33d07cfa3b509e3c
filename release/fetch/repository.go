package fetch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/draft"
	"edged/release/hub"
	"edged/release/pick"
	"edged/release/weights"
)

// maxDictionaries bounds the text files that are fetched for a reader of text.
const maxDictionaries = 16

// repository copies files of one revision, with those below its folder root going below dir.
type repository struct {
	client    *hub.Client
	options   Options
	address   hub.Address
	root, dir string
}

func (r *repository) at(file string) hub.Address {
	return hub.Address{Repo: r.address.Repo, Revision: r.address.Revision, File: file}
}

// whole finds the model in the repository, or in the folder of it that the address names.
func (r *repository) whole(ctx context.Context) (Models, error) {
	listing, err := r.client.List(ctx, r.address)
	found := Models{Home: draft.Folder{Dir: r.dir, Name: path.Base(r.address.Repo)}}
	within := r.address.File
	files := slices.DeleteFunc(listing.Files, func(file string) bool { return within != "" && !strings.HasPrefix(file, within+"/") })
	if within != "" && len(files) == 0 && ctx.Err() == nil { // a model may have any name
		model, err := r.one(ctx, nil)
		if r.options.Out == "" {
			found.Home = draft.Folder{}
		}
		found.Paths = []string{model}
		return found, err
	}
	if err != nil {
		return Models{}, err
	}
	choice, err := pick.Among(files)
	switch {
	case errors.Is(err, pick.ErrNoModel) && listing.Partial != nil:
		return Models{}, fmt.Errorf("%v: the cache has no ONNX, TFLite or GGUF file of it, and %w", r.address, listing.Partial)
	case errors.Is(err, pick.ErrNoModel):
		return Models{}, fmt.Errorf("%v: %w: %s", r.address, err, pick.Remedy(r.address.Repo, files, r.config(ctx)))
	case err != nil:
		return Models{}, explain(r.address.String(), err, func(file string) string { return r.at(file).String() })
	case listing.Partial != nil:
		r.options.Say("The choice is among the files in the cache (%v)", listing.Partial)
	}
	announce(choice, r.options)

	if len(choice.Files) > 1 {
		err = r.dictionaries(ctx, files, choice.Files)
	} else {
		r.root, err = r.notesFolder(ctx, choice.Files[0], true)
	}
	if err != nil {
		return Models{}, err
	}
	for _, file := range choice.Files {
		model, err := r.model(ctx, file)
		if err != nil {
			return Models{}, err
		}
		found.Paths = append(found.Paths, model)
	}
	if len(choice.Files) > 1 || engine.IsLanguageModel(found.Paths[0]) {
		return found, nil
	}
	return found, r.notes(ctx, r.root)
}

// one fetches the file that the address names. first is the repository of the release's best model, or nil if this is that.
func (r *repository) one(ctx context.Context, first *repository) (string, error) {
	file := r.address.File
	if first != nil {
		r.dir = first.dir
		r.root = first.root
		isBeside := r.at("") == first.at("") && (r.root == "." || strings.HasPrefix(file, r.root+"/"))
		if !isBeside { // its files may have the same names
			r.dir = filepath.Join(r.dir, path.Base(r.address.Repo)+"@"+path.Base(r.address.Revision))
			r.root = "."
		}
		return r.model(ctx, file)
	}
	r.options.Say("Fetching %s", r.address)
	if _, err := r.client.Fetch(ctx, r.address); err != nil { // so that a wrong name is what an error speaks of
		return "", err
	}
	folder, err := r.notesFolder(ctx, file, r.options.Out != "")
	if err != nil {
		return "", err
	}
	if r.options.Out != "" {
		r.root = folder
	}
	model, err := r.copyModel(ctx, file)
	if err != nil || engine.IsLanguageModel(model) {
		return model, err
	}
	return model, r.notes(ctx, folder)
}

func (r *repository) model(ctx context.Context, file string) (string, error) {
	r.options.Say("Fetching %s", r.at(file))
	return r.copyModel(ctx, file)
}

// copyModel also fetches the files that hold its weights.
func (r *repository) copyModel(ctx context.Context, file string) (string, error) {
	model := r.target(file)
	if err := r.copy(ctx, file); err != nil || engine.IsLanguageModel(model) {
		return model, err
	}
	others, err := weights.Named(model)
	if err != nil {
		return "", err
	}
	for _, name := range others {
		err := r.copy(ctx, path.Join(path.Dir(file), name))
		if err != nil && !errors.Is(err, hub.ErrMissing) { // loading the model names what it really lacks
			return "", err
		}
	}
	return model, nil
}

// notesFolder is the nearest with files that describe a model, or else the model's own. Unless anyAbove, it is no higher than onnx/'s parent.
func (r *repository) notesFolder(ctx context.Context, model string, anyAbove bool) (string, error) {
	own := path.Dir(model)
	if strings.EqualFold(path.Ext(model), ".gguf") { // which describes itself
		return own, nil
	}
	folders := []string{own}
	if path.Base(own) == "onnx" { // which is most often described by the folder above
		folders = []string{path.Dir(own), own}
	}
	for folder := own; anyAbove && folder != "."; folder = path.Dir(folder) {
		folders = append(folders, path.Dir(folder))
	}
	for _, folder := range folders {
		for _, name := range draft.NoteFiles {
			_, err := r.client.Fetch(ctx, r.at(path.Join(folder, name)))
			if !errors.Is(err, hub.ErrMissing) && !errors.Is(err, hub.ErrNotCached) {
				return folder, err
			}
		}
	}
	return own, nil
}

// notes fetches the files in folder that a draft reads.
func (r *repository) notes(ctx context.Context, folder string) error {
	var unknown []string
	for _, name := range draft.NoteFiles {
		name = path.Join(folder, name)
		err := r.copy(ctx, name)
		if errors.Is(err, hub.ErrNotCached) {
			unknown = append(unknown, name)
		} else if err != nil && !errors.Is(err, hub.ErrMissing) {
			return err
		}
	}
	if len(unknown) > 0 {
		r.options.Say("Only the cache was read, and it does not say whether the repository has %s.", strings.Join(unknown, ", "))
	}
	return nil
}

// dictionaries fetches the text files beside the reader or at the top, one of which may list its characters.
func (r *repository) dictionaries(ctx context.Context, files, models []string) error {
	texts := slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		return path.Ext(file) != ".txt" || path.Dir(file) != "." && path.Dir(file) != path.Dir(models[1])
	})
	for _, file := range texts[:min(len(texts), maxDictionaries)] {
		if err := r.copy(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

// config is nil if there is none to be had.
func (r *repository) config(ctx context.Context) []byte {
	cached, err := r.client.Fetch(ctx, r.at(path.Join(r.address.File, "config.json")))
	if err != nil {
		return nil
	}
	content, _ := os.ReadFile(cached)
	return content
}

func (r *repository) target(file string) string {
	return filepath.Join(r.dir, strings.TrimPrefix(file, r.root+"/"))
}

// copy takes a file from the cache, so that editing the release cannot spoil that. It never replaces what is there.
func (r *repository) copy(ctx context.Context, file string) error {
	target := r.target(file)
	cached, err := r.client.Fetch(ctx, r.at(file))
	if err != nil {
		return err
	}
	from, err := os.Open(cached)
	if err != nil {
		return err
	}
	defer from.Close()
	if there, err := os.Open(target); err == nil {
		defer there.Close()
		if digestOf(there) != digestOf(from) {
			return fmt.Errorf("%s exists, and is not the hub's file: move it away, or name it in place of the address", target)
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	to, err := os.Create(target + ".part")
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	err = errors.Join(err, to.Close())
	if err != nil {
		return errors.Join(err, os.Remove(to.Name()))
	}
	return os.Rename(to.Name(), target)
}

func digestOf(r io.Reader) string {
	digest := sha256.New()
	_, _ = io.Copy(digest, r) // what cannot be read will not match
	return string(digest.Sum(nil))
}
