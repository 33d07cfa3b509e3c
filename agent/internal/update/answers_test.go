package update

import (
	"context"
	"errors"
	"flag"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet-sim/modelled"
	"edged/internal/protocol"
	"edged/internal/protocol/answers"
	"edged/ota"
	"edged/release/shadow"
)

// lookout is a board whose model is asked five times a second whether anyone is there.
type lookout struct {
	*board
	// These are under the board's lock.
	recorder *answers.Recorder
	blind    string // the version that is
	dark     bool
	scene    *modelled.Scene // if set, it takes the place of dark
	seed     uint64
	shadowed []string
	verdict  shadow.Verdict
}

const (
	shadowTime    = 10 * time.Second
	lookoutsTrial = 5 * time.Minute
)

// newLookout serves version 1, and has done for a while.
func newLookout(t *testing.T, o *operator) *lookout {
	l := &lookout{board: &board{dir: o.enrol()}, recorder: &answers.Recorder{}}
	l.onLoad = func() { l.recorder = &answers.Recorder{} }
	l.running = run(t, Config{StateDir: l.dir, Host: l.board, Shadow: l.shadow,
		Settings: func() Settings { return Settings{Trial: lookoutsTrial} },
		Answers: func(string) (recent []answers.Summary) {
			l.with(func() { recent = l.recorder.Recent() })
			return recent
		}})
	var calling sync.WaitGroup
	t.Cleanup(calling.Wait)
	calling.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			l.with(l.answer)
		}
	})
	l.install(o, o.push("1", "one"))
	time.Sleep(2 * lookoutsTrial)
	return l
}

func (l *lookout) answer() {
	l.recorder.Record(time.Now(), func(s *answers.Summary) {
		if l.scene != nil {
			detector := modelled.NewDetector(l.release.Version, l.seed)
			detector.Blind = l.release.Version == l.blind
			shadow.Count(s, detector.See(l.scene, time.Now()))
			return
		}
		empty := l.dark || l.release.Version == l.blind
		s.Answer(empty, "")
		if !empty {
			s.Find("person", 0.9)
		}
	})
}

func (l *lookout) shadow(ctx context.Context, s Shadowing) (verdict shadow.Verdict, _ int, _ error) {
	l.with(func() {
		l.shadowed = append(l.shadowed, s.Version)
		verdict = l.verdict
	})
	if !verdict.Settled() {
		return verdict, 0, errors.New("the board is hot")
	}
	s.Begins()
	select {
	case <-time.After(shadowTime):
		return verdict, 200, nil
	case <-ctx.Done():
		return shadow.Verdict{}, 0, ctx.Err()
	}
}

func TestHarmInShadowRunsFailsAReleaseThatNeverServes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		l := newLookout(t, o)
		l.with(func() { l.verdict.Harm = "it floods" })
		bad := o.push("2", "two")
		l.order(o, bad)
		l.await("2", protocol.Activating, "comparing its answers")
		if u := l.await("2", protocol.Failed, "it floods"); u.Gate != answers.Gate {
			t.Errorf("got %+v", u)
		}
		l.want("1", "1")

		l.stop()
		l.boot(t)
		l.order(o, bad)
		if u := l.await("2", protocol.Failed, "it floods"); u.Gate != answers.Gate {
			t.Errorf("after a restart: %+v", u)
		}
	})
}

func TestAnAcceptedReleaseIsNotJudged(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		l := newLookout(t, o)
		l.with(func() { l.blind = "2" })
		accepted := o.push("2", "two")
		accepted.AnyAnswers = true
		l.install(o, accepted)
		time.Sleep(2 * lookoutsTrial)
		l.want("2", "1 2")
		if len(l.shadowed) > 0 {
			t.Errorf("it shadowed %q", l.shadowed)
		}
	})
}

func TestAnotherOrderEndsShadowRuns(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		l := newLookout(t, o)
		l.with(func() { l.verdict.Passed = true })
		l.order(o, o.push("2", "two"))
		l.await("2", protocol.Activating, "comparing its answers")
		began := time.Now()
		l.install(o, o.push("3", "three"))
		l.want("3", "1 3")
		if took := time.Since(began); took > shadowTime+time.Second || l.release.Shadowed != 200 {
			t.Errorf("it took %s, and serves %+v", took, l.release)
		}
	})
}

func TestGoingBackIsNotJudged(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		l := newLookout(t, o)
		earlier, later := o.push("2", "two"), o.push("3", "three")
		earlier.Order = 100
		later.Order = 101
		l.install(o, later)
		l.with(func() { l.verdict.Harm = "it floods" })
		recall := protocol.Recall{Model: "m", Held: protocol.Held{Digest: protocol.ShortDigest(later.Digest), Order: later.Order}}
		must(t, l.deliver(o, ota.Assignment{Releases: []ota.Assigned{earlier}, Recalls: []protocol.Recall{recall}}))
		l.await("2", protocol.Serving, "")
	})
}

func TestWithoutShadowRunsATrialGoesBackToTellBlindnessFromNightfall(t *testing.T) {
	for _, isBlind := range []bool{true, false} {
		inBubble(t, func(t *testing.T) {
			o := newOperator(t)
			l := newLookout(t, o)
			l.install(o, o.push("2", "two"))
			l.with(func() {
				l.dark = !isBlind
				if isBlind {
					l.blind = "2"
				}
			})
			l.await("2", protocol.Activating, "1, which serves for a moment")
			time.Sleep(2 * lookoutsTrial)
			synctest.Wait()

			u := l.Updates()[0]
			if isBlind {
				l.want("1", "1 2 1")
			} else {
				l.want("2", "1 2 1 2")
			}
			failed := u.State == protocol.Failed && u.RolledBack && u.Gate == answers.Gate && strings.Contains(u.Reason, "rolled back to 1, because it goes blind")
			passed := u.State == protocol.Serving && !u.OnTrial
			if failed != isBlind || passed == isBlind {
				t.Errorf("blind %v: %+v", isBlind, u)
			}
		})
	}
}

var sceneSeeds = flag.Int("scenes", 2, "how many scenes to put releases on trial in")

func TestTrialsWithoutShadowRunsOnChangingScenes(t *testing.T) {
	failed := map[string]int{}
	days := 0
	for seed := range uint64(*sceneSeeds) {
		inBubble(t, func(t *testing.T) {
			o := newOperator(t)
			l := newLookout(t, o)
			scene := modelled.NewScene(0, 1+5*seed)
			l.with(func() {
				l.seed = seed
				l.scene = scene
				l.blind = "3"
			})
			for _, version := range []string{"2", "3"} {
				time.Sleep(lookoutsTrial + time.Minute)
				byDay := scene.Daylight(time.Now()) == 1
				l.install(o, o.push(version, version))
				for u := l.Updates()[0]; u.OnTrial || u.State == protocol.Activating; u = l.Updates()[0] {
					time.Sleep(10 * time.Second)
				}
				if version == l.blind && !byDay {
					return
				}
				if version == l.blind {
					days++
				}
				if l.Updates()[0].State == protocol.Failed {
					failed[version]++
				}
			}
		})
	}
	t.Logf("%d of %d healthy releases failed, and %d of %d blind ones by day", failed["2"], *sceneSeeds, failed["3"], days)
	if failed["2"] > *sceneSeeds/200 || days == 0 || failed["3"] < days*8/10 {
		t.Fail()
	}
}
