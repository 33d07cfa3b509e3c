// Package fetch turns what a person names, on the hub or in a folder, into the models of one release and the files beside them.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"edged/internal/cli"
	"edged/release/draft"
	"edged/release/hub"
	"edged/release/pick"
)

// maxListed bounds the files that a message names, and maxWalked those that are looked at in a folder.
const maxListed, maxWalked = 12, 100_000

// Options say where downloads go, and who hears of them.
type Options struct {
	// Out is the release's folder. If it is empty, that is one in Parent, named after the repository.
	Out, Parent string
	Progress    func(file string, done, total int64) // may be nil
	Say         func(format string, args ...any)
}

// Models are files on this machine.
type Models struct {
	Paths []string
	// Home is set if the release's folder is known, and otherwise follows from the paths.
	Home draft.Folder
}

// Resolve takes model files and their addresses, or else one folder or repository.
func Resolve(ctx context.Context, named []string, options Options) (Models, error) {
	if slices.ContainsFunc(named, hub.IsAddress) {
		return fromHub(ctx, named, options)
	}
	if options.Out != "" {
		return Models{}, cli.Usagef("--out is where an hf:// address is downloaded to: leave it out, and the draft goes beside the model")
	}
	if info, err := os.Stat(named[0]); err == nil && info.IsDir() && len(named) == 1 {
		return fromFolder(named[0], options)
	}
	return Models{Paths: named, Home: sharedHome(named)}, nil
}

// sharedHome is the folder above, where a finder and a reader of text each have one of their own, as Paddle's exports do.
func sharedHome(paths []string) draft.Folder {
	own := filepath.Dir(paths[0])
	if !slices.ContainsFunc(paths, func(other string) bool { return filepath.Dir(other) != own }) || draft.OCRSet(paths) == nil {
		return draft.Folder{}
	}
	return draft.Folder{Dir: filepath.Join(own, "..")}
}

func fromFolder(dir string, options Options) (Models, error) {
	var files, models []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(file string, entry fs.DirEntry, err error) error {
		hidden := file != "." && strings.HasPrefix(path.Base(file), ".")
		switch {
		case err != nil:
			return err
		case len(files) == maxWalked:
			return errors.New("it has too many files: name the model")
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir():
			files = append(files, file)
		}
		return nil
	})
	if err != nil {
		return Models{}, fmt.Errorf("%s: %w", dir, err)
	}
	inDir := func(file string) string { return filepath.Join(dir, file) }
	for _, file := range files {
		if pick.IsModel(file) {
			models = append(models, inDir(file))
		}
	}
	// Here the files themselves can say what they are, whatever their names.
	if len(models) <= 3 {
		if set := draft.OCRSet(models); set != nil && len(set) == len(models) {
			return Models{models, draft.Folder{Dir: dir}}, nil
		}
	}
	choice, err := pick.Among(files)
	if errors.Is(err, pick.ErrNoModel) {
		config, _ := os.ReadFile(inDir("config.json")) // the remedy can do without
		err = fmt.Errorf("%w: %s", err, pick.Remedy(dir, files, config))
	}
	if err != nil {
		return Models{}, explain(dir, err, inDir)
	}
	announce(choice, options)
	found := Models{Home: draft.Folder{Dir: dir}}
	for _, file := range choice.Files {
		found.Paths = append(found.Paths, inDir(file))
	}
	if len(found.Paths) == 1 && draft.HasNotes(filepath.Dir(found.Paths[0])) && !draft.HasNotes(dir) {
		found.Home.Dir = filepath.Dir(found.Paths[0])
	}
	return found, nil
}

// explain gives a line for each of several models, in the form in which a person would name it.
func explain(source string, err error, name func(file string) string) error {
	several, ok := errors.AsType[*pick.Several](err)
	if !ok {
		return fmt.Errorf("%s: %w", source, err)
	}
	var lines []string
	for _, file := range several.Files {
		lines = append(lines, cli.ShellWord(name(file)))
	}
	return fmt.Errorf("%s has %d models, so name the one to use, and any lighter ones after it:\n  %s", source, len(lines), shortList(lines, "\n  "))
}

func announce(choice pick.Choice, options Options) {
	if len(choice.Others) > 0 {
		options.Say("Chose %s. To use another, name it: %s", strings.Join(choice.Files, ", "), shortList(choice.Others, ", "))
	}
}

func shortList(items []string, separator string) string {
	if len(items) > maxListed {
		items = append(items[:maxListed:maxListed], fmt.Sprintf("and %d more", len(items)-maxListed))
	}
	return strings.Join(items, separator)
}

func fromHub(ctx context.Context, named []string, options Options) (Models, error) {
	client, err := hub.FromEnvironment()
	if err != nil {
		return Models{}, err
	}
	defer client.Close()
	if !hub.IsSet("HF_HUB_DISABLE_PROGRESS_BARS") {
		client.Progress = options.Progress
	}
	found := Models{Paths: slices.Clone(named)}
	var first *repository
	for i, text := range named {
		if !hub.IsAddress(text) {
			continue
		}
		address, err := hub.Parse(text)
		if err != nil {
			return Models{}, cli.Usagef("%w", err)
		}
		r := &repository{client: client, options: options, address: address, root: "."}
		r.dir = cmp.Or(options.Out, filepath.Join(options.Parent, path.Base(address.Repo)))
		if slices.Contains([]string{".safetensors", ".pt", ".pth", ".ckpt", ".h5"}, path.Ext(address.File)) {
			return Models{}, fmt.Errorf("%v holds only weights, which edged cannot run: name the repository, as %v, to find its model or learn how to export one", address, r.at(""))
		}
		if len(named) == 1 && !pick.IsModel(address.File) {
			return r.whole(ctx)
		}
		if address.File == "" {
			return Models{}, cli.Usagef("%s is a whole repository: name it alone, or name each model's file", address)
		}
		if first == nil && options.Out != "" {
			found.Home = draft.Folder{Dir: options.Out, Name: path.Base(address.Repo)}
		}
		found.Paths[i], err = r.one(ctx, first)
		if err != nil {
			return Models{}, err
		}
		first = cmp.Or(first, r)
	}
	found.Home = cmp.Or(found.Home, sharedHome(found.Paths))
	return found, nil
}
