package store

import (
	"context"
	"database/sql"
)

// File is a file of the release repository, as controllers that share a database pass it to each other.
type File struct {
	Path           string
	Revision, Size int64 // the revision rises with each file written
	Content        []byte
}

// PutFiles writes files in order, and returns the revision of the last.
func (db *DB) PutFiles(ctx context.Context, files []File) (revision int64, err error) {
	err = db.inTransaction(ctx, func(tx *transaction) {
		tx.scan("SELECT coalesce(max(revision), 0) FROM files", &revision)
		var rows [][]any
		for _, f := range files {
			revision++
			rows = append(rows, []any{f.Path, revision, f.Content})
		}
		tx.insert("INSERT INTO files VALUES %s ON CONFLICT (path) DO UPDATE SET revision = excluded.revision, content = excluded.content", rows)
	})
	return revision, err
}

// Files lists the files written after a revision, in order and without their content.
func (db *DB) Files(ctx context.Context, after int64) ([]File, error) {
	return list(ctx, db, func(rows *sql.Rows, f *File) error { return rows.Scan(&f.Path, &f.Revision, &f.Size) },
		"SELECT path, revision, length(content) FROM files WHERE revision > ? ORDER BY revision", after)
}

// FileContent reads one file.
func (db *DB) FileContent(ctx context.Context, path string) (content []byte, err error) {
	err = db.row(ctx, "SELECT content FROM files WHERE path = ?", path).Scan(&content)
	return content, err
}
