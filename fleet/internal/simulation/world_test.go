package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"
)

const (
	tick = 10 * time.Second
	// A failure shows this many of the last events.
	shownEvents = 60
)

var sites = []string{"north", "south"}

// world is one fleet, from its first push until it has recovered from its last fault.
type world struct {
	ctx    context.Context
	dir    string
	random *rand.Rand
	began  time.Time
	events []string

	models     []string
	devices    []*device
	controller *controller
	operator   *operator

	lossyUntil time.Time // messages are lost, repeated and altered until then
}

// violation is what a failed check panics with.
type violation string

func (w *world) fail(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

// must is for what no fault in the simulation can make fail.
func (w *world) must(err error) {
	if err != nil {
		w.fail("%v", err)
	}
}

var temporaryName = regexp.MustCompile(`\.tmp-\d+`)

// log leaves out the names of temporary files and folders, which differ from one run to the next.
func (w *world) log(format string, args ...any) {
	event := strings.ReplaceAll(fmt.Sprintf(format, args...), w.dir, "")
	event = temporaryName.ReplaceAllString(event, ".tmp")
	w.events = append(w.events, fmt.Sprintf("%7s  %.200s", time.Since(w.began), event))
}

func (w *world) history() string {
	return strings.Join(w.events[max(len(w.events)-shownEvents, 0):], "\n")
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func pick[T any](w *world, among ...T) T { return among[w.random.IntN(len(among))] }

func (w *world) lossy() bool { return time.Now().Before(w.lossyUntil) }

// action is something that the operator does, or that befalls the fleet.
type action struct {
	weight int
	do     func(*world)
}

var operations = []action{
	{6, (*world).push},
	{2, (*world).pushAgain},
	{3, (*world).bundle},
	{2, (*world).importOldBundle},
	{7, (*world).rollBack},
	{2, (*world).retire},
	{2, (*world).label},
	{1, (*world).steer},
	{1, (*world).rotate},
	{2, (*world).backUp},
	{3, (*world).restore},
}

var faults = []action{
	{3, (*world).restartDevice},
	{2, (*world).cutPowerSoon},
	{2, (*world).disconnectDevice},
	{3, (*world).fillDisk},
	{3, (*world).rot},
	{2, (*world).killWorker},
	{2, (*world).spoilNetwork},
	{2, (*world).restartController},
	{2, (*world).pauseController},
	{1, (*world).isolateController},
	{1, (*world).setControllerClock},
	{1, (*world).setDeviceClock},
}

// repertoire leaves about a third of the actions out of each seed, so that the rest meet each other more often.
func (w *world) repertoire(all []action) (some []action) {
	for i, a := range all {
		if i == 0 || w.chance(0.7) {
			for range a.weight {
				some = append(some, a)
			}
		}
	}
	return some
}

func (w *world) run() {
	w.models = pick(w, []string{"a"}, []string{"a"}, []string{"a"}, []string{"a", "b"})
	w.found(pick(w, 1, 1, 2, 2, 2, 3))
	w.pass(tick)
	actions := append(w.repertoire(operations), w.repertoire(faults)...)
	pick(w, (*world).push, (*world).push, (*world).bundle)(w)
	for range 5 + w.random.IntN(14) {
		w.pass(pick(w, 0, 0, tick, tick, 3*tick, 9*tick, 18*tick))
		pick(w, actions...).do(w)
		w.check()
	}
	w.recover()
}

// pass lets time go by, and checks the fleet at each tick.
func (w *world) pass(span time.Duration) {
	for end := time.Now().Add(span); time.Now().Before(end); {
		time.Sleep(tick)
		w.controller.step()
		w.watchRollouts()
		for _, d := range w.devices {
			d.step()
		}
		w.check()
	}
}

// recover ends every fault, and requires the fleet to come to what the operator last asked for and to stay there.
func (w *world) recover() {
	w.log("the faults stop")
	w.lossyUntil = time.Time{}
	w.controller.mend()
	for _, d := range w.devices {
		d.mend()
	}
	w.operator.finish()
	for deadline := time.Now().Add(20 * time.Minute); w.unmet() != ""; w.pass(tick) {
		if time.Now().After(deadline) {
			w.fail("20 minutes after the last fault, %s", w.unmet())
		}
	}
	d := pick(w, w.devices...)
	d.updater.Stop()
	d.boot()
	w.pass(trialTime + 3*tick)
	for deadline := time.Now().Add(5 * time.Minute); w.unmet() != ""; w.pass(tick) {
		if time.Now().After(deadline) {
			w.fail("the fleet had recovered, but now %s", w.unmet())
		}
	}
}
