package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"edged/fleet/internal/folder"
	"edged/fleet/internal/store"
	"edged/internal/protocol/pki"
	"edged/ota/keyring"
)

// oldDatabase is where a restore keeps its copy of the old folder's database.
const oldDatabase = "old.db"

func (r *restoration) oldFolder() folder.Folder { return folder.Folder{Dir: r.Old} }

func (r *restoration) checkOld() error {
	own, err := pki.LoadCertificate(r.fleet.Path(folder.Certificate))
	if err != nil {
		return err
	}
	old, err := pki.LoadCertificate(r.oldFolder().Path(folder.Certificate))
	if err != nil {
		return fmt.Errorf("--old must name the fleet's earlier folder, with its %s: %w", folder.Certificate, err)
	}
	if !own.Equal(old) {
		return fmt.Errorf("%s is another fleet's folder than the backup's: leave --old out, or name the right one", r.Old)
	}
	return nil
}

// takeOldOperatorFiles prefers the old folder's keys and lists to the backup's, since they are the later.
// All of them are JSON, so one that is not is damaged, and the backup's stays.
func (r *restoration) takeOldOperatorFiles() error {
	own, ownErr := keyring.Open(r.fleet.Path(folder.Operator), "")
	old, oldErr := keyring.Open(r.oldFolder().Path(folder.Operator), "")
	if ownErr == nil && oldErr == nil && old.Root.Signed.Version < own.Root.Signed.Version {
		r.report.warn("The keys in %s are older than the backup's, and were not taken.", r.Old)
		return nil
	}
	return walk(r.oldFolder(), folder.Operator, func(name string) error {
		content, err := os.ReadFile(r.oldFolder().Path(name))
		if err == nil && json.Valid(content) {
			return writeFile(r.fleet.Dir, name, 0o600, bytes.NewReader(content))
		}
		return nil
	})
}

// openOldDatabase works on a copy, since opening a database migrates it.
func (r *restoration) openOldDatabase(ctx context.Context) (*store.DB, error) {
	for _, suffix := range []string{"", "-wal"} {
		err := r.copyFromOld(folder.Database+suffix, oldDatabase+suffix)
		if err != nil && (suffix == "" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
	}
	path := filepath.Join(r.fleet.Dir, oldDatabase)
	if err := store.CheckWhole(ctx, path); err != nil {
		return nil, err
	}
	return store.Open(ctx, path)
}

func (r *restoration) copyFromOld(name, to string) error {
	file, err := os.Open(r.oldFolder().Path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	return writeFile(r.fleet.Dir, to, 0o600, file)
}
