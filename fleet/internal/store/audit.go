package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"regexp"
	"strings"
	"time"

	"edged/fleet/internal/api"
)

// Entry is a line of the audit log.
type Entry = api.Entry

const (
	auditColumns = "SELECT id, time_ms, actor, action, subject, detail, refusal FROM audit "
	// auditLine is an entry as people are shown it.
	auditLine      = "actor || ' ' || action || ' ' || subject || ' ' || detail || CASE refusal WHEN '' THEN '' ELSE ' refused: ' || refusal END"
	maxAuditText   = 2000
	maxSearchTerms = 64
)

var (
	// A quoted phrase stays whole, and so does "rollout 2", whose number alone is in most entries.
	searchTerm  = regexp.MustCompile(`(?i)"[^"]+"|rollout \d+|\S+`)
	likeEscapes = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")
)

// Audit adds to the audit log, which nothing changes or shortens.
func (db *DB) Audit(ctx context.Context, entry Entry) error {
	return db.inTransaction(ctx, func(tx *transaction) { tx.audit(entry) })
}

func (tx *transaction) audit(e Entry) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	cut := func(text string) string { return text[:min(len(text), maxAuditText)] }
	tx.exec("INSERT INTO audit VALUES ((SELECT coalesce(max(id), 0) + 1 FROM audit), ?, ?, ?, ?, ?, ?)",
		e.Time.UnixMilli(), e.Actor, e.Action, cut(e.Subject), cut(e.Detail), cut(e.Refusal))
}

func scanEntry(rows *sql.Rows, e *Entry) error {
	var ms int64
	err := rows.Scan(&e.ID, &ms, &e.Actor, &e.Action, &e.Subject, &e.Detail, &e.Refusal)
	e.Time = time.UnixMilli(ms).UTC()
	return err
}

// AuditQuery picks entries. Each zero field picks all.
type AuditQuery struct {
	Before  int64  // an ID
	Subject string // exactly
	Search  string // words that must each occur, in any letter case
	Limit   int
}

// Entries reads the audit log, newest first.
func (db *DB) Entries(ctx context.Context, q AuditQuery) ([]Entry, error) {
	if q.Before <= 0 {
		q.Before = math.MaxInt64
	}
	where, args := "WHERE id < ?", []any{q.Before}
	if q.Subject != "" {
		where, args = where+" AND subject = ?", append(args, q.Subject)
	}
	terms := searchTerm.FindAllString(q.Search, maxSearchTerms+1)
	if len(terms) > maxSearchTerms || len(q.Search) > maxAuditText {
		return nil, api.Refuse(api.ErrInvalid, "a search is limited to %d words and %d bytes", maxSearchTerms, maxAuditText)
	}
	for _, term := range terms {
		where += " AND lower(" + auditLine + ") LIKE lower(?) ESCAPE '!'"
		args = append(args, "%"+likeEscapes.Replace(strings.Trim(term, `"`))+"%")
	}
	return list(ctx, db, scanEntry, auditColumns+where+" ORDER BY id DESC LIMIT ?", append(args, q.Limit)...)
}

// Undelivered returns the oldest entries that a webhook has yet to get. A new webhook starts at the log's end.
func (db *DB) Undelivered(ctx context.Context, url string, limit int) ([]Entry, error) {
	var delivered int64
	err := db.row(ctx, "SELECT delivered FROM webhooks WHERE url_hash = ?", hashOf([]byte(url))).Scan(&delivered)
	if errors.Is(err, sql.ErrNoRows) {
		_, err = db.exec(ctx, "INSERT INTO webhooks VALUES (?, (SELECT coalesce(max(id), 0) FROM audit))", hashOf([]byte(url)))
		return nil, err
	} else if err != nil {
		return nil, err
	}
	return list(ctx, db, scanEntry, auditColumns+"WHERE id > ? ORDER BY id LIMIT ?", delivered, limit)
}

// Delivered records that a webhook is done with the entries up to id.
func (db *DB) Delivered(ctx context.Context, url string, id int64) error {
	_, err := db.exec(ctx, "UPDATE webhooks SET delivered = ? WHERE url_hash = ?", id, hashOf([]byte(url)))
	return err
}
