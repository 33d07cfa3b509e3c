package update

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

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
		empty := l.dark || l.release.Version == l.blind
		s.Answer(empty, "")
		if !empty {
			s.Find("person", 0.9)
		}
	})
}

func (l *lookout) shadow(ctx context.Context, r Release, _ time.Duration, begins func()) (verdict shadow.Verdict, _ int, _ error) {
	l.with(func() {
		l.shadowed = append(l.shadowed, r.Version)
		verdict = l.verdict
	})
	if !verdict.Settled() {
		return verdict, 0, errors.New("the board is hot")
	}
	begins()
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
