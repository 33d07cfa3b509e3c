package dashboard

import (
	"fmt"
	"strings"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
)

// action is a button on a rollout's page. One with a Question asks it first.
type action struct {
	Verb, Label, Question string
	Disabled              bool
	// LeadsTo is the start of the path to open next, which the answer's ID completes.
	LeadsTo string
}

func actionsOn(r api.Rollout, undoing rollout.Undoing) (actions []action) {
	running := r.Live() && !r.Done
	if running {
		// Both always show, so that neither ever takes the other's place.
		paused := r.State == api.Paused
		actions = append(actions,
			action{Verb: rollout.Pause, Label: "Pause", Disabled: paused},
			action{Verb: rollout.Resume, Label: "Resume", Disabled: !paused})
	}
	if running || r.Retrying {
		question := "No more devices will get " + r.Title() + ". Those that have it keep it."
		actions = append(actions, action{Verb: rollout.Abort, Label: "Abort", Question: question})
	}
	if len(undoing.To) > 0 && r.State != api.Superseded {
		actions = append(actions, rollBack(r, undoing))
	}
	return actions
}

func accept(r api.Rollout) action {
	question := fmt.Sprintf("This overrules the halt: %s goes out again in the same waves, without the %s gate. The other gates still apply.", r.Title(), r.HaltedBy)
	return action{Verb: "accept", Label: "Accept", Question: question, LeadsTo: "/rollouts/"}
}

func rollBack(r api.Rollout, undoing rollout.Undoing) action {
	a := action{Verb: rollout.Rollback, Label: "Roll back to " + undoing.To[0]}
	if len(undoing.To) > 1 {
		a.Label = fmt.Sprintf("Roll back to %d earlier versions", len(undoing.To))
	}
	a.Question = fmt.Sprintf("Each device with %s goes back to %s. It is on %s now.", r.Title(), strings.Join(undoing.To, " or "), deviceCount(r.Counts.Serving))
	if undoing.Keeping > 0 {
		a.Question += fmt.Sprintf(" It stays on %s that had nothing before.", deviceCount(undoing.Keeping))
	}
	return a
}
