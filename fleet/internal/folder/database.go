package folder

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/fleet/internal/store"
	"edged/internal/durable"
	"edged/internal/protocol/pki"
	"edged/ota/trust"
)

const (
	// movedDatabase is the folder's own database once PostgreSQL has taken its place.
	movedDatabase = Database + ".moved"
	restoreRemedy = "move the fleet's folder aside, and run 'edgectl restore' with the latest backup"
)

// OpenDatabase opens whichever database the settings name, and refuses one that is damaged or does not hold
// this fleet. An empty PostgreSQL database first takes over the content of the folder's own, which is then set aside.
func (f Folder) OpenDatabase(ctx context.Context) (*store.DB, error) {
	if f.Database == "" {
		return f.openOwn(ctx)
	}
	filled, err := store.HoldsFleet(ctx, f.Database)
	if err != nil {
		return nil, err
	}
	if !filled {
		err = f.moveToPostgres(ctx)
	}
	if err != nil {
		return nil, err
	}
	db, err := store.OpenPostgres(ctx, f.Database)
	if err != nil {
		return nil, err
	}
	err = f.checkShared(ctx, db)
	if err == nil {
		err = f.setOwnAside()
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// CheckWholeDatabase reads all of the folder's own database, if that is the one in use.
func (f Folder) CheckWholeDatabase(ctx context.Context) error {
	if f.Database != "" {
		return nil
	}
	return f.explain(store.CheckWhole(ctx, f.Path(Database)))
}

func (f Folder) openOwn(ctx context.Context) (*store.DB, error) {
	authority, err := pki.LoadCertificate(f.Path(Certificate))
	if err != nil {
		return nil, err
	}
	err = store.Check(ctx, f.Path(Database))
	if err != nil {
		return nil, f.explain(err)
	}
	db, err := store.Open(ctx, f.Path(Database))
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256(authority.RawSubjectPublicKeyInfo)
	err = db.Claim(ctx, int32(binary.BigEndian.Uint32(hash[:])>>1|1))
	if err != nil {
		return nil, errors.Join(f.explain(err), db.Close())
	}
	return db, nil
}

// explain adds the remedy to a refusal of the folder's own database.
func (f Folder) explain(err error) error {
	path := f.Path(Database)
	_, movedErr := os.Stat(f.Path(movedDatabase))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist) && movedErr == nil:
		return fmt.Errorf("%s was moved to PostgreSQL, but %s names no database: put its URL back", path, Settings)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the database %s is missing: put it back, or %s", path, restoreRemedy)
	case errors.Is(err, store.ErrDamaged), errors.Is(err, store.ErrOtherFleet):
		return fmt.Errorf("%s: %w: put the right file in place of it and of any -wal and -shm files beside it, or %s",
			path, err, restoreRemedy)
	}
	return fmt.Errorf("open the database %s: %w", path, err)
}

// moveToPostgres makes no table there unless it has a fleet to put in, so that a dump can still be loaded.
func (f Folder) moveToPostgres(ctx context.Context) error {
	_, err := os.Stat(f.Path(Database))
	if errors.Is(err, fs.ErrNotExist) {
		return f.errEmptyPostgres()
	}
	own, err := f.openOwn(ctx)
	if err != nil {
		return err
	}
	defer own.Close()
	db, err := store.OpenPostgres(ctx, f.Database)
	if err != nil {
		return err
	}
	defer db.Close()
	err = db.Import(ctx, own)
	if err == nil {
		return nil
	}
	empty, checkErr := db.Empty(ctx)
	if checkErr == nil && !empty {
		return nil // another controller was quicker
	}
	return fmt.Errorf("copy %s to PostgreSQL: %w", f.Path(Database), err)
}

func (f Folder) errEmptyPostgres() error {
	text := "the PostgreSQL database holds no fleet: check its URL in " + Settings + ", load its own dump, or " + restoreRemedy
	moved, err := os.Stat(f.Path(movedDatabase))
	if err == nil {
		text += fmt.Sprintf(". To fill it with the fleet as it was at %s, rename %s to %s",
			moved.ModTime().Format(time.DateTime), f.Path(movedDatabase), filepath.Base(Database))
	}
	return errors.New(text)
}

// checkShared compares the first root of trust, which never changes, with the one that the leader stored.
func (f Folder) checkShared(ctx context.Context, db *store.DB) error {
	name := trust.Path(metadata.ROOT, 1)
	theirs, err := db.FileContent(ctx, name)
	if errors.Is(err, sql.ErrNoRows) {
		return nil // no controller has led yet
	}
	if err != nil {
		return err
	}
	ours, err := os.ReadFile(filepath.Join(f.Path(Repository), name))
	if err == nil && !bytes.Equal(ours, theirs) {
		return fmt.Errorf("%w, since its %s differs from the one in %s: check its URL in %s",
			store.ErrOtherFleet, name, f.Path(Repository), Settings)
	}
	return nil // a file that is missing here is copied from the database
}

// setOwnAside runs on every controller. A copy of the file left on one would otherwise fill
// a PostgreSQL database that had lost the fleet with the fleet's past, and nobody would be told.
func (f Folder) setOwnAside() error {
	for _, suffix := range []string{"", "-wal", "-shm"} {
		err := durable.Rename(f.Path(Database)+suffix, f.Path(movedDatabase)+suffix)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
