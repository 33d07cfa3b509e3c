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
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/folder"
	"edged/fleet/internal/store"
	"edged/internal/durable"
	"edged/internal/format"
)

// RestoreOptions adjusts a restore.
type RestoreOptions struct {
	Passphrase  Passphrase
	WithoutKeys bool   // leave the sealed files out
	Old         string // what is left of the fleet's folder, if anything
}

// Restore fills dir, which must be empty or absent. A damaged backup leaves it as it was.
func Restore(ctx context.Context, path, dir string, options RestoreOptions) (Report, error) {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return Report{}, fmt.Errorf("%s is not empty, and a fleet is never overwritten: move it aside and name it with --old, or choose another --dir", dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Report{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Report{}, err
	}
	defer file.Close()
	if err := durable.MkdirAll(dir, 0o700); err != nil {
		return Report{}, err
	}
	scratch, err := os.MkdirTemp(dir, ".restore-")
	if err != nil {
		return Report{}, err
	}
	defer os.RemoveAll(scratch)
	r := restoration{RestoreOptions: options, report: Report{Dir: dir}}
	if err := r.unpack(file, scratch); err != nil {
		return Report{}, fmt.Errorf("cannot restore %s, which must be a whole file from 'edgectl backup': %w", path, err)
	}
	if err := store.CheckWhole(ctx, filepath.Join(scratch, folder.Database)); err != nil {
		return Report{}, fmt.Errorf("cannot restore %s: %w: use an earlier backup", path, err)
	}
	r.fleet, err = folder.Open(scratch)
	if err != nil {
		return Report{}, err
	}
	if err := r.restoreKeys(); err != nil {
		return Report{}, err
	}
	if err := r.restoreAccess(ctx); err != nil {
		return Report{}, err
	}
	// The settings go last, since they are what makes a folder a fleet.
	for _, name := range []string{folder.Certificate, folder.Operator, folder.Controller, folder.Repository, folder.Settings} {
		if err := durable.Rename(filepath.Join(scratch, name), filepath.Join(dir, name)); err != nil {
			return Report{}, err
		}
	}
	return r.report, nil
}

// restoration is a backup that has been unpacked, on its way to being a fleet.
type restoration struct {
	RestoreOptions
	fleet    folder.Folder
	contents Contents
	report   Report
}

// restoreKeys needs no passphrase for what the old folder still has.
func (r *restoration) restoreKeys() error {
	if r.Old != "" {
		if err := r.checkOld(); err != nil {
			return err
		}
		if err := r.takeOldOperatorFiles(); err != nil {
			return err
		}
	}
	if len(r.lacking(r.contents.Sealed)) > 0 && !r.WithoutKeys {
		if err := unseal(r.fleet.Dir, r.Passphrase); err != nil {
			return err
		}
	}
	r.report.Missing = r.lacking(slices.Concat(r.contents.Sealed, r.contents.LeftOut))
	return nil
}

func (r *restoration) lacking(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return exists(r.fleet.Path(name)) })
}

func (r *restoration) unpack(file io.Reader, dir string) error {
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
		if err := writeFile(dir, header.Name, fs.FileMode(header.Mode)&0o644, archive); err != nil {
			return err
		}
		if first {
			r.report.Made = header.ModTime.UTC().Truncate(time.Second)
			if err := format.Load(filepath.Join(dir, marker), version, &r.contents); err != nil {
				return err
			}
		}
	}
}

func writeFile(dir, name string, mode fs.FileMode, content io.Reader) error {
	path := filepath.Join(dir, name)
	folderMode := fs.FileMode(0o700)
	if strings.HasPrefix(name, folder.Repository) {
		folderMode = 0o755
	}
	if err := durable.MkdirAll(filepath.Dir(path), folderMode); err != nil {
		return err
	}
	return durable.Write(path, mode, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}
