package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// The ways in which a probe fails, beside an error of the engine's.
var (
	errCrashed = errors.New("its process died")
	errHung    = errors.New("it was stopped")
)

// leastPatience is the work, in seconds, after which a step that is stopped counts against the back end.
const leastPatience = 15.0

// watched is a probe that works only while the guard permits, and only until its deadline.
type watched struct {
	*monitor
	child    child
	deadline float64

	// pending is the step that has no reply yet, if any, and asked is when it was sent.
	pending, previous step
	asked             float64
	// disturbed reports that the probe has been paused since then.
	disturbed bool

	compiling []string
	compiles  []compileNews
}

// watch starts a probe as soon as the guard permits.
func (m *monitor) watch(ctx context.Context, launch launcher, cacheDir string, deadline float64) (*watched, error) {
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case m.now() >= deadline:
		return nil, errOutOfTime
	}
	m.sample()
	if !m.permits(m.now(), nextTick) {
		if err := m.rest(ctx, deadline); err != nil {
			return nil, err
		}
	}
	c, err := launch(cacheDir)
	if err != nil {
		return nil, err
	}
	m.setWorking(m.now(), true)
	return &watched{monitor: m, child: c, deadline: deadline}, nil
}

func (w *watched) close() {
	w.child.kill()
	w.setWorking(w.now(), false)
}

func (w *watched) setPaused(paused bool) {
	if paused == w.work.isOn() {
		w.child.setPaused(paused)
		w.setWorking(w.now(), !paused)
		w.disturbed = true
	}
}

func (w *watched) send(r request) {
	if r.Step != w.previous {
		w.steadySince = w.now()
	}
	w.pending = r.Step
	w.previous = r.Step
	w.asked = w.now()
	w.disturbed = false
	w.child.send(r)
}

// ask has the probe do one step, with rests if the board needs them.
func (w *watched) ask(ctx context.Context, r request) (reply, error) {
	if w.pending != "" {
		if _, err := w.await(ctx); err != nil {
			return reply{}, err
		}
	}
	w.send(r)
	return w.await(ctx)
}

func (w *watched) await(ctx context.Context) (reply, error) {
	for {
		if !w.work.isOn() || !w.permits(w.now(), nextTick) {
			w.setPaused(true)
			if err := w.rest(ctx, w.deadline); errors.Is(err, errOutOfTime) {
				return reply{}, w.late()
			} else if err != nil {
				return reply{}, err
			}
			w.setPaused(false)
		}
		if r, done, err := w.next(ctx); done || err != nil {
			return r, err
		}
	}
}

// spell has the probe answer without a break until the given time, or until stop or the guard objects. It leaves the probe paused.
func (w *watched) spell(ctx context.Context, until float64, stop func() bool, count func(reply)) error {
	w.setPaused(false)
	defer w.setPaused(true)
	for w.now() < until && w.permits(w.now(), nextTick) && !stop() {
		if w.pending == "" {
			w.send(request{Step: answer})
		}
		r, done, err := w.next(ctx)
		if err != nil {
			return err
		}
		if done {
			count(r)
		}
	}
	return nil
}

// next waits for one tick or one reply, and reports whether the pending step is done.
func (w *watched) next(ctx context.Context) (r reply, done bool, err error) {
	select {
	case <-ctx.Done():
		return r, false, ctx.Err()
	case <-w.ticker.C:
		w.sample()
		if w.now() >= w.deadline {
			return r, false, w.late()
		}
		return r, false, nil
	case r, alive := <-w.child.replies():
		switch {
		case !alive:
			return r, false, w.death(ctx)
		case r.Compile != nil:
			w.noteCompile(*r.Compile)
			return r, false, nil
		case r.Error != "":
			return r, false, errors.New(r.Error)
		}
		// The probe's own clock runs on while it is paused.
		if w.disturbed || r.Seconds == 0 {
			r.Seconds = w.work.between(w.asked, w.now())
		}
		w.pending = ""
		return r, true, nil
	}
}

func (w *watched) death(ctx context.Context) error {
	// A Ctrl-C can kill a probe that has yet to leave our process group, a moment before it ends ctx.
	if err := w.idle(ctx, w.now()+tick.Seconds()); err != nil {
		return err
	}
	return fmt.Errorf("%w while %s (%s)", errCrashed, w.doing(), w.child.cause())
}

func (w *watched) noteCompile(news compileNews) {
	if !news.Finished {
		w.compiling = append(w.compiling, news.Shader)
		return
	}
	if i := slices.Index(w.compiling, news.Shader); i >= 0 {
		w.compiling = slices.Delete(w.compiling, i, i+1)
	}
	news.Seconds = w.work.between(w.now()-news.Seconds, w.now())
	w.compiles = append(w.compiles, news)
}

func (w *watched) doing() string {
	doing := string(w.pending)
	if len(w.compiling) > 0 {
		doing = "compiling " + w.compiling[0]
	}
	if len(w.compiles) > 0 {
		doing += fmt.Sprintf(", with %d pipelines compiled", len(w.compiles))
	}
	return doing
}

func (w *watched) late() error {
	worked := w.work.between(w.asked, w.now())
	if worked < leastPatience {
		return errOutOfTime
	}
	return fmt.Errorf("%w after %.0f s, while %s", errHung, worked, w.doing())
}
