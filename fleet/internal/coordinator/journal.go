package coordinator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
	"edged/fleet/internal/store"
)

const saveTimeout = 20 * time.Second

// journal writes decisions, each in one transaction. What a failed write leaves open goes with the next.
type journal struct {
	db Database

	// inDoubt names the rows of failed writes. A commit can succeed although its answer is lost, so each is written again as memory has it.
	inDoubt    rollout.Rows
	events     []rollout.Event // of stops that went ahead without the database
	admissions []store.Admission
}

func (j *journal) write(decision rollout.Decision, admissions []store.Admission) error {
	j.inDoubt = j.inDoubt.Union(decision.Rows)
	j.admissions = append(j.admissions, admissions...)
	records := decision.Next.Records(j.inDoubt)
	records.Admissions = j.admissions
	for _, e := range slices.Concat(j.events, decision.Events) {
		records.Audit = append(records.Audit, api.Entry{Time: e.Time, Actor: "controller", Action: "rollout." + e.Action,
			Subject: fmt.Sprint("rollout ", e.Rollout), Detail: e.Title + ": " + e.Detail})
	}
	if records.Empty() {
		return nil
	}
	if err := save(j.db, records); err != nil {
		return err
	}
	*j = journal{db: j.db}
	return nil
}

// remember keeps events for the next write.
func (j *journal) remember(events []rollout.Event) { j.events = append(j.events, events...) }

// save takes no caller's context, since one that hangs up must not leave the database and memory disagreeing.
func save(db Database, records store.Records) error {
	ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
	defer cancel()
	return db.Save(ctx, records)
}
