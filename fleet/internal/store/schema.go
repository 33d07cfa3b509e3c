package store

import (
	"fmt"
	"strings"

	"edged/internal/format"
)

// migrations only ever grows. A database's version counts those applied.
var migrations = []string{`
	CREATE TABLE operators (token_hash BLOB PRIMARY KEY);
	CREATE TABLE tokens (secret_hash BLOB PRIMARY KEY, uses_left INTEGER NOT NULL, expires INTEGER NOT NULL);
	CREATE TABLE devices (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, enrolled INTEGER NOT NULL,
		last_seen_ms INTEGER NOT NULL DEFAULT 0, last_status BLOB);
	CREATE TABLE rollouts (id INTEGER PRIMARY KEY, model TEXT NOT NULL, version TEXT NOT NULL, digest TEXT NOT NULL,
		state TEXT NOT NULL, canary TEXT NOT NULL, reason TEXT NOT NULL);
	CREATE TABLE failures (device TEXT NOT NULL REFERENCES devices ON DELETE CASCADE,
		rollout INTEGER NOT NULL REFERENCES rollouts, reason TEXT NOT NULL, PRIMARY KEY (device, rollout));`, `

	ALTER TABLE operators ADD name TEXT NOT NULL DEFAULT 'operator';
	ALTER TABLE operators ADD role TEXT NOT NULL DEFAULT 'operator';
	ALTER TABLE operators ADD created INTEGER NOT NULL DEFAULT 0;
	CREATE UNIQUE INDEX operators_by_name ON operators (name);
	CREATE TABLE sessions (secret_hash BLOB PRIMARY KEY, operator BLOB NOT NULL REFERENCES operators ON DELETE CASCADE,
		kind TEXT NOT NULL, expires INTEGER NOT NULL);
	ALTER TABLE devices ADD labels TEXT NOT NULL DEFAULT '{}';
	CREATE TABLE members (rollout INTEGER NOT NULL REFERENCES rollouts, device TEXT NOT NULL REFERENCES devices ON DELETE CASCADE,
		wave INTEGER NOT NULL, since_ms INTEGER NOT NULL, PRIMARY KEY (rollout, device));
	INSERT INTO members SELECT rollouts.id, canary, 0, 0 FROM rollouts JOIN devices ON devices.id = canary;
	ALTER TABLE rollouts DROP canary;
	ALTER TABLE rollouts ADD course TEXT NOT NULL DEFAULT '{}';
	UPDATE rollouts SET course = '{"kind":"release","waves":["1","100%"],' ||
		CASE state WHEN 'open' THEN '"wave":1,"done":true' WHEN 'halted' THEN '"retrying":true' ELSE '"wave":0' END || '}';
	CREATE TABLE points (tier INTEGER NOT NULL, slot INTEGER NOT NULL, device TEXT NOT NULL, salt INTEGER NOT NULL,
		data BLOB NOT NULL, PRIMARY KEY (tier, slot, device, salt)) WITHOUT ROWID;
	CREATE TABLE cursors (device TEXT NOT NULL, run TEXT NOT NULL, through INTEGER NOT NULL, stored INTEGER NOT NULL,
		PRIMARY KEY (device, run)) WITHOUT ROWID;
	CREATE TABLE audit (id INTEGER PRIMARY KEY, time_ms INTEGER NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL,
		subject TEXT NOT NULL, detail TEXT NOT NULL, refusal TEXT NOT NULL);
	CREATE TABLE webhooks (url_hash BLOB PRIMARY KEY, delivered INTEGER NOT NULL);
	CREATE TABLE files (path TEXT PRIMARY KEY, revision INTEGER NOT NULL, content BLOB NOT NULL);
	CREATE INDEX files_by_revision ON files (revision);
	CREATE TABLE leader (term INTEGER NOT NULL, address TEXT NOT NULL);
	INSERT INTO leader VALUES (0, '');`, `

	ALTER TABLE tokens ADD after_removal INTEGER NOT NULL DEFAULT 0;
	ALTER TABLE tokens ADD closed INTEGER NOT NULL DEFAULT 0;
	CREATE TABLE token_holders (device TEXT NOT NULL REFERENCES devices ON DELETE CASCADE,
		token BLOB NOT NULL REFERENCES tokens ON DELETE CASCADE, PRIMARY KEY (device, token)) WITHOUT ROWID;
	CREATE TABLE removals (device TEXT PRIMARY KEY, name TEXT NOT NULL, serial INTEGER NOT NULL);
	CREATE TABLE admissions (device TEXT PRIMARY KEY, rollouts BLOB NOT NULL);
	CREATE TABLE grants (device TEXT NOT NULL, model TEXT NOT NULL, version TEXT NOT NULL, digest TEXT NOT NULL,
		PRIMARY KEY (device, digest)) WITHOUT ROWID;`,
}

// tables lists what a copy of the database needs, each after those that it refers to.
var tables = []string{"operators", "tokens", "devices", "rollouts", "failures", "members", "points", "cursors", "audit", "webhooks",
	"token_holders", "removals", "admissions", "grants"}

// fills holds, by version, the part of a migration that SQL cannot do.
var fills = map[int]func(*transaction){3: fillVersion3}

var forPostgres = strings.NewReplacer("BLOB", "BYTEA", "INTEGER", "BIGINT", "TEXT", `TEXT COLLATE "C"`, " WITHOUT ROWID", "")

func migrate(tx *transaction) {
	read, write, spell := "PRAGMA user_version", "PRAGMA user_version = %d", strings.Clone
	if tx.db.postgres {
		read, write, spell = "SELECT coalesce(max(version), 0) FROM migrations", "INSERT INTO migrations VALUES (%d)", forPostgres.Replace
		tx.exec("SELECT pg_advisory_xact_lock(?)", migrationLock)
		tx.exec("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")
	}
	var version int
	if tx.scan(read, &version); version != 0 {
		tx.err = format.Check(version, len(migrations))
	}
	for ; version < len(migrations) && tx.err == nil; version++ {
		tx.exec(spell(migrations[version]) + fmt.Sprintf(write, version+1))
		fill := fills[version+1]
		if fill != nil {
			fill(tx)
		}
		if tx.err != nil {
			tx.err = fmt.Errorf("migrate to version %d: %w", version+1, tx.err)
		}
	}
}
