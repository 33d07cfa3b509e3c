package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

const (
	seeds        = 24
	turnsPerSeed = 150
)

// policy is Step, or another function that decides, with all its arguments but the State given.
type policy func(State) Decision

// history is a world in which things happen at random.
type history struct {
	*world
	random *rand.Rand
	// observe sees each decision before it is made.
	observe func(h *history, decide policy)
}

func pick[T any](h *history, among ...T) T { return among[h.random.IntN(len(among))] }

// eachHistory plays every seed.
func eachHistory(t *testing.T, observe func(h *history, decide policy)) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { play(t, seed, observe) })
	}
}

func play(t *testing.T, seed uint64, observe func(h *history, decide policy)) {
	h := &history{random: rand.New(rand.NewPCG(seed, 0)), observe: observe}
	h.world = newWorld(t, pick(h, 1, 3, 6, 14))
	h.push()
	for range turnsPerSeed {
		switch n := h.random.IntN(100); {
		case n < 3:
			h.push()
		case n < 4:
			h.acceptNewest()
		case n < 10:
			h.steerAny()
		case n < 12:
			h.fleet.Reception.Since = h.now // the controller is back from an absence
		case n < 22:
			h.leave(h.random.IntN(len(h.fleet.Devices)))
		case n < 45:
			h.wait(pick(h, time.Second, 30*time.Second, 3*time.Minute))
			h.review()
		default:
			h.someReport()
		}
		h.decide(func(s State) Decision { return Step(s, h.fleet, h.now) })
	}
}

func (h *history) decide(decide policy) {
	h.observe(h, decide)
	h.apply(decide(h.state))
}

func (h *history) push() {
	request := release(fmt.Sprint(h.random.IntN(5)), api.Plan{
		Where: pick(h, "", "", "", "name=d0|d1*"),
		Waves: pick(h, nil, []string{"1", "50%"}, []string{"30%"}, []string{"100%"}),
		Soak:  pick(h, "", "2m"),
		Gates: map[string]string{"deadline": pick(h, "5m", "6h")},
	})
	order := h.nextNumber()
	h.decide(func(s State) Decision {
		decision, _, err := Start(s, h.fleet, request, order, h.now)
		h.must(err)
		return decision
	})
}

func (h *history) steerAny() {
	newest := h.state.rollouts[len(h.state.rollouts)-1]
	id := pick(h, newest, pick(h, h.state.rollouts...)).ID
	how := pick(h, Pause, Pause, Resume, Resume, Resume, Abort, Rollback)
	h.decide(func(s State) Decision {
		decision, err := Steer(s, h.fleet, id, how, "ann", h.now)
		if errors.Is(err, api.ErrConflict) {
			return Decision{Next: s}
		}
		h.must(err)
		return decision
	})
}

func (h *history) acceptNewest() {
	order := h.nextNumber()
	h.decide(func(s State) Decision {
		decision, _, err := Accept(s, h.fleet, int64(len(s.rollouts)), order, h.now)
		if errors.Is(err, api.ErrConflict) {
			return Decision{Next: s}
		}
		h.must(err)
		return decision
	})
}

func (h *history) review() {
	for _, review := range DueReviews(h.state, h.fleet, h.now) {
		result := resultOf(pick(h, api.Passed, api.Passed, api.Undecided, api.TooFew))
		if h.random.IntN(10) == 0 {
			result = resultOf(api.Failed)
		}
		h.decide(func(s State) Decision { return Conclude(s, h.fleet, review, result, h.now) })
	}
}

func (h *history) someReport() {
	for i := range h.fleet.Devices {
		switch n := h.random.IntN(100); {
		case n < 1:
			h.reach(protocol.Failed, i)
		case n < 6:
			h.reach(pick(h, protocol.Refused, protocol.Fetching, protocol.Activating), i)
		case n < 40:
			h.reach(protocol.Serving, i)
		case n < 46:
			h.take(100, i)
		}
		if failures := h.state.NewFailures(h.fleet.Devices[i]); len(failures) > 0 {
			h.decide(func(s State) Decision { return Fail(s, failures) })
		}
	}
}

func TestADecisionChangesNothingThatItIsGivenAndRepeatsItself(t *testing.T) {
	eachHistory(t, func(h *history, decide policy) {
		before := dumpState(h.state) + dumpFleet(h.fleet)
		first := decide(h.state)
		// What the coordinator goes on to do with it must leave the input alone too.
		first.Numbered(func() int64 { return 1 }).OnlyStops().Next.Without("d0")
		if after := dumpState(h.state) + dumpFleet(h.fleet); after != before {
			h.t.Fatalf("its input was\n%s\nand became\n%s", before, after)
		}
		if second := decide(h.state); dumpDecision(first) != dumpDecision(second) {
			h.t.Fatalf("it decided\n%s\nand then\n%s", dumpDecision(first), dumpDecision(second))
		}
	})
}

func TestDecisionsIgnoreTheClock(t *testing.T) {
	decisions := func(t *testing.T, seed uint64) []string {
		var all []string
		play(t, seed, func(h *history, decide policy) { all = append(all, dumpDecision(decide(h.state))) })
		return all
	}
	for seed := range uint64(4) {
		today := decisions(t, seed)
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(100 * 365 * 24 * time.Hour) // from before the world's time to after it
			if !slices.Equal(decisions(t, seed), today) {
				t.Errorf("seed %d goes differently in another century", seed)
			}
		})
	}
}

// tables holds rows as the database does.
type tables struct {
	rollouts map[int64]store.Rollout
	members  map[deviceRow]store.Member
	failures []store.Failure
}

func (db *tables) save(changes store.Records) {
	for _, ro := range changes.Rollouts {
		db.rollouts[ro.ID] = ro
	}
	for _, m := range changes.Members {
		db.members[deviceRow{m.Rollout, m.Device}] = m
	}
	maps.DeleteFunc(db.members, func(_ deviceRow, m store.Member) bool { return m.Wave == store.NoWave })
	db.failures = append(db.failures, changes.Failures...)
}

func (db *tables) load() store.Records {
	rollouts := slices.SortedFunc(maps.Values(db.rollouts), func(a, b store.Rollout) int { return cmp.Compare(a.ID, b.ID) })
	return store.Records{Rollouts: rollouts, Members: slices.Collect(maps.Values(db.members)), Failures: db.failures}
}

// unjudged forgets when the gates last looked, which is all that a restart may lose.
func unjudged(s State) State {
	for _, ro := range s.rollouts {
		copied := *ro
		copied.looked = lastLook{}
		s = s.with(&copied)
	}
	return s
}

func TestAnotherControllerLoadsTheSameStateFromTheRowsThatDecisionsName(t *testing.T) {
	for seed := range uint64(seeds) {
		db := tables{rollouts: map[int64]store.Rollout{}, members: map[deviceRow]store.Member{}}
		var written Rows
		play(t, seed, func(h *history, decide policy) {
			db.save(h.state.Records(written))
			loaded, err := Load(db.load(), h.now)
			h.must(err)
			if got, want := dumpState(loaded), dumpState(unjudged(h.state)); got != want {
				t.Fatalf("seed %d: it loads\n%s\nand not\n%s", seed, got, want)
			}
			written = decide(h.state).Rows
		})
	}
}

func TestEveryDecisionKeepsThePromisesOfARollout(t *testing.T) {
	seen := map[string]bool{}
	eachHistory(t, func(h *history, decide policy) {
		decision := decide(h.state)
		for _, after := range decision.Next.rollouts {
			before := cmp.Or(h.state.get(after.ID), &rollout{})
			broken := cmp.Or(brokenCourse(h, before, after), brokenWave(h, decision.Next, before, after))
			if broken != "" {
				h.t.Fatalf("%s:\n%+v\nbecame\n%+v\nwith\n%s", broken, before, after, dumpFleet(h.fleet))
			}
			seen[after.State] = true
		}
		for _, d := range h.fleet.Devices {
			checkAssignment(h, decision, d)
		}
		for _, e := range decision.Events {
			seen[e.Action] = true
			for _, cause := range []string{"silent", "still do not serve", "slower", "no good"} {
				seen[cause] = seen[cause] || strings.Contains(e.Detail, cause)
			}
		}
	})
	for _, outcome := range []string{api.Paused, api.Aborted, api.RolledBack, api.Superseded, "advanced", "widened", "completed", "continued", "silent", "still do not serve", "slower", "no good"} {
		if !seen[outcome] {
			t.Errorf("no history came to %q, so the promises were not tried there", outcome)
		}
	}
}

func brokenCourse(h *history, before, after *rollout) string {
	halted := after.State == api.Halted && before.State != api.Halted
	onTime := strings.Contains(after.Reason, "silent") || strings.Contains(after.Reason, "still do not serve")
	passed := after.Wave > before.Wave || after.Done && !before.Done
	soaked := !before.SoakBegan.IsZero() && (before.EndsEarly || h.now.Sub(before.SoakBegan) >= before.soak)
	hasCanaries := slices.ContainsFunc(h.fleet.Devices, func(d Device) bool {
		return before.isCanary(d) && after.hasMember(d) && d.Online && d.has(before) && (!before.EndsEarly || d.IsBusy("m", h.now))
	})
	isNewest := after.ID >= int64(len(h.state.rollouts))
	switch {
	case before.withdrawn() && !reflect.DeepEqual(before, after):
		return "a withdrawn rollout changed"
	case after.Wave < before.Wave:
		return "it went back a wave"
	case before.State == api.Paused && after.State == api.Paused && passed:
		return "it passed a wave while it was paused"
	case passed && isNewest && hasCanaries && !soaked:
		return "a wave passed without its soak"
	case halted && after.inLastWave() && after.soak == 0:
		return "a last wave without a soak halted"
	case halted && onTime && h.now.Sub(h.fleet.Reception.Since) <= 45*time.Second:
		return "it halted on time before the devices could come back"
	}
	return ""
}

func brokenWave(h *history, next State, before, after *rollout) string {
	joined := filter(h.fleet.Devices, func(d Device) bool { return after.hasMember(d) && !before.hasMember(d) })
	if len(joined) == 0 {
		return ""
	}
	targets := filter(h.fleet.Devices, after.matches)
	onlineMembers := filter(targets, func(d Device) bool { return d.Online && after.hasMember(d) })
	isNewest := next.trackOf(after).rollouts[0] == after
	switch {
	case slices.ContainsFunc(joined, func(d Device) bool { return !d.Online || !after.matches(d) }):
		return "a wave took a device that is offline or no target"
	case after.State == api.Paused || after.State == api.Aborted:
		return "a wave took a device after the operator stopped it"
	case isNewest && len(onlineMembers) > after.waves[after.Wave].size(len(targets))+after.Widened:
		return "a wave is over its size"
	}
	return ""
}

func checkAssignment(h *history, decision Decision, d Device) {
	assignment := decision.Next.assignmentFor(d)
	if !decision.Reassign && !assignment.sameOrders(h.state.assignmentFor(d)) {
		h.t.Fatalf("the assignment of %s changed unannounced", d.Name)
	}
	for _, r := range assignment.Releases {
		ro := decision.Next.get(r.Rollout)
		reached := ro.State == api.Open || ro.hasMember(d)
		if !reached || !ro.matches(d) || ro.withdrawn() || ro.failedOn(d) {
			h.t.Fatalf("%s is assigned %+v", d.Name, ro)
		}
	}
}
