// Package backup writes a fleet's folder and database to one file, and reads them back.
package backup

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"edged/fleet/internal/folder"
	"edged/fleet/internal/store"
	"edged/internal/durable"
	"edged/internal/format"
)

// A backup is a tar.gz file whose first entry gives its version.
const (
	marker  = "edged-backup.json"
	version = 1
)

// Write works while the controller runs. The database is read first, and the repository's metadata before
// the rest of it, so that nothing in the backup names what is not in it.
func Write(ctx context.Context, f folder.Folder, path string) error {
	scratch, err := os.MkdirTemp(filepath.Dir(path), ".backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := f.CheckWholeDatabase(ctx); err != nil {
		return fmt.Errorf("no backup was written: %w", err)
	}
	db, err := f.OpenDatabase(ctx)
	if err != nil {
		return err
	}
	snapshot := filepath.Join(scratch, "database")
	if err := errors.Join(db.Export(ctx, snapshot), db.Close(), format.Save(filepath.Join(scratch, marker), version, struct{}{})); err != nil {
		return err
	}
	return durable.Write(path, 0o600, func(file io.Writer) error {
		packed, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // the level is valid
		w := writer{tar.NewWriter(packed), map[string]bool{}}
		if err := errors.Join(w.add(marker, filepath.Join(scratch, marker)), w.add(folder.Database, snapshot)); err != nil {
			return err
		}
		for _, top := range []string{folder.Settings, folder.Certificate, folder.Operator, folder.Controller,
			folder.Repository + "/metadata/timestamp.json", folder.Repository + "/metadata", folder.Repository} {
			if err := w.addTree(ctx, f, top); err != nil {
				return err
			}
		}
		return errors.Join(w.Close(), packed.Close())
	})
}

type writer struct {
	*tar.Writer
	added map[string]bool
}

func (w writer) addTree(ctx context.Context, f folder.Folder, top string) error {
	return fs.WalkDir(os.DirFS(f.Dir), top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == folder.Operator && errors.Is(err, fs.ErrNotExist): // it may be kept on another machine
			return nil
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case name == folder.BrokerState:
			return fs.SkipDir
		case entry.IsDir() || w.added[name] || strings.HasPrefix(name, folder.Database) || strings.HasPrefix(entry.Name(), "."):
			return nil
		}
		return w.add(name, f.Path(name))
	})
}

func (w writer) add(name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	w.added[name] = true
	if err := w.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return err
}

// Restore fills dir, which must be empty or absent. A damaged backup leaves it as it was.
func Restore(ctx context.Context, path, dir string) error {
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and a fleet is never overwritten: move it aside, or choose another --dir", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := durable.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(dir, ".restore-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := unpack(file, scratch); err != nil {
		return fmt.Errorf("cannot restore %s, which must be a whole file from 'edgectl backup': %w", path, err)
	}
	if err := store.CheckWhole(ctx, filepath.Join(scratch, folder.Database)); err != nil {
		return fmt.Errorf("cannot restore %s: %w: use an earlier backup", path, err)
	}
	db, err := store.Open(ctx, filepath.Join(scratch, folder.Database))
	if err != nil {
		return err
	}
	if err := db.Close(); err != nil {
		return err
	}
	// The settings go last, since they are what makes a folder a fleet.
	for _, name := range []string{folder.Certificate, folder.Operator, folder.Controller, folder.Repository, folder.Settings} {
		if err := durable.Rename(filepath.Join(scratch, name), filepath.Join(dir, name)); err != nil && (name != folder.Operator || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	return nil
}

func unpack(file io.Reader, dir string) error {
	packed, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for archive, first := tar.NewReader(packed), true; ; first = false {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && !first:
			_, err = packed.Read(make([]byte, 1)) // the checksum is at the very end
			if errors.Is(err, io.EOF) {
				return nil
			}
			return errors.Join(err, errors.New("it does not end where it should"))
		case err != nil:
			return err
		case first != (header.Name == marker) || header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name):
			return fmt.Errorf("it holds %.200q where that does not belong", header.Name)
		}
		path := filepath.Join(dir, header.Name)
		folderMode := fs.FileMode(0o700)
		if strings.HasPrefix(header.Name, folder.Repository) {
			folderMode = 0o755
		}
		if err := durable.MkdirAll(filepath.Dir(path), folderMode); err != nil {
			return err
		}
		if err := durable.Write(path, fs.FileMode(header.Mode)&0o644, func(w io.Writer) error {
			_, err := io.Copy(w, archive)
			return err
		}); err != nil {
			return err
		}
		if first {
			if err := format.Load(path, version, &struct{}{}); err != nil {
				return err
			}
		}
	}
}
