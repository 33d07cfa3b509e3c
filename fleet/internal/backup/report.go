package backup

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/folder"
	"edged/fleet/internal/store"
)

// maxNamed keeps a list of names within a line of the audit log.
const maxNamed = 20

// Report says what a restore did, and what it could not know.
type Report struct {
	Dir     string
	Made    time.Time // when the backup was
	Missing []string  // the operator's files that are not back

	CaughtUpWith   string // the later database that devices and tokens were taken from, if any
	SharedSurvives bool   // that is PostgreSQL, which the controller goes on using
	RemovalsFrom   string // or else the list of removed devices that was followed, if any
	store.Change
	Voided    store.Voided
	NewHolder string // the name of the API token that the restore made, if it made one
	Warnings  []string
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// Notes tells the operator all of it, a paragraph at a time.
func (r Report) Notes() []string {
	notes := append([]string{}, r.Warnings...)
	if len(r.Missing) > 0 {
		notes = append(notes, fmt.Sprintf("These files are not back: %s. The controller runs without them, but to sign here, copy them into %s from the folder that 'edgectl keys export' made.",
			named(r.Missing), r.Dir))
	}
	notes = append(notes, r.devicesNote(), r.tokensNote())
	if !r.SharedSurvives {
		notes = append(notes, "Push again whatever came after the backup, and repeat the rollbacks, pauses, retirements, settings, labels and changes of keys since then.")
	}
	return notes
}

func (r Report) devicesNote() string {
	const rejoin = "A device that enrolled after the backup must enrol again, with a new token."
	switch {
	case r.SharedSurvives:
		return "The PostgreSQL database still holds the fleet, and the controller goes on with it: no removed device or revoked token comes back."
	case r.CaughtUpWith != "":
		return fmt.Sprintf("Devices, labels and tokens are as in %s. Removed since the backup, and still out: %s. Enrolled since, and still in: %s.",
			r.CaughtUpWith, named(r.Removed), named(r.Enrolled))
	case r.RemovalsFrom != "":
		return fmt.Sprintf("Removed since the backup, and still out, by %s: %s. Check 'edgectl devices' for any that it lacks. %s", r.RemovalsFrom, named(r.Removed), rejoin)
	}
	return fmt.Sprintf("Any device that was removed after %s is back in the fleet: check 'edgectl devices', and 'edgectl remove' it again. "+
		"If the fleet's old folder survives, restoring with --old FOLDER keeps it out. %s", r.Made.Format(time.RFC3339), rejoin)
}

func (r Report) tokensNote() string {
	var sentences []string
	if r.CaughtUpWith == "" {
		var holders []string
		for _, h := range r.Voided.Holders {
			holders = append(holders, h.Name+" ("+h.Role+")")
		}
		sentences = append(sentences, fmt.Sprintf("Since any of them may have been revoked, all dashboard sessions, enrolment tokens (%d with uses left) and API tokens have ended: %s. "+
			"Make those that you need again with 'edgectl token' and 'edgectl access add'.", r.Voided.Tokens, named(holders)))
	}
	file := filepath.Join(r.Dir, folder.APIToken)
	if r.NewHolder == "" {
		return strings.Join(append(sentences, "The API token in "+file+" is the same as before."), " ")
	}
	sentences = append(sentences, fmt.Sprintf("%s holds a new API token, named %s.", file, r.NewHolder))
	if r.CaughtUpWith == "" {
		sentences = append(sentences, "Copy it to any folder that 'edgectl keys export' made.")
	}
	return strings.Join(sentences, " ")
}

// auditEntries keeps the notes for whoever did not see the command's output.
func (r Report) auditEntries() []api.Entry {
	var entries []api.Entry
	for _, note := range r.Notes() {
		entries = append(entries, api.Entry{Actor: "controller", Action: "fleet.restored", Subject: "backup of " + r.Made.Format(time.RFC3339), Detail: note})
	}
	return entries
}

func named(names []string) string {
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > maxNamed:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}
