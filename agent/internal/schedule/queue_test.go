package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"edged/agent/governor"
)

var dawn = time.Unix(1e9, 0)

func randomJob(random *rand.Rand, now time.Time) Job {
	job := Job{Priority: Priority(random.IntN(3) - 1)}
	if random.IntN(2) == 0 {
		job.Deadline = now.Add(time.Duration(random.IntN(2000)) * time.Millisecond)
	}
	return job
}

func TestAJobOvertakesOnlyByPriorityOrAnEarlierDeadline(t *testing.T) {
	overtaken := 0
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		q := newQueue(time.Duration(random.IntN(1500)) * time.Millisecond)
		now := dawn
		arrived := map[*entry]time.Time{}
		for range 200 {
			now = now.Add(time.Duration(random.IntN(40)) * time.Millisecond)
			if random.IntN(5) < 3 {
				e := &entry{Job: randomJob(random, now)}
				q.add(e, now)
				arrived[e] = now
				continue
			}
			going, _ := q.next(now, pace{})
			if len(going) != min(len(arrived), 1) {
				t.Fatalf("seed %d: of %d jobs, %d go", seed, len(arrived), len(going))
			}
			for _, first := range going {
				delete(arrived, first)
				for left, since := range arrived {
					if left.Priority > first.Priority {
						t.Fatalf("seed %d: %+v went before %+v", seed, first.Job, left.Job)
					}
					if left.Priority < first.Priority || left.arrival > first.arrival {
						continue
					}
					overtaken++
					sooner := !first.Deadline.IsZero() && (left.Deadline.IsZero() || first.Deadline.Before(left.Deadline))
					if !sooner || !first.Deadline.Before(since.Add(q.patience)) {
						t.Fatalf("seed %d: %+v overtook %+v, which came at %s", seed, first.Job, left.Job, since)
					}
				}
			}
		}
	}
	if overtaken == 0 {
		t.Error("no deadline ever moved a job ahead")
	}
}

// Requests arrive faster than they can run, and each runs for as long as was expected.
func TestEveryAdmittedRequestMeetsItsDeadline(t *testing.T) {
	ladder := governor.Ladder{40 * time.Millisecond, 15 * time.Millisecond, 5 * time.Millisecond}
	var met, refused int
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 2))
		q := newQueue(0)
		now, freeAt := dawn, dawn
		var waitingWork time.Duration
		for range 300 {
			arrival := now.Add(time.Duration(random.IntN(30)) * time.Millisecond)
			for len(q.waiting) > 0 && !freeAt.After(arrival) {
				going, _ := q.next(freeAt, pace{})
				job := going[0].Job
				waitingWork -= ladder[job.Variant]
				freeAt = freeAt.Add(ladder[job.Variant])
				if job.Deadline.IsZero() {
					continue
				}
				met++
				if freeAt.After(job.Deadline) {
					t.Fatalf("seed %d: answered %s late", seed, freeAt.Sub(job.Deadline))
				}
			}
			now = arrival
			if freeAt.Before(now) {
				freeAt = now
			}
			deadline := randomJob(random, now).Deadline
			p := decide(Demand{Ladder: ladder, Lightest: 2, Deadline: deadline}, outlook{now: now, wait: waitingWork + freeAt.Sub(now)})
			if p.Refusal != Admitted {
				refused++
				continue
			}
			waitingWork += p.Expected
			q.add(&entry{Job: Job{Deadline: deadline, Variant: p.Variant}}, now)
		}
	}
	if met < 1000 || refused < 1000 {
		t.Errorf("only %d deadlines were met and %d refused", met, refused)
	}
}

func TestStreamsKeepOnlyTheirNewestFrameAndTakeTurns(t *testing.T) {
	const streams = 4
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 3))
		q := newQueue(0)
		now := dawn
		newest := map[string]uint64{}
		passedOver := map[string]int{}
		for frame := range uint64(400) {
			now = now.Add(time.Millisecond)
			// The first stream is far the fastest, and frames can arrive out of order.
			e := &entry{Job: Job{Stream: fmt.Sprint(max(random.IntN(3*streams)-2*streams, 0)), Frame: frame + random.Uint64N(8)}}
			before, waits := newest[e.Stream]
			superseded := q.add(e, now)
			if waits != (superseded != nil) || waits && superseded.Frame != min(before, e.Frame) {
				t.Fatalf("seed %d: frame %d after %d superseded %+v", seed, e.Frame, before, superseded)
			}
			newest[e.Stream] = max(before, e.Frame)
			if random.IntN(6) > 0 {
				continue
			}
			going, _ := q.next(now, pace{})
			if going[0].Frame != newest[going[0].Stream] {
				t.Fatalf("seed %d: ran %+v, but %v wait", seed, going[0].Job, newest)
			}
			delete(newest, going[0].Stream)
			delete(passedOver, going[0].Stream)
			for stream := range newest {
				passedOver[stream]++
				if passedOver[stream] >= streams {
					t.Fatalf("seed %d: stream %s waited for more than a round", seed, stream)
				}
			}
		}
	}
}

func TestWhatPacingHolds(t *testing.T) {
	request, idle := Job{}, Job{Priority: Idle}
	unload, upkeep := Job{Unpaced: true}, Job{Priority: Upkeep, Unpaced: true}
	resting, rested := pace{true, 30 * time.Millisecond}, pace{pacing: true}
	for name, c := range map[string]struct {
		jobs  []Job
		pace  pace
		going []Job
		askIn time.Duration
	}{
		"a request rests":                  {[]Job{request}, resting, nil, 30 * time.Millisecond},
		"a long rest is looked at again":   {[]Job{request}, pace{true, time.Hour}, nil, paceSlice},
		"and goes once it has":             {[]Job{idle, request}, rested, []Job{request}, 0},
		"upkeep passes it":                 {[]Job{request, upkeep}, resting, []Job{upkeep}, 0},
		"unpaced work keeps its place":     {[]Job{request, unload}, resting, nil, 30 * time.Millisecond},
		"idle work waits out all pacing":   {[]Job{idle}, rested, nil, paceSlice},
		"and goes on a cool, idle release": {[]Job{idle}, pace{}, []Job{idle}, 0},
	} {
		q := newQueue(0)
		for _, job := range c.jobs {
			q.add(&entry{Job: job}, dawn)
		}
		entries, askIn := q.next(dawn, c.pace)
		var going []Job
		for _, e := range entries {
			going = append(going, e.Job)
		}
		if !slices.Equal(going, c.going) || askIn != c.askIn {
			t.Errorf("%s: %+v go, and it asks again in %s", name, going, askIn)
		}
	}
}
