package main

import (
	"cmp"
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

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/internal/cli"
	"edged/release/draft"
	"edged/release/hub"
	"edged/release/weights"
)

// fetchModels replaces each hf:// address by a file in one folder under parent, which is named after the first one's repository.
func fetchModels(cmd *cobra.Command, models []string, parent string) ([]string, error) {
	if !slices.ContainsFunc(models, hub.IsAddress) {
		return models, nil
	}
	client, err := hub.FromEnvironment()
	if err != nil {
		return nil, err
	}
	bar := progress{inBytes: true}
	defer bar.clear()
	if !hub.IsSet("HF_HUB_DISABLE_PROGRESS_BARS") {
		client.Progress = bar.show
	}
	models = slices.Clone(models)
	var first hub.Address
	for i, model := range models {
		if !hub.IsAddress(model) {
			continue
		}
		address, err := hub.Parse(model)
		if err != nil {
			return nil, cli.Usagef("%w", err)
		}
		first = cmp.Or(first, address)
		f := fetcher{client: client, address: address, dir: filepath.Join(parent, path.Base(first.Repo))}
		if address.Repo != first.Repo || address.Revision != first.Revision { // its files may have the same names
			f.dir = filepath.Join(f.dir, path.Base(address.Repo)+"@"+path.Base(address.Revision))
		}
		bar.clear()
		cmd.PrintErrf("Fetching %s\n", cli.Cell(address.String()))
		if models[i], err = f.model(cmd.Context(), address == first); err != nil {
			return nil, err
		}
		if len(f.unknown) > 0 {
			bar.clear()
			cmd.PrintErrf("Only the cache was read, and it does not say whether the repository has %s.\n", cli.Cell(strings.Join(f.unknown, ", ")))
		}
	}
	return models, nil
}

type fetcher struct {
	client  *hub.Client
	address hub.Address
	dir     string
	unknown []string // notes of which neither the hub nor the cache could tell
}

// model also fetches the files that hold its weights, and if asked those that say how to use it.
func (f *fetcher) model(ctx context.Context, withNotes bool) (string, error) {
	file := filepath.Join(f.dir, f.address.File)
	if err := f.file(ctx, f.address.File); err != nil || engine.IsLanguageModel(file) {
		return file, err
	}
	others, err := weights.Named(file)
	if err != nil {
		return "", err
	}
	home := path.Dir(f.address.File)
	for _, name := range others {
		err := f.file(ctx, path.Join(home, name))
		if err != nil && !errors.Is(err, hub.ErrMissing) { // loading the model names what it really lacks
			return "", err
		}
	}
	if !withNotes {
		return file, nil
	}
	if path.Base(home) == "onnx" { // which is most often described by the folder above
		found, err := f.notes(ctx, path.Dir(home))
		if err != nil || found {
			return file, err
		}
	}
	_, err = f.notes(ctx, home)
	return file, err
}

// notes fetches the files in folder that a draft reads, and reports whether there are any.
func (f *fetcher) notes(ctx context.Context, folder string) (found bool, _ error) {
	for _, name := range draft.NoteFiles {
		name = path.Join(folder, name)
		err := f.file(ctx, name)
		switch {
		case err == nil:
			found = true
		case errors.Is(err, hub.ErrNotCached):
			f.unknown = append(f.unknown, name)
		case !errors.Is(err, hub.ErrMissing):
			return false, err
		}
	}
	return found, nil
}

// file copies from the cache, so that editing the release cannot spoil that. It never replaces what is there.
func (f *fetcher) file(ctx context.Context, name string) error {
	address, target := f.address, filepath.Join(f.dir, name)
	address.File = name
	cached, err := f.client.Fetch(ctx, address)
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
	if err = errors.Join(err, to.Close()); err != nil {
		return errors.Join(err, os.Remove(to.Name()))
	}
	return os.Rename(to.Name(), target)
}

func digestOf(r io.Reader) string {
	digest := sha256.New()
	_, _ = io.Copy(digest, r) // what cannot be read will not match
	return string(digest.Sum(nil))
}
