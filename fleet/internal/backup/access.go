package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"edged/fleet/internal/api"
	"edged/fleet/internal/folder"
	"edged/fleet/internal/store"
)

// restoreAccess keeps out whoever was shut out after the backup. It follows a later database if one survives.
// Otherwise it ends every credential, which locks no device out, and repeats the removals that are on record.
func (r *restoration) restoreAccess(ctx context.Context) error {
	db, err := store.Open(ctx, r.fleet.Path(folder.Database))
	if err != nil {
		return err
	}
	shared := r.openShared(ctx)
	if shared != nil {
		defer shared.Close()
	}
	return errors.Join(r.amend(ctx, db, shared), db.Close())
}

// openShared returns the PostgreSQL database that the controller will use in place of the backup's, if that still holds a fleet.
func (r *restoration) openShared(ctx context.Context) *store.DB {
	if r.fleet.Database == "" {
		return nil
	}
	var shared *store.DB
	holds, err := store.HoldsFleet(ctx, r.fleet.Database)
	if holds {
		shared, err = store.OpenPostgres(ctx, r.fleet.Database)
	}
	if err != nil {
		r.report.warn("The PostgreSQL database in %s is out of reach (%v). If it still holds the fleet, restore again once it answers, or the new API token will not work there.", folder.Settings, err)
	}
	return shared
}

func (r *restoration) amend(ctx context.Context, db, shared *store.DB) error {
	var err error
	switch {
	case shared != nil && r.catchUp(ctx, db, shared, "the PostgreSQL database"):
		r.report.SharedSurvives = true
	case r.Old != "" && r.catchUpWithOld(ctx, db):
	default:
		err = r.failSafe(ctx, db)
	}
	if err != nil {
		return err
	}
	if shared != nil && !r.report.SharedSurvives {
		r.report.warn("The controller will use the PostgreSQL database as it is, with its tokens and devices. To use the backup's instead, empty it first.")
	}
	inUse := []*store.DB{db}
	if shared != nil {
		inUse = []*store.DB{shared, db}
	}
	if err := r.giveToken(ctx, inUse); err != nil {
		return err
	}
	// The controller goes on with only one of them, and each has a log of its own.
	for _, each := range inUse {
		for _, entry := range r.report.auditEntries() {
			err = errors.Join(err, each.Audit(ctx, entry))
		}
	}
	return errors.Join(err, r.fleet.SaveRemoved(ctx, db))
}

func (r *restoration) catchUpWithOld(ctx context.Context, db *store.DB) bool {
	source := r.oldFolder().Path(folder.Database)
	old, err := r.openOldDatabase(ctx)
	if err != nil {
		r.report.warn("Nothing was taken from %s: %v.", source, err)
		return false
	}
	defer old.Close()
	return r.catchUp(ctx, db, old, source)
}

func (r *restoration) catchUp(ctx context.Context, db, later *store.DB, source string) bool {
	continues, err := later.Continues(ctx, db)
	if err == nil && !continues {
		err = errors.New("it does not follow on from the backup")
	}
	if err == nil {
		r.report.Change, err = db.CatchUp(ctx, later)
	}
	if err != nil {
		r.report.Change = store.Change{}
		r.report.warn("Nothing was taken from %s: %v.", source, err)
		return false
	}
	r.report.CaughtUpWith = source
	return true
}

func (r *restoration) failSafe(ctx context.Context, db *store.DB) error {
	var err error
	r.report.Voided, err = db.VoidCredentials(ctx)
	if err != nil || r.Old == "" {
		return err
	}
	removals, err := r.oldFolder().ReadRemoved()
	if err != nil {
		r.report.warn("No list of removed devices was found: %v.", err)
		return nil
	}
	r.report.RemovalsFrom = r.oldFolder().Path(folder.Removed)
	r.report.Removed, err = db.RepeatRemovals(ctx, removals)
	return err
}

// giveToken leaves the operator's folder with an API token that works. The first database is the one that the controller will use.
func (r *restoration) giveToken(ctx context.Context, databases []*store.DB) error {
	token := r.survivingToken(ctx, databases[0])
	if token == "" {
		token = api.NewToken()
		r.report.NewHolder = api.Operator
		if len(databases) > 1 || r.report.CaughtUpWith != "" { // the names there are still in use
			r.report.NewHolder = "restored-" + strings.ToLower(rand.Text()[:6])
		}
		for _, db := range databases {
			if err := db.AddHolder(ctx, token, r.report.NewHolder, api.Operator); err != nil {
				return fmt.Errorf("add an API token: %w", err)
			}
		}
	}
	return writeFile(r.fleet.Dir, folder.APIToken, 0o600, strings.NewReader(token+"\n"))
}

// survivingToken returns the token of the old folder, or of a backup of version 1, if the database still takes it from an operator.
func (r *restoration) survivingToken(ctx context.Context, db *store.DB) string {
	folders := []folder.Folder{r.fleet}
	if r.Old != "" {
		folders = append(folders, r.oldFolder())
	}
	for _, f := range folders {
		content, _ := os.ReadFile(f.Path(folder.APIToken)) // no holder has an empty token
		token := strings.TrimSpace(string(content))
		holder, err := db.HolderOf(ctx, token)
		if err == nil && holder.Role == api.Operator {
			return token
		}
	}
	return ""
}
