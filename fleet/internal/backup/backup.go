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
	"edged/internal/durable"
	"edged/internal/format"
)

// A backup is a tar.gz file whose first entry gives its version. Version 1 held every file in the clear.
const (
	marker  = "edged-backup.json"
	version = 2
)

// Contents says what became of the files that a backup does not hold in the clear. It is the marker's content.
type Contents struct {
	Sealed  []string `json:"sealed,omitempty"`
	LeftOut []string `json:"left_out,omitempty"` // for want of a passphrase
}

// Write works while the controller runs. The database is read first, and the repository's metadata before
// the rest of it, so that nothing in the backup names what is not in it.
func Write(ctx context.Context, f folder.Folder, path string, passphrase Passphrase) (Contents, error) {
	scratch, err := os.MkdirTemp(filepath.Dir(path), ".backup-")
	if err != nil {
		return Contents{}, err
	}
	defer os.RemoveAll(scratch)
	contents, err := prepareSecrets(f, scratch, passphrase)
	if err != nil {
		return Contents{}, err
	}
	if err := f.CheckWholeDatabase(ctx); err != nil {
		return Contents{}, fmt.Errorf("no backup was written: %w", err)
	}
	db, err := f.OpenDatabase(ctx)
	if err != nil {
		return Contents{}, err
	}
	snapshot := filepath.Join(scratch, "database")
	if err := errors.Join(db.Export(ctx, snapshot), db.Close(), format.Save(filepath.Join(scratch, marker), version, contents)); err != nil {
		return Contents{}, err
	}
	return contents, durable.Write(path, 0o600, func(file io.Writer) error {
		packed, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // the level is valid
		w := writer{tar.NewWriter(packed), map[string]bool{}}
		if err := errors.Join(w.add(marker, filepath.Join(scratch, marker)), w.add(folder.Database, snapshot)); err != nil {
			return err
		}
		if len(contents.Sealed) > 0 {
			if err := w.add(sealedEntry, filepath.Join(scratch, sealedEntry)); err != nil {
				return err
			}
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

// prepareSecrets seals the folder's secrets into a file in scratch, if there is a passphrase.
func prepareSecrets(f folder.Folder, scratch string, passphrase Passphrase) (Contents, error) {
	secrets, err := findSecrets(f)
	if err != nil || len(secrets) == 0 {
		return Contents{}, err
	}
	phrase, err := passphrase()
	if err != nil || phrase == "" {
		return Contents{LeftOut: secrets}, err
	}
	sealed, err := seal(f, secrets, phrase)
	if err != nil {
		return Contents{}, err
	}
	return Contents{Sealed: secrets}, os.WriteFile(filepath.Join(scratch, sealedEntry), sealed, 0o600)
}

// walk visits the files under top that belong in a backup. The API token does not: a restore makes a new one.
func walk(f folder.Folder, top string, visit func(name string) error) error {
	return fs.WalkDir(os.DirFS(f.Dir), top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == folder.Operator && errors.Is(err, fs.ErrNotExist): // it may be kept on another machine
			return nil
		case err != nil:
			return err
		case name == folder.BrokerState:
			return fs.SkipDir
		case entry.IsDir() || name == folder.APIToken || strings.HasPrefix(name, folder.Database) || strings.HasPrefix(entry.Name(), "."):
			return nil
		}
		return visit(name)
	})
}

type writer struct {
	*tar.Writer
	added map[string]bool
}

// addTree looks at each file afresh, since a key may have been made after the secrets were sealed.
func (w writer) addTree(ctx context.Context, f folder.Folder, top string) error {
	return walk(f, top, func(name string) error {
		if ctx.Err() != nil || w.added[name] || isSecret(f, name) {
			return ctx.Err()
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
